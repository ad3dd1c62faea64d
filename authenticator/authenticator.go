// Package authenticator defines SASL mechanisms. Most users take one from a subpackage, such as
// scram.SHA512("alice", password), and never name these types.
//
// A mechanism of your own is ordinary blocking code. It runs off the poll goroutine, its context ends
// when the link does, and a panic in it fails that link alone. Its errors are shown to people, so they
// must not hold a secret; nor should its fields, which %+v prints: keep secrets in closures.
// Package authenticatortest checks all that.
package authenticator

import "context"

// Mechanism is the client's half of a SASL mechanism. Many links use one at the same time.
type Mechanism interface {
	// Name is the name that Kafka knows, such as "PLAIN".
	Name() string
	// Start begins one login. This is the time to fetch credentials, so that they can rotate. The context
	// lasts for the whole login.
	Start(ctx context.Context, link Link) (Exchange, error)
}

// Adviser is a [Mechanism] that knows why its credentials might be refused.
type Adviser interface {
	Mechanism
	// Advice is added to the hint of a refused login, unless it is empty.
	Advice() string
}

// Rotating is a [Mechanism] whose credentials can change while the program runs. Once it has logged in, a
// later refusal is retriable: the two ends may be in the middle of a rotation.
type Rotating interface {
	Mechanism
	// Revision returns a number that changes when the credentials do, such as a seeded hash of them. It is
	// called only after a refusal: before each new attempt, and twice a second while links wait to reconnect.
	// It may block, and other calls may overlap it.
	Revision(ctx context.Context) uint64
}

// Exchange is the client's half of one login.
//
// An error from Start or Step ends the link with the cause credentials-unavailable, unless it is a
// [*linkerr.Error] with a cause of its own.
type Exchange interface {
	// Step turns the server's challenge into a response. The first call has a nil challenge and makes
	// the opening message. Once the exchange needs nothing more from the server it reports done, with a
	// last response to send or with nil. The link turns ready only after done. No call follows done or an
	// error, and the calls of one exchange never overlap.
	Step(ctx context.Context, challenge []byte) (response []byte, done bool, err error)
}

// Redactor is an [Exchange] that removes its secret from the reason that a server gives for a refusal. Without
// one, klink finds a PLAIN password, a bearer token, a SCRAM proof, and a message that is quoted whole.
type Redactor interface {
	Exchange
	// Redact returns what may be shown of text. If that is nothing, the error gives no reason.
	Redact(text string) string
}

// ExchangeFunc makes an [Exchange] of a function.
type ExchangeFunc func(ctx context.Context, challenge []byte) (response []byte, done bool, err error)

// Step calls f.
func (f ExchangeFunc) Step(ctx context.Context, challenge []byte) ([]byte, bool, error) {
	return f(ctx, challenge)
}
