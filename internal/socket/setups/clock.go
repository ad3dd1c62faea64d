package setups

import (
	"sync"
	"time"
)

// recheckInterval is the least time between two looks at the deadline of a set-up whose clock is stopped.
const recheckInterval = 100 * time.Millisecond

// Clock adds up the time that one set-up waits in queues of ours. That time does not count against its timeout.
// The zero Clock is running. Any goroutine may call its methods.
type Clock struct {
	mu        sync.Mutex
	stops     int // the calls of Stop that are not undone yet
	stoppedAt time.Time
	waited    time.Duration // before stoppedAt
}

// Stop marks the start of a wait. Call restart once, at its end.
func (c *Clock) Stop() (restart func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stops++; c.stops == 1 {
		c.stoppedAt = time.Now()
	}
	return c.restart
}

func (c *Clock) restart() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stops--; c.stops == 0 {
		c.waited += time.Since(c.stoppedAt)
	}
}

// Extension returns how much later the set-up's deadline is than it would be without the waits. During a wait it
// adds a margin, so that the extended deadline is not about to pass. Ask again when that deadline comes.
func (c *Clock) Extension(now time.Time) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stops == 0 {
		return c.waited
	}
	return c.waited + max(now.Sub(c.stoppedAt), 0) + recheckInterval
}
