//go:build unix && !linux && !darwin && !freebsd

package socket

// timerOptions leaves keep-alive to the system's timers.
func timerOptions(tcpTimers) map[int]int { return nil }
