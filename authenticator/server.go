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
// An error from Start or Step refuses the login. The link ends with the cause bad-credentials, unless the
// error is a *linkerr.Error with a cause of its own. The client is told only that its credentials are
// invalid, unless the error is a [*Refusal].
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
}

// Refusal is an error whose message the client may see. It must not reveal whether a user exists.
type Refusal struct {
	Message string
}

// Error returns the message.
func (r *Refusal) Error() string { return r.Message }
