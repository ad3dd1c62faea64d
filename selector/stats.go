package selector

import (
	"time"

	"github.com/klink/klink/internal/stats"
	"github.com/klink/klink/observe"
)

// counts are the statistics that change with every poll. The loop updates them without a lock, and publishes them at
// the end of each poll.
type counts struct {
	loop   observe.Loop
	frames []stats.Frames
	// pollTime is WaitTime and BusyTime together.
	pollTime time.Duration
	pausedAt time.Time // zero unless a link waited for memory at the end of the last poll
}

// of adds a counter for the link's frames, and returns it. The pointer is valid until the next call.
func (c *counts) of(l *link) *stats.Frames {
	counter := extend(&c.frames)
	counter.Link = l.record
	return counter
}

// Stats returns the counts over all links. A frame is counted at the end of the poll that returns it. Any goroutine may
// call Stats, at any time. If the selector uses key stores, Stats may read their files.
func (s *Selector) Stats() observe.Stats { return s.recorder.Stats() }

// LinkStats returns the counts of each open link, in the order in which they were opened. Any goroutine may
// call it, at any time.
func (s *Selector) LinkStats() []observe.LinkStats { return s.recorder.LinkStats() }

// publish gives the recorder the counts of a poll and of its frames. It takes the recorder's lock only once.
func (s *Selector) publish(pollStart time.Time) {
	c, took := &s.counts, time.Since(pollStart)
	s.returnedAt = pollStart.Add(took)
	c.pollTime += took
	c.loop.Polls, c.loop.BusyTime = s.polls, c.pollTime-c.loop.WaitTime
	c.loop.FrameMemory = s.acceptedBudget.frames.Used() + s.dialledBudget.frames.Used()
	c.loop.PausedLinks = s.acceptedBudget.waiting() + s.dialledBudget.waiting()
	if !c.pausedAt.IsZero() {
		c.loop.PausedTime += s.returnedAt.Sub(c.pausedAt)
	}
	if c.pausedAt = (time.Time{}); c.loop.PausedLinks > 0 {
		c.pausedAt = s.returnedAt
	}
	s.recorder.Polled(&c.loop, c.frames)
	c.frames = emptied(c.frames)
}
