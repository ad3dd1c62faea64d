package socket

import "golang.org/x/sys/windows"

func setTimers(fd uintptr, t tcpTimers) {
	for name, value := range map[int]int{
		windows.TCP_KEEPIDLE:  t.idleSeconds,
		windows.TCP_KEEPINTVL: t.intervalSeconds,
		windows.TCP_KEEPCNT:   t.probes,
		windows.TCP_MAXRT:     t.sendSeconds,
	} {
		_ = windows.SetsockoptInt(windows.Handle(fd), windows.IPPROTO_TCP, name, value)
	}
	_ = windows.SetsockoptInt(windows.Handle(fd), windows.SOL_SOCKET, windows.SO_KEEPALIVE, 1)
}

// disconnected is needed only where one call takes a socket's error from the others, as on Unix.
func disconnected(uintptr) bool { return false }
