package setups

import (
	"sync"
	"time"
)

// recheckInterval is the minimum time between two checks of a set-up's deadline while its clock is stopped.
const recheckInterval = 100 * time.Millisecond

// Clock adds up the time that one set-up waits in klink's own queues. That time does not count against the set-up's
// timeout. The zero Clock is running. Its methods are safe for concurrent use.
type Clock struct {
	mu        sync.Mutex
	stops     int // the number of waits in progress
	stoppedAt time.Time
	waited    time.Duration // the total time of the waits that have ended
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

// Extension returns how much to add to the set-up's deadline to make up for its waits. During a wait it also adds
// recheckInterval, so that the caller's timer does not fire again at once. When the extended deadline comes, call
// Extension again, because the result may have grown.
func (c *Clock) Extension(now time.Time) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stops == 0 {
		return c.waited
	}
	return c.waited + max(now.Sub(c.stoppedAt), 0) + recheckInterval
}
