// Package conform has the code that transporttest and authenticatortest share. It runs the code under test, and detects
// its panics and hangs. It also drives the channels at both ends of an in-memory link.
package conform

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"time"
)

// defaultTimeout is far above what any wait needs on a loaded machine. Only a failing suite waits that long.
const defaultTimeout = 10 * time.Second

// Rule is one requirement of a contract, with advice on how to meet it.
type Rule struct{ Name, Advice string }

// Suite has the settings for running checks.
type Suite struct {
	// Timeout bounds each call and each wait. Zero means the default.
	Timeout time.Duration
	// Blocked is the rule that a call breaks by not returning.
	Blocked Rule
}

// Watch tracks the calls of a running check, and records its first fault. It is a check's equivalent of testing.T.
type Watch struct {
	Suite
	scene atomic.Pointer[string]
	call  atomic.Pointer[call]
	fault atomic.Pointer[error]
}

// call is a method of the code under test that has not returned yet.
type call struct {
	owner, method string
	outer         *call
}

func (c *call) String() string {
	if c == nil {
		return "the check"
	}
	return c.method + " of " + c.owner
}

func (c *call) outermost() *call {
	for c != nil && c.outer != nil {
		c = c.outer
	}
	return c
}

// Run returns the first fault that check finds. If a call never returns, Run abandons its goroutine.
func (s Suite) Run(check func(*Watch)) error {
	s.Timeout = cmp.Or(max(s.Timeout, 0), defaultTimeout)
	w, done := &Watch{Suite: s}, make(chan struct{})
	w.Scene("setting up")
	go func() {
		defer close(done)
		defer w.catchPanic()
		check(w)
	}()
	ticker := time.NewTicker(s.Timeout)
	defer ticker.Stop()
	for seen := (*call)(nil); ; {
		select {
		case <-done:
			return w.err()
		case <-ticker.C:
		}
		current := w.call.Load()
		if current != nil && current.outermost() == seen {
			w.record(s.Blocked, "%v has not returned in %v", current, s.Timeout)
			return w.err()
		}
		seen = current.outermost()
	}
}

func (w *Watch) catchPanic() {
	if value := recover(); value != nil {
		w.Failf(noPanic, "%v panicked: %v\n%s", w.call.Load(), value, debug.Stack())
	}
}

// Scene says what the check is doing, in words that follow "while".
func (w *Watch) Scene(format string, args ...any) { w.scene.Store(new(fmt.Sprintf(format, args...))) }

// Call runs a method of the code under test.
func (w *Watch) Call(owner, method string, run func()) {
	outer := w.call.Load()
	w.call.Store(&call{owner, method, outer})
	defer w.catchPanic() // Recover here, or the channel would turn the panic into an ordinary failure.
	run()
	w.call.Store(outer) // This is not deferred, so that catchPanic can name the call that panicked.
}

// Failf records a fault, and ends the goroutine that calls it.
func (w *Watch) Failf(rule Rule, format string, args ...any) {
	w.record(rule, format, args...)
	runtime.Goexit()
}

// Adopt records the result of another Run as a fault of this Watch, unless the result is nil.
func (w *Watch) Adopt(fault error) {
	if fault != nil {
		w.fault.CompareAndSwap(nil, &fault)
	}
}

func (w *Watch) record(rule Rule, format string, args ...any) {
	fault := fmt.Errorf("rule %q is broken: %s\n\twhile: %s\n\tto fix: %s",
		rule.Name, fmt.Sprintf(format, args...), *w.scene.Load(), rule.Advice)
	w.fault.CompareAndSwap(nil, &fault)
}

func (w *Watch) err() error {
	if fault := w.fault.Load(); fault != nil {
		return *fault
	}
	return nil
}
