package selector

import (
	"fmt"
	"time"

	"github.com/klink/klink/channel"
	"github.com/klink/klink/internal/channelcore"
	"github.com/klink/klink/internal/socket"
	"github.com/klink/klink/internal/tally"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
)

// link is a channel with what the selector keeps for it.
type link struct {
	task
	id      string
	socket  socket.Conn // nil until a connect starts, and after the close
	dialing *dialing    // nil unless resolving or connecting
	pending *pending    // nil unless accepted and not ready
	record  *tally.Link

	budget   *budget
	starving *starvation // nil unless the link waits for its budget
	// resumedAt is when it last stopped waiting.
	resumedAt time.Time
	// The clocks of the half-read frame and of the oldest send. Each is zero unless it runs.
	receivingSince, sendingSince time.Time

	// readyBy ends the set-up, and closeBy the flush of a link that the caller has closed. Each is zero
	// outside its time.
	readyBy, closeBy time.Time
	// connectedIn and deliveredIn are the polls that last reported the connect, and frames.
	connectedIn, deliveredIn uint64
	muted, closing           bool

	channel channelcore.Channel

	origin         *origin // nil if accepted
	stagesReported int
	// dropped says that frames were never taken, which outranks whatever else ended the link.
	dropped *linkerr.Error
}

func (l *link) visitBy(s *Selector, now time.Time) { s.visit(l, now) }

// Info is a link's state at one moment.
type Info struct {
	// State is Closed for a link that has ended but still has frames to hand over.
	State channel.State
	Peer  transport.Peer
	// Timings has the stages of the set-up that are over, or have failed.
	Timings []channel.Timing
	Muted   bool
	// QueuedSends is how many sends the link holds.
	QueuedSends int
}

func (l *link) info() Info {
	c := &l.channel
	return Info{State: c.State(), Peer: c.Peer(), Timings: c.Timings(), Muted: l.muted, QueuedSends: c.Sends()}
}

func (s *Selector) addLink(id, addr string, budget *budget, now time.Time) *link {
	limits := channelcore.Limits{FrameSize: s.options.MaxFrameSize, Sends: s.options.MaxQueuedSends, Budget: budget.frames}
	l := &link{id: id, budget: budget, readyBy: now.Add(s.options.SetupTimeout)}
	l.owner = l
	l.channel.Init(addr, limits, now)
	l.record = s.tally.Open(id, addr, now)
	s.links[id] = l
	s.schedule(&l.task)
	return l
}

// attach builds the stack on a socket that is connected.
func (s *Selector) attach(l *link, addr string, builder channel.Builder, now time.Time) {
	local, remote := l.socket.Addrs()
	l.channel.Attach(builder(l.socket, transport.Link{Addr: addr, Local: local, Remote: remote, Wake: s.waker(l), Renewed: l.record.Renewed}), now)
}

// unlist frees a link's id.
func (s *Selector) unlist(l *link) {
	delete(s.links, l.id)
	s.lastFound = nil
}

func (s *Selector) waker(l *link) func() {
	return func() { s.mailbox.wake(&l.task) }
}

func (s *Selector) find(id string) (*link, error) {
	if l := s.lastFound; l != nil && l.id == id {
		return l, nil
	}
	if l := s.links[id]; l != nil {
		s.lastFound = l
		return l, nil
	}
	if s.closed {
		return nil, ErrClosed
	}
	return nil, fmt.Errorf("%w: %q", ErrUnknownID, id)
}

// Info returns a link's state and peer, and whether the id is in use. A link that the last poll lists as
// Disconnected still has its Info, since that poll may have its last frames too.
func (s *Selector) Info(id string) (info Info, inUse bool) {
	l := s.links[id]
	if l == nil {
		return s.justEnded[id], false
	}
	return l.info(), true
}

// Send queues payload as one frame; the link adds the length. It does no I/O, and a send made before the
// link is ready waits for that.
//
// Unless Send returns an error, the selector borrows payload until exactly one of Sent and FailedSends
// hands it back, in order, also after a close. To send a received payload, use [Selector.Forward].
func (s *Selector) Send(id string, payload []byte) error {
	return s.send(id, channelcore.Send{Payload: payload})
}

// Forward is [Selector.Send] for a frame that a poll returned, or that is retained. The selector keeps the
// payload for as long as it needs it, without a copy.
func (s *Selector) Forward(id string, received Receive) error {
	return s.send(id, channelcore.Send{Payload: received.Payload, Frame: received.frame})
}

func (s *Selector) send(id string, send channelcore.Send) error {
	l, err := s.find(id)
	if err != nil {
		return err
	}
	if err := l.channel.Send(send); err != nil {
		return err
	}
	send.Frame.Retain()
	s.schedule(&l.task)
	return nil
}

// Mute stops a link's frames, and with them the news of its peer's close, until [Selector.Unmute]. It is a
// flag, not a count. Sends, the set-up and idle expiry go on, and so does the reading of a frame that has
// overdrawn [Options.MemoryBudget].
func (s *Selector) Mute(id string) error {
	l, err := s.find(id)
	if err == nil {
		l.muted = true
		s.withdraw(l)
	}
	return err
}

// Unmute lets a link's frames through again.
func (s *Selector) Unmute(id string) error {
	l, err := s.find(id)
	if err == nil && l.muted {
		l.muted = false
		s.schedule(&l.task)
	}
	return err
}
