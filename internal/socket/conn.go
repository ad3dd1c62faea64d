//go:build unix || windows

package socket

import (
	"io"
	"net/netip"
	"os"
	"syscall"
	"time"
)

// descriptor reads and writes a socket of the system. Unlike a conn, it is small enough for a [Meter] to copy.
type descriptor struct{ fd handle }

type conn struct {
	descriptor
	// remote, if valid, is the peer's address. It is saved because the system forgets it when the peer resets.
	remote netip.AddrPort
}

func (c *conn) FD() int { return int(c.fd) } //nolint:unconvert // On Windows, a handle is not an int.

func (d descriptor) Read(p []byte) (int, error) {
	n, err := read(d.fd, p)
	switch {
	case err != nil:
		return 0, d.explain(ioError("read", err))
	case n == 0:
		return 0, io.EOF
	}
	return n, nil
}

func (d descriptor) Write(p []byte) (int, error) {
	n, err := write(d.fd, p)
	if err != nil {
		return 0, d.explain(ioError("write", err))
	}
	return n, nil
}

func (d descriptor) explain(err error) error {
	if gaveUp(err) {
		return explainDeadPeer(uintptr(d.fd), err)
	}
	return err
}

func (c *conn) ConnectError() error {
	code, err := syscall.GetsockoptInt(c.fd, syscall.SOL_SOCKET, soError)
	if err != nil {
		return os.NewSyscallError("getsockopt", err)
	}
	if code != 0 {
		return syscall.Errno(code)
	}
	// On loopback, the system can choose the dialled port as the local port. The socket then connects to itself,
	// although nothing listens there.
	if local, remote := c.Addrs(); local.IsValid() && local == remote {
		return syscall.ECONNREFUSED
	}
	return nil
}

// Addrs returns the zero value for an address that is not known.
func (c *conn) Addrs() (local, remote netip.AddrPort) {
	own, _ := syscall.Getsockname(c.fd)
	if c.remote.IsValid() {
		return addrPort(own), c.remote
	}
	peer, _ := syscall.Getpeername(c.fd)
	return addrPort(own), addrPort(peer)
}

func addrPort(addr syscall.Sockaddr) netip.AddrPort {
	switch addr := addr.(type) {
	case *syscall.SockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4(addr.Addr), uint16(addr.Port))
	case *syscall.SockaddrInet6:
		return netip.AddrPortFrom(netip.AddrFrom16(addr.Addr).Unmap(), uint16(addr.Port))
	}
	return netip.AddrPort{}
}

func (c *conn) CloseWrite() error {
	return os.NewSyscallError("shutdown", syscall.Shutdown(c.fd, syscall.SHUT_WR))
}

func (c *conn) Close() error { return os.NewSyscallError("close", closeSocket(c.fd)) }

func (c *conn) unsent() int { return unsent(uintptr(c.fd)) }

// SetDeadPeerTimeout makes TCP give up on a peer that acknowledges nothing for timeout. Call it only after the socket
// has connected, or the timeout would also limit the connect. A negative timeout changes nothing.
func SetDeadPeerTimeout(c Conn, timeout time.Duration) {
	if own, ok := c.(*conn); ok {
		setDeadPeerTimeout(uintptr(own.fd), timeout)
	}
}
