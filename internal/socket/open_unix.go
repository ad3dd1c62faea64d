//go:build unix

package socket

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// Dial starts a connect, and reports whether it finished at once.
func Dial(addr netip.AddrPort, buffers Buffers) (c Conn, connected bool, err error) {
	family, target, err := sockaddr(addr)
	if err != nil {
		return nil, false, err
	}
	fd, err := closeOnExec(func() (int, error) { return unix.Socket(family, unix.SOCK_STREAM, 0) })
	if err != nil {
		return nil, false, os.NewSyscallError("socket", err)
	}
	if c, err = configure(fd, addrPort(target), buffers); err != nil {
		return nil, false, err
	}
	err = unix.Connect(fd, target)
	if err != nil && !errors.Is(err, unix.EINPROGRESS) && !errors.Is(err, unix.EINTR) {
		_ = c.Close()
		return nil, false, err
	}
	return c, err == nil, nil
}

// Adopt returns a socket of its own for the connection behind source, which it leaves open.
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

// AdoptListener returns a listener of its own for the one behind source, which it leaves open.
func AdoptListener(source syscall.Conn) (Listener, error) {
	fd, err := duplicate(source)
	if err != nil {
		return nil, err
	}
	// Any other kind would have each of its connections dropped in silence, for refusing TCP's options.
	if own, _ := unix.Getsockname(fd); !addrPort(own).IsValid() {
		_ = unix.Close(fd)
		return nil, errors.New("the socket is not a TCP listener")
	}
	return &listener{fd: fd}, nil
}

type listener struct{ fd int }

func (l *listener) FD() int { return l.fd }

func (l *listener) Accept(buffers Buffers) (Conn, error) {
	for {
		var peer unix.Sockaddr
		fd, err := closeOnExec(func() (fd int, err error) {
			fd, peer, err = unix.Accept(l.fd)
			return fd, err
		})
		if errors.Is(err, unix.ECONNABORTED) {
			continue
		}
		if err != nil {
			return nil, ioError("accept", err)
		}
		// Some systems refuse options on a socket that is already reset; that is no fault of the listener.
		if accepted, err := configure(fd, addrPort(peer), buffers); err == nil {
			return accepted, nil
		}
	}
}

func (l *listener) Close() error { return os.NewSyscallError("close", unix.Close(l.fd)) }

func duplicate(source syscall.Conn) (fd int, err error) {
	raw, err := source.SyscallConn()
	if err != nil {
		return 0, err
	}
	var dupErr error
	err = raw.Control(func(original uintptr) { fd, dupErr = unix.FcntlInt(original, unix.F_DUPFD_CLOEXEC, 0) })
	return fd, errors.Join(err, os.NewSyscallError("fcntl", dupErr))
}

// closeOnExec keeps a child process from inheriting the descriptor that open makes.
func closeOnExec(open func() (int, error)) (int, error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fd, err := open()
	if err == nil {
		unix.CloseOnExec(fd)
	}
	return fd, err
}

// configure closes fd if it fails.
func configure(fd int, remote netip.AddrPort, buffers Buffers) (Conn, error) {
	err := unix.SetNonblock(fd, true)
	for _, option := range []struct{ level, name, value int }{
		{unix.IPPROTO_TCP, unix.TCP_NODELAY, 1},
		{unix.SOL_SOCKET, unix.SO_KEEPALIVE, 1},
		{unix.SOL_SOCKET, unix.SO_SNDBUF, buffers.Send},
		{unix.SOL_SOCKET, unix.SO_RCVBUF, buffers.Receive},
	} {
		if err == nil && option.value > 0 {
			err = unix.SetsockoptInt(fd, option.level, option.name, option.value)
		}
	}
	if err != nil {
		_ = unix.Close(fd)
		return nil, os.NewSyscallError("setsockopt", err)
	}
	return &conn{fd: fd, remote: remote}, nil
}

func sockaddr(addr netip.AddrPort) (family int, target unix.Sockaddr, err error) {
	ip, port := addr.Addr().Unmap(), int(addr.Port())
	switch {
	case !ip.IsValid():
		return 0, nil, unix.EINVAL
	case ip.Is4():
		return unix.AF_INET, &unix.SockaddrInet4{Addr: ip.As4(), Port: port}, nil
	}
	zone, err := zoneIndex(ip.Zone())
	return unix.AF_INET6, &unix.SockaddrInet6{Addr: ip.As16(), Port: port, ZoneId: uint32(zone)}, err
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
