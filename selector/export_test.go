package selector

import (
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/klink/klink/internal/socket"
	"github.com/klink/klink/internal/socket/setups"
)

// NewOn is New on a poller of the test's choice.
var NewOn = newSelector

// NewGroupOn is NewGroup on pollers of the test's choice.
var NewGroupOn = newGroup

// ListenOn is Listen for a socket of the test's choice.
func (g *Group) ListenOn(id string, ln socket.Listener, options ...LinkOption) error {
	_, settings, err := g.claim(id, options)
	if err == nil {
		err = g.addListener(id, ln, settings)
	}
	return err
}

// SetDial replaces the call that starts a TCP connect.
func (s *Selector) SetDial(dial func(netip.AddrPort, socket.Buffers) (socket.Conn, bool, error)) {
	s.dial = dial
}

// Paused reports whether the link waits for memory.
func (s *Selector) Paused(id string) bool { return s.links[id] != nil && s.links[id].paused != nil }

// SetSetupLimits replaces the limits on set-ups in progress. Call it before the first Connect.
func (s *Selector) SetSetupLimits(limits setups.Limits) {
	s.dials.links = setups.NewQueue[*link](limits, s.options.SetupTimeout)
}

// SetSmallStepsAt sets how much the layers may hold before links move in small steps.
func (s *Selector) SetSmallStepsAt(held int) { s.layerMemory.smallStepsAt = held }

// HeldByLayers returns what the layers of ready links hold.
func (s *Selector) HeldByLayers() int { return s.layerMemory.held }

// Overdrawn reports whether the link has its budget's overdraft.
func (s *Selector) Overdrawn(id string) bool {
	return s.links[id] != nil && s.links[id].frames.Overdrawn()
}

// MemoryUsed returns what frames hold of both budgets.
func (s *Selector) MemoryUsed() int {
	return s.acceptedBudget.frames.Used() + s.dialledBudget.frames.Used()
}

// SetCloseWait sets how long Close waits before it leaves sockets that linger to a goroutine.
func (s *Selector) SetCloseWait(wait time.Duration) { s.closeWait = wait }

// ListenOn is Listen for a socket of the test's choice.
func (s *Selector) ListenOn(id string, ln socket.Listener, options ...LinkOption) error {
	settings, err := s.claim(id, options)
	if err == nil {
		s.addListener(id, ln, settings)
	}
	return err
}

// Backoff is the formula, with the random number of the test's choice.
var Backoff = backoff

// SkipBackoff ends a link's wait to reconnect, and returns what was left of it.
func (s *Selector) SkipBackoff(id string) time.Duration {
	l := s.links[id]
	left := time.Until(l.dialing.startAt)
	l.dialing.startAt = time.Now()
	s.schedule(&l.task)
	return left
}

// AgeReady makes a link look as if it had become ready earlier, by the given time.
func (s *Selector) AgeReady(id string, by time.Duration) {
	from := s.links[id].origin
	from.readyAt = from.readyAt.Add(-by)
}

// Descriptor returns the descriptor of the selector's only link.
func (s *Selector) Descriptor() int { return slices.Collect(maps.Values(s.links))[0].socket.FD() }
