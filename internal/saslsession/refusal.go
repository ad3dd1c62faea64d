package saslsession

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/internal/kafkawire"
	"github.com/klink/klink/linkerr"
)

func unreadable(request string, err error) *linkerr.Error {
	failure := linkerr.Errorf(linkerr.Protocol, "the reply to %s cannot be read: %w", request, err)
	// Another reserved id means that the server speaks SASL, but its replies are out of sequence. Kafka's Java client
	// tries again in that case.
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
		// Treat a message that was dropped like a missing one, so that the error does not reveal that it had a secret.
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
			failure.Hint += fmt.Sprintf(", and that the user exists under %s: the listener offers %s",
				c.login.Mechanism, c.offered())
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
		// Other codes say nothing about the credentials. Kafka's Java client tries again after them.
		return linkerr.New(linkerr.Closed, detail)
	}
}

func (c *Client) offered() string {
	if len(c.login.Offered) == 0 {
		return "none"
	}
	return strings.Join(c.login.Offered, ", ")
}

// knownRefusals are messages that come with the error code for wrong credentials, although a new link can succeed.
var knownRefusals = []struct {
	message *regexp.Regexp
	cause   linkerr.Cause
	hint    string
}{
	// Kafka's SaslServerAuthenticator and klink's server both start with these words.
	{regexp.MustCompile(`^Cannot change principals `), linkerr.BadCredentials,
		"the credentials now belong to another principal, and a link keeps its first: connect again. " +
			"On AWS, a new role session name is a new principal: to keep one name, set awsRoleArn"},
	// Amazon MSK puts a request id in brackets before its reason.
	{regexp.MustCompile(`^\[[^\]]*\]: Too many connects`), linkerr.Closed,
		"Amazon MSK limits new IAM links each second: connect again, with a reconnect backoff of 1 s or more"},
	{regexp.MustCompile(`^\[[^\]]*\]: Session too short`), linkerr.BadCredentials,
		"the AWS credentials are about to expire: connect again once their source has new ones"},
}

// knownRefusal returns a retriable error if the server's message is one of knownRefusals, and otherwise nil.
func knownRefusal(message *string, detail error) *linkerr.Error {
	for _, known := range knownRefusals {
		if message != nil && known.message.MatchString(*message) {
			failure := linkerr.New(known.cause, detail)
			failure.Hint, failure.Retriable = known.hint, true
			return failure
		}
	}
	return nil
}
