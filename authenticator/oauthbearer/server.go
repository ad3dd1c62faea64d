package oauthbearer

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/internal/saslsession/backend"
	"github.com/klink/klink/linkerr"
)

// Refusal is an error that the client may see. It is like [authenticator.Refusal], in the JSON form of
// RFC 7628, section 3.2.2.
type Refusal struct {
	// Status is an OAuth error code such as "insufficient_scope". Empty means "invalid_token".
	Status string `json:"status"`
	// Scope, unless empty, is a scope that the server would accept.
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
// verify checks a token and its extensions, and returns the token's owner. Set the identity's Expiry to the token's
// expiry, so that the session ends with the token. The identity's Claims are passed to the application. Many links may
// call verify at the same time.
//
// verify can get the link from [authenticator.LinkFrom]. [CheckThumbprint] checks a token that is
// bound to a certificate.
//
// An error from verify refuses the token. The client is told "invalid_token", unless the error is a [*Refusal]. Some
// errors mean instead that the token could not be checked, and the client is told to try again.
// [authenticator.ServerExchange] lists those errors.
func Server(
	verify func(ctx context.Context, token string, extensions map[string]string) (authenticator.Identity, error),
) authenticator.ServerMechanism {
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
	step := func(ctx context.Context, response []byte) ([]byte, *authenticator.Identity, error) {
		// Any message counts as the acknowledgement of a refusal. sarama sends the four characters \x01
		// in place of the byte.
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
			return nil, nil, &authenticator.Refusal{
				Message: "Authentication failed: the authorization id differs from the token's principal",
			}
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
	}
	return authenticator.ServerExchangeFunc(step), nil
}

// withReason returns the error that ends a refused login. The client is told reason a second time, as in Kafka. The
// details of failure stay in the error, for the server's log.
func withReason(failure *linkerr.Error, reason string) error {
	var told error = &authenticator.Refusal{Message: reason}
	if failure.Err != nil && failure.Err.Error() != reason {
		told = fmt.Errorf("%w: %w", told, failure.Err)
	}
	failure.Err, failure.Hint = told, refusalAdvice
	return failure
}

// CheckThumbprint returns an error unless the client has the certificate that its token is bound to (RFC 8705, section
// 3). Call it from the verify function of [Server], with that function's context. thumbprint is the "x5t#S256" member
// of the token's "cnf" claim. An empty thumbprint matches no certificate.
//
// The certificate's chain need not be verified, since the TLS handshake proves that the client has its key.
func CheckThumbprint(ctx context.Context, thumbprint string) error {
	state := authenticator.LinkFrom(ctx).TLS
	switch {
	case thumbprint == "":
		return errors.New("the token is not bound to a client certificate")
	case state == nil || len(state.PeerCertificates) == 0:
		return errors.New("the token is bound to a client certificate, and the link has none")
	}
	sum := sha256.Sum256(state.PeerCertificates[0].Raw)
	if thumbprint != base64.RawURLEncoding.EncodeToString(sum[:]) {
		return errors.New("the token is bound to another client certificate")
	}
	return nil
}
