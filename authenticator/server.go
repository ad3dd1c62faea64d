package authenticator

import (
	"context"
	"time"
)

// ServerMechanism is the server's half of a SASL mechanism. Many links use one at the same time.
type ServerMechanism interface {
	// Name is the name that clients ask for, such as "PLAIN".
	Name() string
	// Start begins one login.
	Start(ctx context.Context, link Link) (ServerExchange, error)
}

// ServerExchange is the server's half of one login.
//
// An error from Start or Step refuses the login, with the cause bad-credentials or that of a *linkerr.Error. The
// client is told only that its credentials are invalid, unless the error is a [*Refusal].
//
// These mean instead that the credentials could not be checked, and the client is told to try again:
//   - a *linkerr.Error that is retriable, such as one with the cause credentials-unavailable;
//   - an error that wraps a timeout, a cancellation, a *net.OpError or the *url.Error of a request;
//   - a panic.
//
// A client can tell the two outcomes apart, so the choice must not depend on whether its user exists.
type ServerExchange interface {
	// Step turns the client's message into a challenge. A non-nil identity ends the login in success,
	// and the challenge is then the server's last word, which may be empty. No call follows an identity
	// or an error, and the calls of one exchange never overlap.
	Step(ctx context.Context, response []byte) (challenge []byte, identity *Identity, err error)
}

// ServerExchangeFunc makes a [ServerExchange] of a function.
type ServerExchangeFunc func(ctx context.Context, response []byte) (challenge []byte, identity *Identity, err error)

// Step calls f.
func (f ServerExchangeFunc) Step(ctx context.Context, response []byte) ([]byte, *Identity, error) {
	return f(ctx, response)
}

// Identity is who a client has proved to be.
type Identity struct {
	// Principal is the user's name. It must not be empty.
	Principal string
	// Expiry, unless zero, is when the credential ends, and the session with it.
	Expiry time.Time
	// Claims reach the application in transport.Peer. Those of a renewal replace them all.
	Claims Claims
}

// Refusal is an error whose message the client may see. It must not reveal whether a user exists.
type Refusal struct {
	Message string
}

// Error returns the message.
func (r *Refusal) Error() string { return r.Message }
