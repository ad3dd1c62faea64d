package saslsession

import "github.com/klink/klink/authenticator"

// maxQuickFrame limits the parsing that a quick Receive does. Kafka's largest reply in a login has about 600 bytes.
const maxQuickFrame = 4 << 10

// quickMechanism is one of klink's own mechanisms, with fixed credentials. It runs no code of the user's. Except for a
// step after the opening one, none of its calls can block or compute for long.
//
// A user's mechanism that embeds one as an [authenticator.Mechanism] does not get the method, so it is never quick.
type quickMechanism interface {
	// StepIsQuick reports whether exchange can answer challenge without blocking, and without computing for long.
	StepIsQuick(exchange authenticator.Exchange, challenge []byte) bool
}

// Quick reports whether Receive would process frame within microseconds. The driver can then call Receive directly,
// which costs far less than waking another thread.
func (c *Client) Quick(frame []byte) bool {
	mechanism, ok := c.mechanism.(quickMechanism)
	if !ok || len(frame) > maxQuickFrame {
		return false
	}
	if c.state != awaitingChallenge {
		return true
	}
	reply, err := c.readToken(frame)
	return err == nil && mechanism.StepIsQuick(c.exchange, reply.SASLAuthBytes)
}
