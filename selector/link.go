package selector

import (
	"time"

	"github.com/klink/klink/channel"
	"github.com/klink/klink/internal/socket"
	"github.com/klink/klink/internal/socket/setups"
	"github.com/klink/klink/internal/stats"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/selector/internal/frames"
	"github.com/klink/klink/transport"
)

// link is a channel with what the selector keeps for it.
type link struct {
	task
	id      string
	socket  socket.Conn // nil until a connect starts, and after the close
	meter   meter       // over socket, once that is connected
	setup   *setup      // nil once ready
	dialing *dialing    // nil unless resolving or connecting
	pending *pending    // nil unless accepted and not ready
	record  *stats.Link

	budget *budget
	paused *pause // nil unless the link waits for memory
	// resumedAt is when it turned ready, or last stopped waiting. Its idle time starts no earlier.
	resumedAt time.Time
	// The clocks of the half-read frame and of the oldest send.
	receiving, sending stallClock
	// heldByLayers is the link's part of layerMemory. buffersInLayers is set if the link has TLS or SASL.
	heldByLayers    int
	buffersInLayers bool

	// readyBy ends the set-up, and closeBy the flush of a link that the caller has closed. Each is zero
	// outside its time.
	readyBy, closeBy time.Time
	// connectedIn and deliveredIn are the polls that last reported the connect, and frames.
	connectedIn, deliveredIn uint64
	muted, closing           bool
	aborted                  bool // by Fail
	// sent and received count frames.
	sent, received uint64
	// doubledSend is the number, counted from 1, of a send whose payload started with its own length. A later such send
	// replaces it only once it has been answered.
	doubledSend uint64

	frames  frames.Queues
	channel channel.Channel

	origin *origin // nil if accepted
	// dropped outranks whatever else ended the link. It says that frames were never taken or never sent, or it is
	// the reason that the caller gave to Fail.
	dropped *linkerr.Error
}

func (l *link) visitBy(s *Selector, now time.Time) { s.visit(l, now) }

// Info is a link's state at one moment.
type Info struct {
	// State is Closed for a link that has ended but still has frames to hand over.
	State channel.State
	// Stage is the step that the link is at, or has ended at.
	Stage linkerr.Stage
	Peer  transport.Peer
	// Timings has the stages of the set-up that are over, or have failed.
	Timings []channel.Timing
	Muted   bool
	// QueuedSends is how many sends the link holds.
	QueuedSends int
}

func (l *link) info() Info {
	c := &l.channel
	return Info{State: c.State(), Stage: c.Stage(), Peer: c.Peer(), Timings: c.Timings(), Muted: l.muted, QueuedSends: l.frames.Sends()}
}

func (s *Selector) addLink(id, addr string, first channel.State, budget *budget, now time.Time) *link {
	limits := frames.Limits{FrameSize: s.options.MaxFrameSize, Sends: s.options.MaxQueuedSends, Budget: budget.frames}
	l := &link{id: id, setup: new(setup), budget: budget, readyBy: now.Add(s.options.SetupTimeout)}
	l.owner = l
	l.channel = *channel.New(addr, first, now)
	l.frames = frames.New(&l.channel, limits)
	l.record = s.recorder.Open(id, addr, first == channel.Resolving, now)
	s.links[id] = l
	s.schedule(&l.task)
	return l
}

// attach builds the stack on a socket that is connected.
func (s *Selector) attach(l *link, builder channel.Builder, now time.Time) {
	local, remote := l.socket.Addrs()
	l.meter.Conn = l.socket
	l.channel.Attach(builder, &l.meter, transport.Link{
		Local: local, Remote: remote, Wake: s.waker(l), Renewed: l.record.Renewed, Queued: l.setup.clock.Stop,
	}, now)
}

// leave gives up what a link that has ended holds of the selector's limits.
func (s *Selector) leave(l *link) {
	outcome := setups.Abandoned
	if l.channel.Err() != nil {
		outcome = setups.Failed
	}
	s.endSetup(l, outcome, time.Now())
	s.layerMemory.note(l, 0)
	if l.origin == nil {
		s.admission.links--
		s.resumeListeners()
	}
}

func (s *Selector) waker(l *link) func() {
	return func() { s.mailbox.wake(&l.task) }
}

// Info returns a link's state and peer, and whether the id is in use. A link that the last poll lists as
// Disconnected still has its Info, since that poll may have its last frames too.
func (s *Selector) Info(id string) (info Info, inUse bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := s.links[id]
	if l == nil {
		return s.justEnded[id], false
	}
	return l.info(), true
}
