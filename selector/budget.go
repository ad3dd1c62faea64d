package selector

import (
	"container/list"
	"sync/atomic"
	"time"

	"github.com/klink/klink/selector/internal/frames"
	"github.com/klink/klink/transport"
)

// budget is a memory budget with the links that wait for it, first come, first served.
type budget struct {
	frames *frames.Budget
	// Small frames wait in a queue of their own, so that a large one cannot hold them up.
	forMemory, forRoom list.List
	// awaited tells a goroutine that releases a frame to wake the loop.
	awaited atomic.Bool
}

// starvation is a link's place in a queue.
type starvation struct {
	queue *list.List
	place *list.Element
}

func (b *budget) open(limit int, wake func()) {
	b.frames = frames.NewBudget(limit, func() {
		if b.awaited.Load() {
			wake()
		}
	})
}

// enqueue pauses a link that has input, and that the budget stops.
func (b *budget) enqueue(l *link, need frames.Need) {
	queue := &b.forMemory
	if need == frames.NeedsRoom {
		queue = &b.forRoom
	}
	l.starving = &starvation{queue, queue.PushBack(l)}
	b.awaited.Store(true)
}

func (b *budget) waiting() int { return b.forMemory.Len() + b.forRoom.Len() }

// dequeue starts the link's idle time anew, since the wait was not its peer's fault.
func (b *budget) dequeue(l *link, now time.Time) {
	if l.starving != nil {
		l.starving.queue.Remove(l.starving.place)
		l.starving, l.resumedAt = nil, now
		b.awaited.Store(b.waiting() > 0)
	}
}

// withdraw is for a link whose frames are no longer wanted: it must hold up no other.
func (s *Selector) withdraw(l *link) {
	if l.starving != nil {
		l.budget.dequeue(l, time.Now())
		s.schedule(&l.task) // It has no timer.
	}
	if !l.frames.Overdrawn() {
		l.receivingSince = time.Time{}
	}
}

func first(queue *list.List) *link {
	if queue.Len() == 0 {
		return nil
	}
	return queue.Front().Value.(*link)
}

func (s *Selector) memoryAwaited() bool {
	return s.acceptedBudget.awaited.Load() || s.dialledBudget.awaited.Load()
}

func (s *Selector) feedAll(now time.Time) {
	s.feed(&s.acceptedBudget, now)
	s.feed(&s.dialledBudget, now)
}

// feed resumes waiting links for as long as the budget lasts. It runs before the poller is asked, so that
// no newcomer takes the memory first.
func (s *Selector) feed(b *budget, now time.Time) {
	// The overdraft is given out before small frames spend the budget, and used after: both queues move.
	large := first(&b.forRoom)
	overdrawn := large != nil && large.frames.Overdraw()
	for range b.forMemory.Len() {
		l := first(&b.forMemory)
		if l.frames.Need() == frames.NeedsMemory {
			break
		}
		s.resume(l, now)
	}
	if overdrawn {
		s.resume(large, now)
	}
	for range b.forRoom.Len() {
		l := first(&b.forRoom)
		if l.frames.Need() != frames.NeedsNothing && !l.frames.Overdraw() {
			break
		}
		s.resume(l, now)
	}
}

func (s *Selector) resume(l *link, now time.Time) {
	l.budget.dequeue(l, now)
	shown := l.ready
	l.ready |= transport.Read
	s.visit(l, now)
	l.ready = shown
}
