package selector

import (
	"time"

	"github.com/klink/klink/channel"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
)

// minProgress is how many bytes a peer must transfer within FrameTimeout, unless it finishes its frame. It is the
// size of one TLS record.
const minProgress = 16 << 10

// stallClock times one direction of a link while a frame waits for the peer.
type stallClock struct {
	since time.Time // zero unless the clock runs
	moved int64     // the meter's count at that time
}

// run updates the clock. running says whether a frame waits for the peer, and moved is the meter's count. run reports a
// stall each time that a whole timeout passes without minProgress, and then restarts the clock.
func (c *stallClock) run(running bool, moved int64, timeout time.Duration, now time.Time) (stalled bool) {
	switch {
	case !running:
		c.stop()
	case c.since.IsZero() || moved-c.moved >= minProgress:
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

// stallClocks are the clocks of the partly read frame and of the oldest send. If the pointer is nil, neither runs.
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

// sendWaitsForPeer reports whether it is the peer that delays the link's sends. socket is what the link waits for.
//
// If the link waits to write, the peer is not reading. Otherwise a layer holds the sends back. On a client that is the
// layer's own choice. On a server it lasts until the client finishes its renewal (re-authentication), and the layer
// shows that by waiting for input.
func (l *link) sendWaitsForPeer(socket transport.Interest) bool {
	return socket&transport.Write != 0 || l.origin == nil && l.channel.Status(0).Socket&transport.Read != 0
}

// checkStalls times the frame that the peer is sending and the frame that it should be reading, since either can hold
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
	stalledIn := l.stalls.receiving.run(receiving, l.meter.Received, timeout, now)
	stalledOut := l.stalls.sending.run(sending, l.meter.Sent, timeout, now)
	if l.paused != nil {
		// We do not read from a paused link, so its peer may be blocked in a write and unable to read. That is not the
		// peer's fault. The exception is a deadlock: if frames that wait to be forwarded over paused links fill the
		// budget, only an eviction can end the pause.
		stalledOut = stalledOut && l.paused.forwarded > 0 && s.forwardsFillBudget()
	}
	switch {
	case stalledIn && l.budget.hasWaiters():
		return linkerr.Errorf(linkerr.Timeout,
			"the peer stalled for %v and failed to send a frame, while links waited for memory", timeout)
	case stalledOut && (s.acceptedBudget.hasWaiters() || s.dialledBudget.hasWaiters()):
		return linkerr.Errorf(linkerr.Timeout,
			"the peer stalled for %v and failed to read a frame, while links waited for memory", timeout)
	default:
		return nil
	}
}
