package oauthbearer

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/internal/saslsession/backend"
	"github.com/klink/klink/linkerr"
)

// Refusal is an error that the client sees: [authenticator.Refusal], in the form of RFC 7628, section 3.2.2.
type Refusal struct {
	// Status is an OAuth error code such as "insufficient_scope". Empty means "invalid_token".
	Status string `json:"status"`
	// Scope, unless empty, is one that would do.
	Scope string `json:"scope,omitempty"`
	// OpenIDConfiguration, unless empty, is the URL of the provider's discovery document.
	OpenIDConfiguration string `json:"openid-configuration,omitempty"`
}

// Error returns the JSON that the client is sent.
func (r *Refusal) Error() string {
	filled := *r
	filled.Status = cmp.Or(r.Status, "invalid_token")
	encoded, _ := json.Marshal(filled) // Strings always encode.
	return string(encoded)
}

// Server returns the server's half of OAUTHBEARER.
//
// verify checks a token and its extensions, and says whose it is. The identity's expiry ends the session, so
// set it to the token's. Its claims reach the application. Many links may call verify at the same time.
// [authenticator.LinkFrom] gives it the link, and [CheckThumbprint] checks a token that is bound to a certificate.
//
// Its error refuses the token. The client is told "invalid_token", or else what a [*Refusal] holds. If the
// token could not be checked, the client is told to try again: see [authenticator.ServerExchange] for those errors.
func Server(verify func(ctx context.Context, token string, extensions map[string]string) (authenticator.Identity, error)) authenticator.ServerMechanism {
	return server{verify}
}

type server struct {
	verify func(ctx context.Context, token string, extensions map[string]string) (authenticator.Identity, error)
}

func (server) Name() string { return mechanismName }

func (s server) Start(_ context.Context, link authenticator.Link) (authenticator.ServerExchange, error) {
	if s.verify == nil {
		return nil, linkerr.Errorf(linkerr.Config, "the OAUTHBEARER server has no function to verify tokens")
	}
	if err := link.CheckPrivate(); err != nil {
		return nil, err
	}
	var refusal error
	return authenticator.ServerExchangeFunc(func(ctx context.Context, response []byte) ([]byte, *authenticator.Identity, error) {
		// Anything acknowledges a refusal: sarama sends the four characters \x01 for the byte.
		if refusal != nil {
			return nil, nil, refusal
		}
		login, err := parseMessage(string(response))
		if err != nil {
			return nil, nil, err
		}
		identity, err := s.verify(authenticator.WithLink(ctx, link), login.bearer, login.extensions)
		if err == nil && !identity.Expiry.IsZero() && !identity.Expiry.After(time.Now()) {
			err = errors.New("the token has expired")
		}
		switch {
		case err == nil && login.actAs != "" && login.actAs != identity.Principal:
			return nil, nil, &authenticator.Refusal{Message: "Authentication failed: the authorization id differs from the token's principal"}
		case err == nil:
			return nil, &identity, nil
		}
		failure := backend.Explain(err, linkerr.BadCredentials)
		if failure.Err != nil {
			if text := withoutToken(failure.Err.Error(), login.bearer); text != failure.Err.Error() {
				failure.Err = errors.New(text)
			}
		}
		if failure.Cause != linkerr.BadCredentials {
			return nil, nil, failure
		}
		told, _ := errors.AsType[*Refusal](err)
		reason := cmp.Or(told, &Refusal{}).Error()
		refusal = withReason(failure, reason)
		return []byte(reason), nil, nil
	}), nil
}

// withReason has the client told the reason again, as Kafka does, and keeps the detail for the server's log.
func withReason(failure *linkerr.Error, reason string) error {
	var told error = &authenticator.Refusal{Message: reason}
	if failure.Err != nil && failure.Err.Error() != reason {
		told = fmt.Errorf("%w: %w", told, failure.Err)
	}
	failure.Err, failure.Hint = told, refusalAdvice
	return failure
}
