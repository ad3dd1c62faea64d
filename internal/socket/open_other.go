//go:build !unix

package socket

import (
	"errors"
	"net/netip"
	"syscall"
)

// Dial is not supported on this system.
func Dial(netip.AddrPort, Buffers) (Conn, bool, error) { return nil, false, errors.ErrUnsupported }

// Adopt is not supported on this system.
func Adopt(syscall.Conn, Buffers) (Conn, error) { return nil, errors.ErrUnsupported }

// AdoptListener is not supported on this system.
func AdoptListener(syscall.Conn) (Listener, error) { return nil, errors.ErrUnsupported }
