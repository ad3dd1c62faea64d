package selector

import (
	"math"
	"math/rand/v2"
	"time"
)

// origin is how a link was dialled, kept so that it can be dialled again.
type origin struct {
	addr     string
	settings linkSettings
	// retries is how often Reconnect has dialled since a link last proved itself.
	retries int
	readyAt time.Time
}

// Reconnect dials a link again that has ended, under the same id and options, after a wait. If a retry cannot
// help, it returns the link's own error instead:
//
//	for _, d := range got.Disconnected {
//		if err := sel.Reconnect(d); err != nil {
//			return err
//		}
//	}
//
// The wait starts at [Options.ReconnectBackoff] and doubles each time, until a link receives a frame or stays
// ready for the longest wait. The id is in use from the call on: sends queue as they do before Ready, and
// CloseLink gives up. [Options.SetupTimeout] runs from the end of the wait.
func (s *Selector) Reconnect(ended Disconnect) error {
	last := ended.origin
	switch {
	case ended.Err == nil:
		return misuse("this Disconnect is not from Poll")
	case last == nil:
		return misuse("only a link that this side dialled can reconnect")
	case !ended.Err.Retriable:
		return ended.Err
	}
	if _, err := s.claim(ended.ID, nil); err != nil {
		return err
	}
	startAt := time.Now().Add(backoff(s.options.ReconnectBackoff, s.options.MaxReconnectBackoff, last.retries, rand.Float64()))
	next := &origin{addr: last.addr, settings: last.settings, retries: last.retries + 1}
	s.open(ended.ID, next, startAt).dialing.startAt = startAt
	return nil
}

// judge starts the backoff anew after a link that has proved itself. Ready alone is no proof: a proxy with no
// broker behind it accepts and closes, and TLS 1.3 refuses a certificate after the handshake.
func (s *Selector) judge(ended *link) {
	o := ended.origin
	if o != nil && (ended.deliveredIn != 0 || !o.readyAt.IsZero() && time.Since(o.readyAt) >= s.options.MaxReconnectBackoff) {
		o.retries = 0
	}
}

// backoff is Kafka's formula, with random from 0 to 1. The jitter keeps clients that lost a broker together
// from returning together.
func backoff(first, most time.Duration, retries int, random float64) time.Duration {
	const jitter = 0.2
	wait := min(math.Ldexp(float64(first), retries), float64(most)) * (1 - jitter + 2*jitter*random)
	if first >= most || wait >= float64(most) {
		return most
	}
	return time.Duration(wait)
}
