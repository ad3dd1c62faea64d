package selector

import (
	"net/netip"

	"github.com/klink/klink/internal/socket"
)

// NewOn is New on a poller of the test's choice.
var NewOn = newSelector

// SetDial replaces the call that starts a TCP connect.
func (s *Selector) SetDial(dial func(netip.AddrPort, socket.Buffers) (socket.Conn, bool, error)) {
	s.dial = dial
}

// Starving reports whether the link waits for its memory budget.
func (s *Selector) Starving(id string) bool { return s.links[id] != nil && s.links[id].starving != nil }

// Overdrawn reports whether the link has its budget's overdraft.
func (s *Selector) Overdrawn(id string) bool {
	return s.links[id] != nil && s.links[id].frames.Overdrawn()
}

// MemoryUsed returns what frames hold of both budgets.
func (s *Selector) MemoryUsed() int {
	return s.acceptedBudget.frames.Used() + s.dialledBudget.frames.Used()
}

// ListenOn is Listen for a socket of the test's choice.
func (s *Selector) ListenOn(id string, ln socket.Listener, options ...LinkOption) error {
	settings, err := s.claim(id, options)
	if err == nil {
		s.addListener(id, ln, settings)
	}
	return err
}
