package saslsession

import "github.com/klink/klink/internal/offload"

// A user's type that embeds one of klink's mechanisms or exchanges as an interface does not get these methods. So a
// user's code never counts as quick.
type (
	// quickMechanism reports whether its Name, its Start and the opening step of its exchange are all quick.
	quickMechanism interface {
		StartIsQuick() offload.Quick
	}
	// quickExchange reports whether its answer to a challenge is quick.
	quickExchange interface {
		StepIsQuick(challenge []byte) offload.Quick
	}
)

// Quick reports whether Receive would process frame quickly, and without running a user's code. The driver can then
// call Receive directly, which saves waking another thread.
func (c *Client) Quick(frame []byte) offload.Quick {
	if len(frame) > offload.QuickSize {
		return false
	}
	if c.state < awaitingChallenge {
		mechanism, ok := c.mechanism.(quickMechanism)
		return offload.Quick(ok) && mechanism.StartIsQuick()
	}
	// A refusal is slow, because its text is searched for secrets.
	reply, err := c.readToken(frame)
	if err != nil || reply.ErrorCode != 0 {
		return false
	}
	if exchange, ok := c.exchange.(quickExchange); ok {
		return exchange.StepIsQuick(reply.SASLAuthBytes)
	}
	return c.state == awaitingResult // The mechanism is done, and is not called again.
}
