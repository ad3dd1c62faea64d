package socket

import "golang.org/x/sys/unix"

// tcpMaxUnackTime is TCP_MAXUNACKTIME of <netinet/tcp.h>, which x/sys lacks.
const tcpMaxUnackTime = 68

func timerOptions(t tcpTimers) map[int]int {
	return map[int]int{
		unix.TCP_KEEPIDLE:  t.idleSeconds,
		unix.TCP_KEEPINTVL: t.intervalSeconds,
		unix.TCP_KEEPCNT:   t.probes,
		tcpMaxUnackTime:    t.sendSeconds,
	}
}
