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

// disconnected always returns false. [tcpConn] needs it only on Unix, where just one call gets a socket's error.
func disconnected(uintptr) bool { return false }
