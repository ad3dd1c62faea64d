package selector

import "time"

// wallClockAge is how long the loop goes without reading the wall clock, which decides when certificates expire.
const wallClockAge = 10 * time.Millisecond

// clock is a cheaper [time.Now] for the loop. time.Now reads two of the system's clocks, and time.Since only one.
type clock struct{ base time.Time }

func (c *clock) now() time.Time {
	if passed := time.Since(c.base); passed < wallClockAge {
		return c.base.Add(passed)
	}
	c.base = time.Now()
	return c.base
}
