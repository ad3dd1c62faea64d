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
