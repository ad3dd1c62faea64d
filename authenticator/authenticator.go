// Package authenticator defines the interfaces of SASL mechanisms. Most users take a mechanism from a subpackage, such
// as scram.SHA512("alice", password), and never name these types.
//
// A link is one connection. A login is one SASL authentication on a link. A renewal is a re-authentication (KIP-368):
// another login on the same link, which extends its session.
//
// A mechanism of your own is ordinary blocking code. It does not run on the poll goroutine. Its context ends when the
// link ends, and a panic in it fails only that link.
//
// A mechanism's errors are shown to people, so they must not contain a secret. Its fields must not contain one either,
// because %+v prints them: keep secrets in closures. Package authenticatortest checks these rules.
package authenticator

import "context"

// Mechanism is the client's half of a SASL mechanism. Many links use one at the same time.
type Mechanism interface {
	// Name is the name that Kafka knows, such as "PLAIN".
	Name() string
	// Start begins one login or renewal. Fetch the credentials here, so that they can be rotated. The context lasts
	// for the whole login.
	Start(ctx context.Context, link Link) (Exchange, error)
}

// Adviser is a [Mechanism] that knows why its credentials might be refused.
type Adviser interface {
	Mechanism
	// Advice returns text that is added to the hint of a refused login. It may be empty.
	Advice() string
}

// Rotating is a [Mechanism] whose credentials can change while the program runs. After the mechanism has logged in
// once, a refusal is retriable, because the client and the server may be in the middle of a rotation.
type Rotating interface {
	Mechanism
	// Revision returns a number that changes when the credentials change, such as a seeded hash of them.
	//
	// It is called only after a refusal: before each new attempt, and twice a second while links wait to reconnect. It
	// may block, and it must be safe for concurrent use.
	Revision(ctx context.Context) uint64
}

// Exchange is the client's half of one login.
//
// An error from Start or Step ends the link with the cause credentials-unavailable, unless it is a
// [*linkerr.Error] with a cause of its own.
type Exchange interface {
	// Step returns the response to the server's challenge. The first call has a nil challenge, and returns the
	// client's first message.
	//
	// Step reports done when it needs nothing more from the server. With done, the response is the last message to
	// send, or nil if there is none. The link becomes ready only after done.
	//
	// Step is not called again after done or an error. The calls of one exchange never overlap.
	Step(ctx context.Context, challenge []byte) (response []byte, done bool, err error)
}

// Redactor is an [Exchange] that removes its secret from the reason that a server gives for a refusal. For every
// exchange, klink already looks in the reason for a PLAIN password, a bearer token, a SCRAM proof, or a whole message
// of the client. Implement Redactor if a server could quote your secret in another form.
type Redactor interface {
	Exchange
	// Redact returns text without the secret. If it returns "", the error gives no reason.
	Redact(text string) string
}

// ExchangeFunc adapts a function to [Exchange].
type ExchangeFunc func(ctx context.Context, challenge []byte) (response []byte, done bool, err error)

// Step calls f.
func (f ExchangeFunc) Step(ctx context.Context, challenge []byte) ([]byte, bool, error) {
	return f(ctx, challenge)
}
