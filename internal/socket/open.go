//go:build unix || windows

package socket

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"strconv"
	"syscall"
)

// Dial starts a connect, and reports whether it finished at once.
func Dial(addr netip.AddrPort, buffers Buffers) (c Conn, connected bool, err error) {
	family, target, err := sockaddr(addr)
	if err != nil {
		return nil, false, err
	}
	fd, err := open(family, addr.Addr())
	if err != nil {
		return nil, false, os.NewSyscallError("socket", err)
	}
	if c, err = configure(fd, addrPort(target), buffers); err != nil {
		return nil, false, err
	}
	err = syscall.Connect(fd, target)
	if err != nil && !inProgress(err) {
		_ = c.Close()
		return nil, false, err
	}
	return c, err == nil, nil
}

// Adopt returns a non-blocking duplicate of source's socket. It does not close source.
func Adopt(source syscall.Conn, buffers Buffers) (Conn, error) {
	fd, err := duplicate(source)
	if err != nil {
		return nil, err
	}
	var remote netip.AddrPort
	if conn, ok := source.(net.Conn); ok {
		addr, _ := conn.RemoteAddr().(*net.TCPAddr)
		known := addr.AddrPort()
		remote = netip.AddrPortFrom(known.Addr().Unmap(), known.Port())
	}
	return configure(fd, remote, buffers)
}

// AdoptListener returns a non-blocking duplicate of source's listening socket. It does not close source.
func AdoptListener(source syscall.Conn) (Listener, error) {
	fd, err := duplicate(source)
	if err != nil {
		return nil, err
	}
	// Only a TCP listener will work. The connections of any other kind refuse TCP's options, so Accept would silently
	// drop them all.
	if own, _ := syscall.Getsockname(fd); !addrPort(own).IsValid() {
		_ = closeSocket(fd)
		return nil, errors.New("the socket is not a TCP listener")
	}
	if err := prepare(fd); err != nil {
		_ = closeSocket(fd)
		return nil, os.NewSyscallError("setsockopt", err)
	}
	return &listener{fd: fd}, nil
}

type listener struct{ fd handle }

func (l *listener) FD() int { return int(l.fd) } //nolint:unconvert // On Windows, a handle is not an int.

func (l *listener) Accept(buffers Buffers) (Conn, error) {
	for {
		fd, peer, err := accept(l.fd)
		if abortedBeforeAccept(err) {
			continue
		}
		if err != nil {
			return nil, ioError("accept", err)
		}
		// Some systems refuse options on a socket that the peer has already reset. The listener still works, so skip
		// that connection.
		if accepted, err := configure(fd, addrPort(peer), buffers); err == nil {
			return accepted, nil
		}
	}
}

func (l *listener) Close() error { return os.NewSyscallError("close", closeSocket(l.fd)) }

func duplicate(source syscall.Conn) (fd handle, err error) {
	raw, err := source.SyscallConn()
	if err != nil {
		return 0, err
	}
	var dupErr error
	err = raw.Control(func(original uintptr) { fd, dupErr = dup(handle(original)) })
	return fd, errors.Join(err, dupErr)
}

// configure makes fd non-blocking and sets its options. If that fails, it closes fd.
func configure(fd handle, remote netip.AddrPort, buffers Buffers) (Conn, error) {
	err := prepare(fd)
	for _, option := range []struct{ level, name, value int }{
		{syscall.IPPROTO_TCP, syscall.TCP_NODELAY, 1},
		{syscall.SOL_SOCKET, syscall.SO_KEEPALIVE, 1},
		{syscall.SOL_SOCKET, syscall.SO_SNDBUF, buffers.Send},
		{syscall.SOL_SOCKET, syscall.SO_RCVBUF, buffers.Receive},
	} {
		if err == nil && option.value > 0 {
			err = syscall.SetsockoptInt(fd, option.level, option.name, option.value)
		}
	}
	if err != nil {
		_ = closeSocket(fd)
		return nil, os.NewSyscallError("setsockopt", err)
	}
	return &conn{descriptor: descriptor{fd}, remote: remote}, nil
}

func sockaddr(addr netip.AddrPort) (family int, target syscall.Sockaddr, err error) {
	ip, port := addr.Addr().Unmap(), int(addr.Port())
	switch {
	case !ip.IsValid():
		return 0, nil, syscall.EINVAL
	case ip.Is4():
		return syscall.AF_INET, &syscall.SockaddrInet4{Addr: ip.As4(), Port: port}, nil
	}
	zone, err := zoneIndex(ip.Zone())
	return syscall.AF_INET6, &syscall.SockaddrInet6{Addr: ip.As16(), Port: port, ZoneId: uint32(zone)}, err
}

func zoneIndex(zone string) (int, error) {
	if index, err := strconv.Atoi(zone); err == nil || zone == "" {
		return index, nil
	}
	device, err := net.InterfaceByName(zone)
	if err != nil {
		return 0, err
	}
	return device.Index, nil
}
