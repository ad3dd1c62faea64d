// Package conform is the machinery of transporttest and authenticatortest: it runs other people's code under
// a watch, and drives the channels at both ends of a link in memory.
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

// Rule is one promise of a contract, with how to keep it.
type Rule struct{ Name, Advice string }

// Suite is how checks are run.
type Suite struct {
	// Timeout bounds each call and each wait. Zero means the default.
	Timeout time.Duration
	// Blocked is the rule that a call breaks by not returning.
	Blocked Rule
}

// Watch is to a check what testing.T is to a test.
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

// Run returns the first fault that check finds. A call that never returns is left behind with its goroutine.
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
	defer w.catchPanic() // Here, or the channel would turn the panic into an ordinary failure.
	run()
	w.call.Store(outer) // Not deferred, so that a panic finds its call.
}

// Failf records a fault, and ends the goroutine that calls it.
func (w *Watch) Failf(rule Rule, format string, args ...any) {
	w.record(rule, format, args...)
	runtime.Goexit()
}

// Adopt records the result of another Run as this one's.
func (w *Watch) Adopt(fault error) {
	if fault != nil {
		w.fault.CompareAndSwap(nil, &fault)
	}
}

func (w *Watch) record(rule Rule, format string, args ...any) {
	fault := fmt.Errorf("rule %q is broken: %s\n\twhile: %s\n\tto mend: %s",
		rule.Name, fmt.Sprintf(format, args...), *w.scene.Load(), rule.Advice)
	w.fault.CompareAndSwap(nil, &fault)
}

func (w *Watch) err() error {
	if fault := w.fault.Load(); fault != nil {
		return *fault
	}
	return nil
}
