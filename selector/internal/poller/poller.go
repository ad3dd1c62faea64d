// Package poller waits for sockets to become readable or writable.
package poller

import (
	"time"

	"github.com/klink/klink/transport"
)

// Poller is level-triggered. One goroutine owns it, and only Wake may be called from others.
type Poller interface {
	// Change replaces a descriptor's interest. A descriptor with no interest is not watched at all, so not even a
	// hang-up on it ends a Wait.
	Change(fd int, from, to transport.Interest) error
	// Wait blocks for at most timeout. It may return early with no events. If more than batchSize descriptors are
	// ready, it may leave the others for later calls, which report them round-robin. The events are valid until the
	// next Wait.
	Wait(timeout time.Duration, batchSize int) ([]Event, error)
	// Wake ends the current Wait, or the next one. It must not be called after Close.
	Wake()
	Close() error
}

// Event is a descriptor that is ready. An error or a hang-up is reported as readiness in each direction that is
// watched. On Unix it is reported in both directions.
type Event struct {
	FD    int
	Ready transport.Interest
}

// longestWait keeps a timeout within the int32 of milliseconds that the kernel takes.
const longestWait = 24 * time.Hour

// milliseconds rounds up. If a wait ended just before its deadline, the caller would spin until the deadline.
func milliseconds(timeout time.Duration) int {
	return int((min(max(timeout, 0), longestWait) + time.Millisecond - 1) / time.Millisecond)
}
