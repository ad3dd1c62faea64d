package selector

import (
	"fmt"
	"time"

	"github.com/klink/klink/channel"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
)

// deadline returns when the link's time is up, or zero for never.
func (s *Selector) deadline(l *link) time.Time {
	if fixed := earliest(l.readyBy, l.closeBy); !fixed.IsZero() || s.options.IdleTimeout < 0 || l.starving != nil {
		return fixed
	}
	since := l.frames.LastActive()
	if l.resumedAt.After(since) {
		since = l.resumedAt
	}
	return since.Add(s.options.IdleTimeout)
}

func (s *Selector) overdue(l *link, now time.Time) bool {
	deadline := s.deadline(l)
	return !deadline.IsZero() && !now.Before(deadline)
}

func (s *Selector) expire(l *link, now time.Time) {
	c := &l.channel
	switch {
	case l.closing && !now.Before(l.closeBy):
		c.Fail(linkerr.Errorf(linkerr.Timeout, "the last sends had not gone out after %v", s.options.CloseTimeout), now)
	case !l.readyBy.IsZero():
		c.Fail(linkerr.Errorf(linkerr.Timeout, "not ready after %v", s.options.SetupTimeout), now)
	default:
		s.expireIdle(l, now)
	}
}

func (s *Selector) expireIdle(l *link, now time.Time) {
	c := &l.channel
	// The poller hands its events over in batches, so input may be waiting that it has not shown yet.
	l.ready |= transport.Read
	s.read(l, now)
	if s.deliver(l, now); !s.overdue(l, now) {
		return
	}
	if l.frames.Staged() > 0 || c.Err() != nil && c.State() == channel.Ready { // The latter has input that is unread.
		l.dropped = linkerr.Errorf(linkerr.Idle, "muted for %v, so frames were dropped", s.options.IdleTimeout)
		if earlier := c.Err(); earlier != nil {
			l.dropped.Err = fmt.Errorf("%w, after %w", l.dropped.Err, earlier.Cause)
		}
		l.frames.DropStaged()
	}
	c.Fail(linkerr.Errorf(linkerr.Idle, "no traffic for %v", s.options.IdleTimeout), now)
}

// timeFrames runs a clock on the frame that the peer is sending, and one on the frame that it should be
// taking, since either can hold memory. It returns an error for a link that is too slow for those that wait.
func (s *Selector) timeFrames(l *link, now time.Time) error {
	c, limit := &l.channel, s.options.FrameTimeout
	slowIn := lapse(&l.receivingSince, l.frames.MidFrame() && l.wantsFrames(), limit, now)
	slowOut := lapse(&l.sendingSince, l.frames.Sends() > 0 && c.State() == channel.Ready, limit, now)
	switch {
	case slowIn && l.budget.awaited.Load():
		return linkerr.Errorf(linkerr.Timeout, "the peer took over %v to send a frame, while links waited for memory", limit)
	case slowOut && s.memoryAwaited():
		return linkerr.Errorf(linkerr.Timeout, "the peer took over %v to read a frame, while links waited for memory", limit)
	default:
		return nil
	}
}

// lapse runs a clock, and reports each time that it has run for a whole period.
func lapse(since *time.Time, running bool, period time.Duration, now time.Time) (lapsed bool) {
	switch {
	case !running:
		*since = time.Time{}
	case since.IsZero():
		*since = now
	case now.Sub(*since) >= period:
		*since, lapsed = now, true
	}
	return lapsed
}
