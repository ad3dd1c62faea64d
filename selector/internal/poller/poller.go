// Package poller waits for sockets to turn readable or writable.
package poller

import (
	"time"

	"github.com/klink/klink/transport"
)

// Poller is level-triggered. One goroutine owns it, and only Wake may be called from others.
type Poller interface {
	// Change moves a descriptor from one interest to another. With no interest it is not watched at all,
	// so its hang-up cannot end a wait.
	Change(fd int, from, to transport.Interest) error
	// Wait blocks for at most timeout, and may return early with nothing. Events beyond enough may be left
	// for later waits, which show them in turn. The events are valid until the next Wait.
	Wait(timeout time.Duration, enough int) ([]Event, error)
	// Wake ends the current Wait, or the next one. It must not be called after Close.
	Wake()
	Close() error
}

// Event is a descriptor that is ready. An error or a hang-up shows as ready in each direction that is watched.
// On Unix it shows in the other direction too.
type Event struct {
	FD    int
	Ready transport.Interest
}

// longestWait keeps a timeout within the int32 of milliseconds that the kernel takes.
const longestWait = 24 * time.Hour

// milliseconds rounds up: a wait that ended just short of its deadline would spin.
func milliseconds(timeout time.Duration) int {
	return int((min(max(timeout, 0), longestWait) + time.Millisecond - 1) / time.Millisecond)
}
