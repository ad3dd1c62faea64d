package ssl

import (
	"context"
	"runtime"
	"sync/atomic"
	"time"
)

// lease is how long a handshake may keep others waiting. It is above any honest step, so it ends only for
// one that blocks where we cannot see, such as in a hardware key.
const lease = 10 * time.Millisecond

// gate caps how many handshakes compute at once, to leave a core to the links that are established.
type gate chan struct{}

func newGate() gate { return make(gate, max(1, runtime.GOMAXPROCS(0)-1)) }

// slot is one handshake's place in a gate. Only its goroutine calls the methods.
type slot struct {
	gate   gate
	ctx    context.Context
	held   atomic.Bool
	expiry *time.Timer
}

// acquire reports false if the link ended first.
func (s *slot) acquire() bool {
	select {
	case s.gate <- struct{}{}:
		s.held.Store(true)
		s.expiry = time.AfterFunc(lease, s.vacate)
		return true
	case <-s.ctx.Done():
		return false
	}
}

func (s *slot) release() {
	if s.expiry != nil {
		s.expiry.Stop()
	}
	s.vacate()
}

func (s *slot) vacate() {
	if s.held.Swap(false) {
		<-s.gate
	}
}

// without gives the slot up during a call that may block.
func (s *slot) without(call func()) {
	s.release()
	call()
	s.acquire()
}
