//go:build unix

package socket

import (
	"errors"
	"io"
	"net/netip"
	"os"

	"golang.org/x/sys/unix"

	"github.com/klink/klink/transport"
)

type conn struct {
	fd int
	// remote, if valid, is the peer as known from the start. The system forgets it at a reset.
	remote netip.AddrPort
}

func (c *conn) FD() int { return c.fd }

func (c *conn) Read(p []byte) (int, error) {
	n, err := unix.Read(c.fd, p)
	switch {
	case err != nil:
		return 0, c.explain(ioError("read", err))
	case n == 0:
		return 0, io.EOF
	}
	return n, nil
}

func (c *conn) Write(p []byte) (int, error) {
	n, err := unix.Write(c.fd, p)
	if err != nil {
		return 0, c.explain(ioError("write", err))
	}
	return n, nil
}

func (c *conn) explain(err error) error {
	if gaveUp(err) {
		return explainDeadPeer(uintptr(c.fd), err)
	}
	return err
}

// ioError takes an interrupted call for one that would block: the poller shows the socket again.
func ioError(call string, err error) error {
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR) {
		return transport.ErrWouldBlock
	}
	return os.NewSyscallError(call, err)
}

func (c *conn) ConnectError() error {
	code, err := unix.GetsockoptInt(c.fd, unix.SOL_SOCKET, unix.SO_ERROR)
	if err != nil {
		return os.NewSyscallError("getsockopt", err)
	}
	if code != 0 {
		return unix.Errno(code)
	}
	// A socket can be given the very port that it dials on loopback, and then connects to itself.
	if local, remote := c.Addrs(); local.IsValid() && local == remote {
		return unix.ECONNREFUSED
	}
	return nil
}

// Addrs leaves out an address that nobody knows.
func (c *conn) Addrs() (local, remote netip.AddrPort) {
	own, _ := unix.Getsockname(c.fd)
	if c.remote.IsValid() {
		return addrPort(own), c.remote
	}
	peer, _ := unix.Getpeername(c.fd)
	return addrPort(own), addrPort(peer)
}

func addrPort(addr unix.Sockaddr) netip.AddrPort {
	switch addr := addr.(type) {
	case *unix.SockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4(addr.Addr), uint16(addr.Port))
	case *unix.SockaddrInet6:
		return netip.AddrPortFrom(netip.AddrFrom16(addr.Addr).Unmap(), uint16(addr.Port))
	}
	return netip.AddrPort{}
}

func (c *conn) CloseWrite() error {
	return os.NewSyscallError("shutdown", unix.Shutdown(c.fd, unix.SHUT_WR))
}

func (c *conn) Close() error { return os.NewSyscallError("close", unix.Close(c.fd)) }

func (c *conn) unsent() int { return unsent(uintptr(c.fd)) }
