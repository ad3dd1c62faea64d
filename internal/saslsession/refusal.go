package saslsession

import (
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/internal/kafkawire"
	"github.com/klink/klink/linkerr"
)

func unreadable(request string, err error) *linkerr.Error {
	failure := linkerr.Errorf(linkerr.Protocol, "the reply to %s cannot be read: %w", request, err)
	// Another reserved id shows a server that speaks SASL and has lost step: Kafka's own client tries again.
	wrong, ok := errors.AsType[kafkawire.WrongIDError](err)
	failure.Retriable = ok && wrong.Got >= firstReservedID
	return failure
}

// VersionsRefused explains an error in the reply to ApiVersions v0.
func VersionsRefused(code int16) *linkerr.Error {
	failure := linkerr.Errorf(linkerr.Protocol, "the peer answered ApiVersions v0 with error %d", code)
	failure.Hint = "every Kafka broker takes that version, so check what answers on this port"
	return failure
}

func (c *Client) handshakeRefusal(code int16) *linkerr.Error {
	switch {
	case code == unsupportedMechanism:
		failure := linkerr.Errorf(linkerr.MechanismUnsupported, "the listener does not offer %s", c.login.Mechanism)
		failure.Hint += ": " + c.offered()
		return failure
	case code == illegalState && len(c.login.Offered) == 0:
		return linkerr.Errorf(linkerr.PeerWithoutSASL, "the listener refused SaslHandshake and offers no mechanism")
	default:
		return linkerr.Errorf(linkerr.Protocol, "the server answered SaslHandshake with error %d", code)
	}
}

func (c *Client) loginRefusal(response *kmsg.SASLAuthenticateResponse) *linkerr.Error {
	detail := fmt.Errorf("the server answered with error %d", response.ErrorCode)
	if response.ErrorMessage != nil {
		// A text that is dropped looks like none, so that the error does not say that it had a secret.
		if message := c.withoutSecrets(*response.ErrorMessage); message != "" {
			detail = fmt.Errorf("the server says: %s", message)
		}
	}
	switch response.ErrorCode {
	case authenticationFailed:
		if failure := knownRefusal(response.ErrorMessage, detail); failure != nil {
			return failure
		}
		failure := linkerr.New(linkerr.BadCredentials, detail)
		if len(c.login.Offered) > 1 {
			failure.Hint += fmt.Sprintf(", and that the user exists under %s: the listener offers %s", c.login.Mechanism, c.offered())
		}
		if adviser, ok := c.mechanism.(authenticator.Adviser); ok && adviser.Advice() != "" {
			failure.Hint += "; " + adviser.Advice()
		}
		return failure
	case unsupportedMechanism:
		return linkerr.New(linkerr.MechanismUnsupported, detail)
	case illegalState:
		return linkerr.New(linkerr.Protocol, detail)
	default:
		// No verdict on the credentials: Kafka's own client tries again.
		return linkerr.New(linkerr.Closed, detail)
	}
}

func (c *Client) offered() string {
	if len(c.login.Offered) == 0 {
		return "none"
	}
	return strings.Join(c.login.Offered, ", ")
}
