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

// link is a channel, with the selector's state for it.
//
// The order of the fields matters for speed. Those that every frame needs come first, so that they take few cache
// lines. State that a link needs only for a while is behind a pointer.
type link struct {
	task
	id     string
	record *stats.Link
	budget *budget

	setup   *setup       // nil once ready
	dialing *dialing     // nil unless resolving or connecting
	pending *pending     // nil unless accepted and not ready
	paused  *pause       // nil unless the link waits for memory
	stalls  *stallClocks // nil until a frame has had to wait for the peer

	muted, closing bool
	aborted        bool // the caller has called Fail
	// mayHoldInput is false if the layers had no input for us at the last visit, and nothing has changed that since.
	mayHoldInput bool
	// buffersInLayers is set if the link has TLS or SASL. heldByLayers is the link's part of layerMemory.
	buffersInLayers bool
	heldByLayers    int

	// deliveredIn is the number of the last poll that returned frames of this link.
	deliveredIn uint64
	// sent and received count frames.
	sent, received uint64
	// doubledSend is the number, counted from 1, of a send whose payload started with its own length. A later such send
	// replaces it only after this one has been answered. See explainClose.
	doubledSend uint64

	socket  socket.Conn  // nil until a connect starts, and after the close
	meter   socket.Meter // over socket, once that is connected
	frames  frames.Queues
	channel channel.Channel

	origin *origin // nil if accepted
	// dropped, if set, is reported instead of the channel's error. It says that frames were never delivered or never
	// sent, or it is the reason that the caller gave to Fail.
	dropped *linkerr.Error
}

// Info is a link's state at one moment.
type Info struct {
	// State is Closed if the link has ended, even while it still has frames for later polls.
	State channel.State
	// Stage is the step that the link is at, or at which it ended.
	Stage linkerr.Stage
	Peer  transport.Peer
	// Timings has the duration of each stage of the set-up that has finished or failed.
	Timings []channel.Timing
	Muted   bool
	// QueuedSends is how many sends the link holds.
	QueuedSends int
}

func (l *link) info() Info {
	c := &l.channel
	return Info{
		State: c.State(), Stage: c.Stage(), Peer: c.Peer(), Timings: c.Timings(),
		Muted: l.muted, QueuedSends: l.frames.Sends(),
	}
}

func (s *Selector) addLink(id, addr string, first channel.State, budget *budget, now time.Time) *link {
	l := &link{id: id, setup: &setup{readyBy: now.Add(s.options.SetupTimeout)}, budget: budget}
	l.owner = l
	l.channel = *channel.New(addr, first, now)
	l.frames = frames.New(&l.channel, &budget.limits)
	l.record = s.recorder.Open(id, addr, first == channel.Resolving, now)
	s.links[id] = l
	s.schedule(&l.task)
	return l
}

// attach builds the stack on a socket that is connected.
func (s *Selector) attach(l *link, builder channel.Builder, now time.Time) {
	local, remote := l.socket.Addrs()
	l.meter = socket.NewMeter(l.socket)
	l.channel.Attach(builder, &l.meter, transport.Link{
		Local: local, Remote: remote, Wake: s.waker(l), Renewed: l.record.Renewed, Queued: l.setup.clock.Stop,
	}, now)
}

// releaseLimits frees the slots and the layer memory that an ended link counted against the selector's limits.
func (s *Selector) releaseLimits(l *link) {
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

// Info returns a link's state and peer. inUse reports whether a link of this selector has the id.
//
// For a link that the last poll listed in Disconnected, Info returns its last state and false. So the caller can still
// look up who sent that link's last frames.
func (s *Selector) Info(id string) (info Info, inUse bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := s.links[id]
	if l == nil {
		return s.justEnded[id], false
	}
	return l.info(), true
}
