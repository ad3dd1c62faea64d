package selector

import (
	"fmt"
	"time"

	"github.com/klink/klink/channel"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
)

// deadline returns when the link's set-up, close or idle time runs out, or zero for never.
func (s *Selector) deadline(l *link) time.Time {
	var closeBy time.Time
	if l.closing {
		closeBy = s.closing[l]
	}
	switch {
	case l.setup != nil:
		return earliest(l.setup.readyBy.Add(l.setup.extension), closeBy)
	case l.closing || s.options.IdleTimeout < 0 || l.paused != nil:
		return closeBy
	default:
		return l.frames.LastActive().Add(s.options.IdleTimeout)
	}
}

func (s *Selector) overdue(l *link, now time.Time) bool {
	if l.setup != nil {
		l.setup.extension = l.setup.clock.Extension(now)
	}
	deadline := s.deadline(l)
	return !deadline.IsZero() && !now.Before(deadline)
}

func (s *Selector) expire(l *link, now time.Time) {
	c := &l.channel
	switch {
	case l.closing && !now.Before(s.closing[l]):
		c.Fail(linkerr.Errorf(linkerr.Timeout, "the last sends had not gone out after %v", s.options.CloseTimeout), now)
	case l.setup != nil:
		timeout := linkerr.Errorf(linkerr.Timeout, "not ready after %v", s.options.SetupTimeout)
		c.Fail(l.explainSetupTimeout(timeout), now)
	default:
		s.expireIdle(l, now)
	}
}

func (s *Selector) expireIdle(l *link, now time.Time) {
	c := &l.channel
	// The poller returns events in batches, so the link may have input that the poller has not reported yet. Try a read
	// before the link is ended.
	l.ready |= transport.Read
	s.read(l, now)
	if s.deliver(l, now); !s.overdue(l, now) {
		return
	}
	switch {
	case l.frames.Staged() > 0:
		l.dropped = linkerr.Errorf(linkerr.Idle,
			"muted for %v, so %d frames were dropped", s.options.IdleTimeout, l.frames.Staged())
		l.frames.DropStaged()
	case c.State() == channel.Ready && c.Err() != nil:
		// The link has failed, and the budget has had no room to read the frames that arrived before the failure.
		l.dropped = linkerr.Errorf(linkerr.Idle,
			"muted for %v, so any unread frames were dropped", s.options.IdleTimeout)
	}
	if earlier := c.Err(); l.dropped != nil && earlier != nil {
		l.dropped.Err = fmt.Errorf("%w, after %w", l.dropped.Err, earlier.Cause)
	}
	c.Fail(linkerr.Errorf(linkerr.Idle, "no traffic for %v", s.options.IdleTimeout), now)
}
