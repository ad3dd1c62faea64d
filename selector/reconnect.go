package selector

import (
	"errors"
	"math"
	"math/rand/v2"
	"time"

	"github.com/klink/klink/internal/rotation"
)

// origin is how a link was dialled, kept so that it can be dialled again.
type origin struct {
	addr     string
	settings *linkSettings
	// retries is how often Reconnect has dialled since the backoff was last reset.
	retries int
	readyAt time.Time
}

// Reconnect dials an ended link again after a backoff, with the same id and options. If a retry cannot fix the failure,
// Reconnect dials nothing and returns the link's error:
//
//	for _, d := range got.Disconnected {
//		if err := sel.Reconnect(d); err != nil {
//			return err
//		}
//	}
//
// The backoff starts at [Options.ReconnectBackoff] and doubles with each retry, up to [Options.MaxReconnectBackoff]. It
// is reset once the link receives a frame, or stays ready for MaxReconnectBackoff.
//
// The id is in use during the backoff. Sends are queued, and CloseLink cancels the reconnect. [Options.SetupTimeout]
// starts when the backoff ends.
//
// If the peer has refused credentials that worked before, and their source can change, the backoff is up to 30 s
// longer. It ends as soon as the source has new credentials.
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
	wait := backoff(s.options.ReconnectBackoff, s.options.MaxReconnectBackoff, last.retries, rand.Float64())
	startAt = startAt.Add(wait)
	next := &origin{addr: last.addr, settings: last.settings, retries: last.retries + 1}
	l := s.open(ended.ID, next, startAt)
	d := l.dialing
	d.startAt = startAt
	if refused {
		wake := s.waker(l)
		d.stopWatching = pause.OnChange(func() {
			d.rotated.Store(true)
			wake()
		})
	}
	return nil
}

// waitsToReconnect reports whether the wait before a dial is still running. New credentials end it early.
func (s *Selector) waitsToReconnect(l *link, now time.Time) bool {
	d := l.dialing
	if now.Before(d.startAt) && d.rotated.Load() {
		d.startAt, l.setup.readyBy = now, now.Add(s.options.SetupTimeout)
	}
	if now.Before(d.startAt) {
		return true
	}
	d.endWatch()
	return false
}

// endWatch stops watching for new credentials, if the link does so.
func (d *dialing) endWatch() {
	if d.stopWatching != nil {
		d.stopWatching()
		d.stopWatching = nil
	}
}

// maybeResetBackoff resets the backoff if the ended link received a frame, or stayed ready for MaxReconnectBackoff.
//
// Becoming ready is not enough: a proxy with no broker behind it accepts and then closes, and TLS 1.3 refuses a
// certificate after the handshake. A frame does not count if the caller then failed the link, because that frame may be
// the reason.
func (s *Selector) maybeResetBackoff(ended *link) {
	o := ended.origin
	answered := ended.deliveredIn != 0 && !ended.aborted
	if o != nil && (answered || !o.readyAt.IsZero() && time.Since(o.readyAt) >= s.options.MaxReconnectBackoff) {
		o.retries = 0
	}
}

// backoff is Kafka's formula. random is a number from 0 to 1. The jitter keeps clients that lost a broker at the same
// time from reconnecting at the same time.
func backoff(first, most time.Duration, retries int, random float64) time.Duration {
	const jitter = 0.2
	wait := min(math.Ldexp(float64(first), retries), float64(most)) * (1 - jitter + 2*jitter*random)
	if first >= most || wait >= float64(most) {
		return most
	}
	return time.Duration(wait)
}
