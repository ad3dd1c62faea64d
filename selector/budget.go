package selector

import (
	"container/list"
	"sync/atomic"
	"time"

	"github.com/klink/klink/selector/internal/frames"
	"github.com/klink/klink/transport"
)

// budget is a memory budget with the links that wait for it.
type budget struct {
	frames *frames.Budget
	// limits are those of each link under this budget.
	limits frames.Limits
	// Each size of frame has a queue of its own, so that a larger frame cannot hold up a smaller one.
	small, medium, large list.List
	// smallestNext says that the overdraft for large frames goes to the smallest next, and not to the oldest.
	smallestNext bool
	// forwarded is the sum of the pauses' counts.
	forwarded int
	// awaited tells a goroutine that releases a frame to wake the loop.
	awaited atomic.Bool
}

// pause is a link's record while it waits for memory.
type pause struct {
	queue   *list.List
	element *list.Element
	// forwarded is the size of the received frames among the link's sends, as of its last visit.
	forwarded int
}

func (b *budget) open(limit int, options Options, wake func()) {
	b.frames = frames.NewBudget(limit, func() {
		if b.awaited.Load() || b.frames.InDebt() {
			wake()
		}
	})
	b.limits = frames.Limits{FrameSize: options.MaxFrameSize, Sends: options.MaxQueuedSends, Budget: b.frames}
}

// enqueue pauses a link that has input, and that the budget stops.
func (b *budget) enqueue(l *link, need frames.Need) {
	queue := &b.small
	switch {
	case need == frames.NeedsRoom && l.frames.FrameSize() <= frames.MediumFrame:
		queue = &b.medium
	case need == frames.NeedsRoom:
		queue = &b.large
	}
	l.paused = &pause{queue: queue, element: queue.PushBack(l)}
	b.awaited.Store(true)
}

func (b *budget) waiting() int { return b.small.Len() + b.medium.Len() + b.large.Len() }

// dequeue starts the link's idle time and the clock of its send anew, since the wait was not its peer's fault.
func (b *budget) dequeue(l *link, now time.Time) {
	if l.paused != nil {
		l.paused.queue.Remove(l.paused.element)
		b.forwarded -= l.paused.forwarded
		l.paused = nil
		l.frames.MarkActive(now)
		l.stalls.stopSending()
		b.awaited.Store(b.waiting() > 0)
	}
}

// withdraw is for a link whose frames are no longer wanted: it must hold up no other.
func (s *Selector) withdraw(l *link) {
	if l.paused != nil {
		l.budget.dequeue(l, time.Now())
		s.schedule(&l.task) // It has no timer.
	}
	if !l.frames.Overdrawn() {
		l.stalls.stopReceiving()
	}
}

func (s *Selector) noteForwarded(l *link) {
	forwarded := l.frames.Forwarded()
	l.budget.forwarded += forwarded - l.paused.forwarded
	l.paused.forwarded = forwarded
}

// forwardsFillBudget reports whether the frames that paused links have yet to forward can be why they are paused.
func (s *Selector) forwardsFillBudget() bool {
	return s.acceptedBudget.forwarded+s.dialledBudget.forwarded >= s.acceptedBudget.frames.Reserve()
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

// short reports whether a link waits for this budget, or for the pool that the budget shares with the rest of its group.
func (b *budget) short() bool { return b.awaited.Load() || b.frames.PoolAwaited() }

func (s *Selector) resumeAll(now time.Time) {
	s.resumeWaiting(&s.acceptedBudget, now)
	s.resumeWaiting(&s.dialledBudget, now)
}

// resumeWaiting resumes links for as long as the budget lasts. It runs before the poller is asked, so that
// no other link takes the memory first.
func (s *Selector) resumeWaiting(b *budget, now time.Time) {
	// The overdrafts are given out before small frames spend the budget, and used after. So every queue moves.
	medium, large := b.overdraw(&b.medium), b.overdraw(&b.large)
	for range b.small.Len() {
		l := first(&b.small)
		if l.frames.Need() == frames.NeedsMemory {
			break
		}
		s.resume(l, now)
	}
	s.resumeGrowing(b, &b.medium, medium, now)
	s.resumeGrowing(b, &b.large, large, now)
}

// resumeGrowing resumes the links in a queue of frames that need room to grow. It starts with overdrawn, unless nil.
func (s *Selector) resumeGrowing(b *budget, queue *list.List, overdrawn *link, now time.Time) {
	if overdrawn != nil {
		s.resume(overdrawn, now)
	}
	for range queue.Len() {
		l := first(queue)
		if l.frames.Need() != frames.NeedsNothing {
			if l = b.overdraw(queue); l == nil {
				return
			}
		}
		s.resume(l, now)
	}
}

// overdraw gives the overdraft to a link in the queue and returns it, or returns nil.
//
// Among large frames it alternates between the oldest and the smallest. Each peer that stalls keeps the overdraft for
// a FrameTimeout, so in order of arrival a frame of 3 MiB would wait for every stalled frame of 100 MiB.
func (b *budget) overdraw(queue *list.List) *link {
	chosen := first(queue)
	if chosen == nil || !chosen.frames.MayOverdraw() {
		return nil
	}
	if queue == &b.large {
		for e := queue.Front(); e != nil && b.smallestNext; e = e.Next() {
			if l := e.Value.(*link); l.frames.FrameSize() < chosen.frames.FrameSize() {
				chosen = l
			}
		}
	}
	if !chosen.frames.Overdraw() {
		return nil
	}
	if queue == &b.large {
		b.smallestNext = !b.smallestNext
	}
	return chosen
}

func (s *Selector) resume(l *link, now time.Time) {
	l.budget.dequeue(l, now)
	shown := l.ready
	l.ready |= transport.Read
	s.visit(l, now)
	l.ready = shown
}
