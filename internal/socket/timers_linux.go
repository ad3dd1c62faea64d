package socket

import "golang.org/x/sys/unix"

func timerOptions(t tcpTimers) map[int]int {
	return map[int]int{
		unix.TCP_KEEPIDLE:     t.idleSeconds,
		unix.TCP_KEEPINTVL:    t.intervalSeconds,
		unix.TCP_KEEPCNT:      t.probes,
		unix.TCP_USER_TIMEOUT: t.sendSeconds * 1000,
	}
}
