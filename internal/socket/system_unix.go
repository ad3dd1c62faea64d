//go:build unix

package socket

import (
	"errors"
	"net/netip"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/klink/klink/transport"
)

// handle is what the system calls take for a socket.
type handle = int

const soError = unix.SO_ERROR

func open(family int, _ netip.Addr) (handle, error) {
	return closeOnExec(func() (int, error) { return unix.Socket(family, unix.SOCK_STREAM, 0) })
}

func accept(listener handle) (fd handle, peer syscall.Sockaddr, err error) {
	fd, err = closeOnExec(func() (fd int, err error) {
		fd, peer, err = syscall.Accept(listener)
		return fd, err
	})
	return fd, peer, err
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

func dup(fd handle) (handle, error) {
	second, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	return second, os.NewSyscallError("fcntl", err)
}

func prepare(fd handle) error                { return unix.SetNonblock(fd, true) }
func read(fd handle, p []byte) (int, error)  { return unix.Read(fd, p) }
func write(fd handle, p []byte) (int, error) { return unix.Write(fd, p) }
func closeSocket(fd handle) error            { return unix.Close(fd) }

func inProgress(connectErr error) bool {
	return errors.Is(connectErr, unix.EINPROGRESS) || errors.Is(connectErr, unix.EINTR)
}

func abortedBeforeAccept(acceptErr error) bool { return errors.Is(acceptErr, unix.ECONNABORTED) }

// ioError treats an interrupted call as one that would block. The poller is level-triggered, so it reports the socket
// again.
func ioError(call string, err error) error {
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR) {
		return transport.ErrWouldBlock
	}
	return os.NewSyscallError(call, err)
}
