package selector

import (
	"time"

	"github.com/klink/klink/channel"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
)

// leastProgress is what a peer must move within FrameTimeout, unless it finishes its frame. It is one TLS record.
const leastProgress = 16 << 10

// stallClock times one direction of a link while a frame waits for the peer.
type stallClock struct {
	since time.Time // zero unless the clock runs
	moved int64     // the meter's count at that time
}

// run reports each time that the clock has run for a whole timeout without leastProgress.
func (c *stallClock) run(running bool, moved int64, timeout time.Duration, now time.Time) (stalled bool) {
	switch {
	case !running:
		c.stop()
	case c.since.IsZero() || moved-c.moved >= leastProgress:
		*c = stallClock{now, moved}
	case c.expired(timeout, now):
		*c, stalled = stallClock{now, moved}, true
	}
	return stalled
}

func (c *stallClock) stop() { c.since = time.Time{} }

func (c *stallClock) expired(timeout time.Duration, now time.Time) bool {
	return !c.since.IsZero() && now.Sub(c.since) >= timeout
}

// stallClocks are the clocks of the half-read frame and of the oldest send. In a nil stallClocks neither runs.
type stallClocks struct{ receiving, sending stallClock }

func (c *stallClocks) stopReceiving() {
	if c != nil {
		c.receiving.stop()
	}
}

func (c *stallClocks) stopSending() {
	if c != nil {
		c.sending.stop()
	}
}

// due returns when the first of the clocks reaches timeout, or zero if neither runs.
func (c *stallClocks) due(timeout time.Duration) time.Time {
	since := earliest(c.receiving.since, c.sending.since)
	if since.IsZero() {
		return since
	}
	return since.Add(timeout)
}

// sendWaitsForPeer reports whether it is up to the peer that a link's sends go out, given what the link waits for.
//
// If the link does not wait to write, a layer holds the sends back. A client's layer does that by its own choice.
// A server's layer does it for as long as the peer takes over a renewal, and then waits for input of its own.
func (l *link) sendWaitsForPeer(socket transport.Interest) bool {
	return socket&transport.Write != 0 || l.origin == nil && l.channel.Status(0).Socket&transport.Read != 0
}

// checkStalls times the frame that the peer is sending and the one that it should be reading, since either can hold
// memory. It returns an error if the peer has stalled while links wait for memory.
func (s *Selector) checkStalls(l *link, socket transport.Interest, now time.Time) error {
	receiving := socket&transport.Read != 0 && l.frames.MidFrame() && l.wantsFrames()
	sending := l.frames.Sends() > 0 && l.channel.State() == channel.Ready && l.sendWaitsForPeer(socket)
	if l.paused != nil {
		s.noteForwarded(l)
	}
	if l.stalls == nil {
		if !receiving && !sending {
			return nil
		}
		l.stalls = new(stallClocks)
	}
	timeout := s.options.FrameTimeout
	stalledIn := l.stalls.receiving.run(receiving, l.meter.received, timeout, now)
	stalledOut := l.stalls.sending.run(sending, l.meter.sent, timeout, now)
	if l.paused != nil {
		// The peer may be blocked in a write, because we do not read. That excuses it, unless the pause can never
		// end: the frames that wait to be forwarded over paused links may be what fills the budget.
		stalledOut = stalledOut && l.paused.forwarded > 0 && s.forwardsFillBudget()
	}
	switch {
	case stalledIn && l.budget.short():
		return linkerr.Errorf(linkerr.Timeout, "the peer stalled for %v and failed to send a frame, while links waited for memory", timeout)
	case stalledOut && (s.acceptedBudget.short() || s.dialledBudget.short()):
		return linkerr.Errorf(linkerr.Timeout, "the peer stalled for %v and failed to read a frame, while links waited for memory", timeout)
	default:
		return nil
	}
}
