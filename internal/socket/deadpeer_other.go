//go:build !unix

package socket

import "time"

// SetDeadPeerTimeout does nothing, since this system has no [Conn].
func SetDeadPeerTimeout(Conn, time.Duration) {}

// disconnected is needed only where one call takes a socket's error from the others, as on Unix.
func disconnected(uintptr) bool { return false }
