//go:build !linux

package socket

// windowClosed cannot tell on this system.
func windowClosed(uintptr) bool { return false }

// unsent cannot tell on this system.
func unsent(uintptr) int { return 0 }
