package setups

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// timedContext is a context with a timeout that a [Clock] extends.
type timedContext struct {
	context.Context
	cancel context.CancelCauseFunc
	clock  *Clock
	// base is the deadline without the clock's extension.
	base time.Time

	mu    sync.Mutex
	timer *time.Timer
}

var errTimedOut = fmt.Errorf("the set-up has timed out: %w", context.DeadlineExceeded)

func withTimeout(parent context.Context, timeout time.Duration, clock *Clock) *timedContext {
	now := time.Now()
	c := &timedContext{clock: clock, base: now.Add(timeout - clock.Extension(now))}
	c.Context, c.cancel = context.WithCancelCause(parent)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.timer = time.AfterFunc(timeout, c.expire)
	return c
}

func (c *timedContext) ownDeadline() time.Time { return c.base.Add(c.clock.Extension(time.Now())) }

func (c *timedContext) expire() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if left := time.Until(c.ownDeadline()); left > 0 && c.Err() == nil {
		c.timer.Reset(left)
		return
	}
	c.cancel(errTimedOut)
}

func (c *timedContext) release() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.timer.Stop()
	c.cancel(nil)
}

// Deadline returns the deadline as extended so far.
func (c *timedContext) Deadline() (time.Time, bool) {
	own := c.ownDeadline()
	if inherited, ok := c.Context.Deadline(); ok && inherited.Before(own) {
		return inherited, true
	}
	return own, true
}

// Err returns context.DeadlineExceeded after the timeout, as a context with a fixed deadline does.
func (c *timedContext) Err() error {
	err := c.Context.Err()
	if err != nil && errors.Is(context.Cause(c.Context), errTimedOut) {
		return context.DeadlineExceeded
	}
	return err
}
