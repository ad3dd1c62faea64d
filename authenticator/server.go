package authenticator

import (
	"context"
	"time"
)

// ServerMechanism is the server's half of a SASL mechanism. Many links use one at the same time.
type ServerMechanism interface {
	// Name is the name that clients ask for, such as "PLAIN".
	Name() string
	// Start begins one login or renewal.
	Start(ctx context.Context, link Link) (ServerExchange, error)
}

// ServerExchange is the server's half of one login.
//
// An error from Start or Step refuses the login. Its cause is bad-credentials, unless it is a *linkerr.Error with a
// cause of its own. The client is told only that its credentials are invalid, unless the error is a [*Refusal].
//
// The following failures are not refusals. They mean that the credentials could not be checked, and the client
// is told to try again:
//   - a *linkerr.Error that is retriable, such as one with the cause credentials-unavailable;
//   - an error that wraps a timeout, a cancellation, a *net.OpError or the *url.Error of a request;
//   - a panic.
//
// A client can tell a refusal from "try again", so the choice between them must not depend on whether the user exists.
type ServerExchange interface {
	// Step returns the challenge that answers the client's message. A non-nil identity means that the login has
	// succeeded. The challenge is then the server's last message, and may be empty.
	//
	// Step is not called again after an identity or an error. The calls of one exchange never overlap.
	Step(ctx context.Context, response []byte) (challenge []byte, identity *Identity, err error)
}

// ServerExchangeFunc adapts a function to [ServerExchange].
type ServerExchangeFunc func(ctx context.Context, response []byte) (challenge []byte, identity *Identity, err error)

// Step calls f.
func (f ServerExchangeFunc) Step(ctx context.Context, response []byte) ([]byte, *Identity, error) {
	return f(ctx, response)
}

// Identity describes an authenticated client.
type Identity struct {
	// Principal is the user's name. It must not be empty.
	Principal string
	// Expiry is when the credential expires. The session ends then at the latest. Zero means no expiry.
	Expiry time.Time
	// Claims are passed to the application in transport.Peer. A renewal replaces all of them.
	Claims Claims
}

// Refusal is an error whose message the client may see. It must not reveal whether a user exists.
type Refusal struct {
	Message string
}

// Error returns the message.
func (r *Refusal) Error() string { return r.Message }
