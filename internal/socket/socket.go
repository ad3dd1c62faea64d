// Package socket makes the system calls on non-blocking TCP sockets.
package socket

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"slices"
	"syscall"

	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
)

// Conn is a non-blocking stream socket.
type Conn interface {
	transport.Socket
	FD() int
	// ConnectError returns the result of the connect. Call it once the socket has become writable.
	ConnectError() error
	Addrs() (local, remote netip.AddrPort)
	CloseWrite() error
	Close() error
}

// Bare is the socket under a layer that changes no bytes. Code outside this module cannot name the type, so a user's
// layer cannot offer one by accident.
type Bare transport.Socket

// Listener is a non-blocking listening socket.
type Listener interface {
	FD() int
	// Accept returns [transport.ErrWouldBlock] if no connection is waiting.
	Accept(buffers Buffers) (Conn, error)
	Close() error
}

// Buffers are the sizes of a socket's kernel buffers. Zero keeps the system's default.
type Buffers struct {
	Send, Receive int
}

// Winsock's error numbers differ from the portable constants in package syscall. No Unix system uses these numbers,
// so they can be compared on every system.
const (
	wsaEMFILE       syscall.Errno = 10024
	wsaENETRESET    syscall.Errno = 10052
	wsaECONNABORTED syscall.Errno = 10053
	wsaECONNRESET   syscall.Errno = 10054
	wsaETIMEDOUT    syscall.Errno = 10060
	wsaECONNREFUSED syscall.Errno = 10061
)

// ExplainConnect wraps the error of a failed connect in a [linkerr.Error] with the matching cause.
func ExplainConnect(err error) *linkerr.Error {
	isAny := func(targets ...error) bool {
		return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
	}
	switch {
	case errors.As(err, new(*linkerr.Error)):
		return linkerr.From(err, linkerr.Unreachable)
	case errors.As(err, new(*net.DNSError)):
		return linkerr.New(linkerr.DNS, err).At("", linkerr.StageDNS)
	case isAny(syscall.ECONNREFUSED, wsaECONNREFUSED):
		return linkerr.New(linkerr.Refused, err)
	case isAny(syscall.ECONNRESET, syscall.EPIPE, wsaECONNRESET, wsaECONNABORTED):
		return linkerr.New(linkerr.Closed, err)
	case isAny(syscall.ETIMEDOUT, wsaETIMEDOUT, os.ErrDeadlineExceeded, context.DeadlineExceeded):
		return linkerr.New(linkerr.Timeout, err)
	case isAny(syscall.EMFILE, syscall.ENFILE, wsaEMFILE):
		failure := linkerr.New(linkerr.Unreachable, err)
		failure.Hint = "this process is out of descriptors: close some links, or raise its limit (ulimit -n)"
		return failure
	default:
		return linkerr.New(linkerr.Unreachable, err)
	}
}
