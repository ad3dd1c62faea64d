//go:build unix

package socket

import (
	"time"

	"golang.org/x/sys/unix"
)

// SetDeadPeerTimeout has TCP give up on a peer that acknowledges nothing for timeout. The socket must be connected,
// so that the timeout does not bound the connect. A negative timeout changes nothing.
func SetDeadPeerTimeout(c Conn, timeout time.Duration) {
	if own, ok := c.(*conn); ok {
		setDeadPeerTimeout(uintptr(own.fd), timeout)
	}
}

func setTimers(fd uintptr, timers tcpTimers) {
	for name, value := range timerOptions(timers) {
		_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, name, value)
	}
	_ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_KEEPALIVE, 1)
}

// disconnected is false for a socket whose peer has only stopped writing.
func disconnected(fd uintptr) bool {
	_, err := unix.Getpeername(int(fd))
	return err != nil
}
