package ssl

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// lease is how long a handshake may keep others waiting. It is above any honest step, so it ends only for
// one that blocks where we cannot see, such as in a hardware key.
const lease = 10 * time.Millisecond

// gate caps how many handshakes compute at once, to leave a core to the links that are established.
//
// The oldest handshake goes first. In order of arrival, each step of a handshake would wait behind all the
// handshakes that began later, and its peer would find it slow.
type gate struct {
	mu      sync.Mutex
	free    int
	waiting []*slot // the oldest handshake first
	begun   uint64  // how many handshakes have asked for a slot
}

func newGate() *gate { return &gate{free: max(1, runtime.GOMAXPROCS(0)-1)} }

// enter takes a free slot and returns nil, or returns a channel that is closed once s has been given one.
func (g *gate) enter(s *slot) <-chan struct{} {
	g.mu.Lock()
	defer g.mu.Unlock()
	if s.number == 0 {
		g.begun++
		s.number = g.begun
	}
	if g.free > 0 {
		g.free--
		return nil
	}
	s.granted = make(chan struct{})
	i, _ := g.find(s)
	g.waiting = slices.Insert(g.waiting, i, s)
	return s.granted
}

func (g *gate) find(s *slot) (index int, found bool) {
	return slices.BinarySearchFunc(g.waiting, s, func(a, b *slot) int { return cmp.Compare(a.number, b.number) })
}

// stopWaiting reports false if s has been given a slot already.
func (g *gate) stopWaiting(s *slot) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	i, found := g.find(s)
	if found {
		g.waiting = slices.Delete(g.waiting, i, i+1)
	}
	return found
}

func (g *gate) leave() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.waiting) == 0 {
		g.free++
		return
	}
	close(g.waiting[0].granted)
	g.waiting[0], g.waiting = nil, g.waiting[1:]
}

// slot is one handshake's right to compute. Only the handshake's goroutine calls the methods.
type slot struct {
	gate *gate
	ctx  context.Context
	// queued is the link's [transport.Link.Queued], or nil.
	queued func() (done func())
	held   atomic.Bool
	expiry *time.Timer

	// The gate's lock guards these.
	number  uint64
	granted chan struct{}
}

// acquire reports false if the link ended first.
func (s *slot) acquire() bool {
	if granted := s.gate.enter(s); granted != nil && !s.await(granted) {
		return false
	}
	s.held.Store(true)
	s.expiry = time.AfterFunc(lease, s.vacate)
	return true
}

func (s *slot) await(granted <-chan struct{}) bool {
	if s.queued != nil {
		defer s.queued()()
	}
	select {
	case <-granted:
		return true
	case <-s.ctx.Done():
		if !s.gate.stopWaiting(s) {
			s.gate.leave()
		}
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
		s.gate.leave()
	}
}

// without gives the slot up during a call that may block.
func (s *slot) without(call func()) {
	s.release()
	call()
	s.acquire()
}
