//go:build !linux

package socket

// windowClosed returns false, because klink reads the peer's window only on Linux.
func windowClosed(uintptr) bool { return false }

// unsent returns 0, because klink reads the count of unsent bytes only on Linux.
func unsent(uintptr) int { return 0 }
