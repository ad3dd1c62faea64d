//go:build !unix && !windows

package socket

func setTimers(uintptr, tcpTimers) {}
