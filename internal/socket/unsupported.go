//go:build !unix && !windows

package socket

import (
	"errors"
	"net"
	"net/netip"
	"syscall"
	"time"
)

// Dial is not supported on this system.
func Dial(netip.AddrPort, Buffers) (Conn, bool, error) { return nil, false, errors.ErrUnsupported }

// Adopt is not supported on this system.
func Adopt(syscall.Conn, Buffers) (Conn, error) { return nil, errors.ErrUnsupported }

// AdoptListener is not supported on this system.
func AdoptListener(syscall.Conn) (Listener, error) { return nil, errors.ErrUnsupported }

// Blocking is not supported on this system.
func Blocking(Conn) (net.Conn, error) { return nil, errors.ErrUnsupported }

// SetDeadPeerTimeout does nothing, since this system has no [Conn].
func SetDeadPeerTimeout(Conn, time.Duration) {}

// Meter is never used, since this system has no [Conn].
type Meter struct {
	Conn
	Received, Sent int64
	SmallReads     bool
}

// NewMeter returns a meter that does not count.
func NewMeter(c Conn) Meter { return Meter{Conn: c} }

func setTimers(uintptr, tcpTimers) {}
func disconnected(uintptr) bool    { return false }
