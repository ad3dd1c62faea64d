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

// maxSlotTime is how long a handshake may hold a CPU slot. It is longer than any step needs for computing. A handshake
// therefore loses its slot only if it blocks in a call that we cannot wrap, such as signing with a hardware key.
const maxSlotTime = 10 * time.Millisecond

// limiter limits how many handshakes compute at once, so that one core stays free for established links.
//
// A free slot goes to the oldest waiting handshake. With a first-in, first-out queue, every step of a handshake would
// wait behind all the handshakes that began later, and the peer would see a slow handshake.
type limiter struct {
	mu      sync.Mutex
	free    int
	waiting []*slot // the oldest handshake first
	begun   uint64  // how many handshakes have asked for a slot
}

func newLimiter() *limiter { return &limiter{free: max(1, runtime.GOMAXPROCS(0)-1)} }

// enter takes a free slot and returns nil. If none is free, it queues s, and returns a channel that is closed when s
// gets a slot.
func (l *limiter) enter(s *slot) <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	if s.number == 0 {
		l.begun++
		s.number = l.begun
	}
	if l.free > 0 {
		l.free--
		return nil
	}
	s.granted = make(chan struct{})
	i, _ := l.find(s)
	l.waiting = slices.Insert(l.waiting, i, s)
	return s.granted
}

func (l *limiter) find(s *slot) (index int, found bool) {
	return slices.BinarySearchFunc(l.waiting, s, func(a, b *slot) int { return cmp.Compare(a.number, b.number) })
}

// stopWaiting removes s from the queue. It reports false if s has already been given a slot.
func (l *limiter) stopWaiting(s *slot) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	i, found := l.find(s)
	if found {
		l.waiting = slices.Delete(l.waiting, i, i+1)
	}
	return found
}

// leave passes a slot to the oldest waiting handshake, or frees it if none is waiting.
func (l *limiter) leave() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.waiting) == 0 {
		l.free++
		return
	}
	close(l.waiting[0].granted)
	l.waiting[0], l.waiting = nil, l.waiting[1:]
}

// slot is one handshake's claim on the limiter. Only the handshake's goroutine calls its methods, except that the
// expiry timer calls vacate.
type slot struct {
	limiter *limiter
	ctx     context.Context
	// queued is the link's [transport.Link.Queued], or nil.
	queued func() (done func())
	held   atomic.Bool
	expiry *time.Timer

	// The limiter's lock guards these fields. number is the handshake's position in the order of first requests.
	number  uint64
	granted chan struct{}
}

// acquire waits for a slot. It reports false if the link ended first.
func (s *slot) acquire() bool {
	if granted := s.limiter.enter(s); granted != nil && !s.await(granted) {
		return false
	}
	s.held.Store(true)
	s.expiry = time.AfterFunc(maxSlotTime, s.vacate)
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
		if !s.limiter.stopWaiting(s) {
			s.limiter.leave()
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
		s.limiter.leave()
	}
}

// releaseDuring releases the slot, runs a call that may block, and then acquires the slot again.
func (s *slot) releaseDuring(call func()) {
	s.release()
	call()
	s.acquire()
}
