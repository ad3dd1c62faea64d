//go:build unix && !linux && !darwin && !freebsd

package socket

// timerOptions returns no options, so keep-alive uses the system's default timers.
func timerOptions(tcpTimers) map[int]int { return nil }
