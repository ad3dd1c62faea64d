//go:build !linux

package socket

// windowClosed cannot tell on this system.
func windowClosed(uintptr) bool { return false }
