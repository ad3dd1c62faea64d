// Package socket makes the system calls on non-blocking TCP sockets.
package socket

import (
	"errors"
	"net/netip"
	"syscall"

	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
)

// Conn is a non-blocking stream socket.
type Conn interface {
	transport.Socket
	FD() int
	// ConnectError returns how a connect ended, once the socket has turned writable.
	ConnectError() error
	Addrs() (local, remote netip.AddrPort)
	CloseWrite() error
	Close() error
}

// Listener is a non-blocking listening socket.
type Listener interface {
	FD() int
	// Accept returns [transport.ErrWouldBlock] when nobody is waiting.
	Accept(buffers Buffers) (Conn, error)
	Close() error
}

// Buffers are the sizes of a socket's kernel buffers. Zero leaves one to the system.
type Buffers struct {
	Send, Receive int
}

// ExplainConnect gives a failed connect its cause.
func ExplainConnect(err error) *linkerr.Error {
	switch {
	case errors.Is(err, syscall.ECONNREFUSED):
		return linkerr.New(linkerr.Refused, err)
	case errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE):
		return linkerr.New(linkerr.Closed, err)
	case errors.Is(err, syscall.ETIMEDOUT):
		return linkerr.New(linkerr.Timeout, err)
	case errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.ENFILE):
		failure := linkerr.New(linkerr.Unreachable, err)
		failure.Hint = "this process is out of descriptors: close some links, or raise its limit (ulimit -n)"
		return failure
	default:
		return linkerr.From(err, linkerr.Unreachable)
	}
}
