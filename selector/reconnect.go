package selector

import (
	"errors"
	"math"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/klink/klink/internal/rotation"
)

// origin is how a link was dialled, kept so that it can be dialled again.
type origin struct {
	addr     string
	settings linkSettings
	// retries is how often Reconnect has dialled since a link last proved itself.
	retries int
	readyAt time.Time
	// stopWatching is set while the link waits for new credentials. Another goroutine sets rotated once there are some.
	stopWatching func()
	rotated      atomic.Bool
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
//
// If credentials that have worked before are refused, and their source can change, the wait is up to 30 s
// longer. It ends as soon as the source gives other credentials.
func (s *Selector) Reconnect(ended Disconnect) error {
	s.mu.Lock()
	defer s.mu.Unlock()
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
	pause, refused := errors.AsType[*rotation.Pause](ended.Err)
	startAt := time.Now()
	if refused && pause.Until.After(startAt) {
		startAt = pause.Until
	}
	startAt = startAt.Add(backoff(s.options.ReconnectBackoff, s.options.MaxReconnectBackoff, last.retries, rand.Float64()))
	next := &origin{addr: last.addr, settings: last.settings, retries: last.retries + 1}
	l := s.open(ended.ID, next, startAt)
	l.dialing.startAt = startAt
	if refused {
		wake := s.waker(l)
		next.stopWatching = pause.OnChange(func() {
			next.rotated.Store(true)
			wake()
		})
	}
	return nil
}

// waitsToReconnect reports whether the wait before a dial is still running. New credentials end it early.
func (s *Selector) waitsToReconnect(l *link, now time.Time) bool {
	d := l.dialing
	if now.Before(d.startAt) && l.origin.rotated.Load() {
		d.startAt, l.setup.readyBy = now, now.Add(s.options.SetupTimeout)
	}
	if now.Before(d.startAt) {
		return true
	}
	l.origin.endWatch()
	return false
}

// endWatch stops watching for new credentials, if the link does so.
func (o *origin) endWatch() {
	if o.stopWatching != nil {
		o.stopWatching()
		o.stopWatching = nil
	}
}

// judge starts the backoff anew after a link that has proved itself. Ready alone is no proof: a proxy with no
// broker behind it accepts and closes, and TLS 1.3 refuses a certificate after the handshake. Nor is a frame, if the
// caller then failed the link: that frame may be the reason.
func (s *Selector) judge(ended *link) {
	o := ended.origin
	answered := ended.deliveredIn != 0 && !ended.aborted
	if o != nil && (answered || !o.readyAt.IsZero() && time.Since(o.readyAt) >= s.options.MaxReconnectBackoff) {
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
