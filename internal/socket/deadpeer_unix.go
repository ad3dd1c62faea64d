//go:build unix

package socket

import "golang.org/x/sys/unix"

func setTimers(fd uintptr, timers tcpTimers) {
	for name, value := range timerOptions(timers) {
		_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, name, value)
	}
	_ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_KEEPALIVE, 1)
}

// disconnected reports whether the connection has ended. It is false if the peer has only stopped writing.
func disconnected(fd uintptr) bool {
	_, err := unix.Getpeername(int(fd))
	return err != nil
}
