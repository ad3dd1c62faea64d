package selector

import (
	"container/list"
	"sync/atomic"
	"time"

	"github.com/klink/klink/selector/internal/frames"
	"github.com/klink/klink/transport"
)

// budget is a memory budget, with the queues of the links that wait for it. Such a link is called paused.
// [frames.Budget] does the accounting, and defines the three sizes of frame and the overdraft.
type budget struct {
	frames *frames.Budget
	// limits are those of each link under this budget.
	limits frames.Limits
	// Each size of frame has its own queue, so that a larger frame cannot delay a smaller one.
	small, medium, large list.List
	// smallestNext says that the next overdraft for large frames goes to the smallest frame, and not to the oldest.
	smallestNext bool
	// forwarded is the sum of pause.forwarded over the paused links.
	forwarded int
	// awaited is set while any link is paused. A goroutine that releases a frame must then wake the loop.
	awaited atomic.Bool
}

// pause is a link's record while it waits for memory.
type pause struct {
	queue   *list.List
	element *list.Element
	// forwarded is the memory of the received frames that the link has yet to forward, as of its last visit.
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

// enqueue pauses a link that has input, but no room in the budget to read it.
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

// dequeue ends the link's pause, if it has one. It restarts the link's idle time and the stall clock of its send,
// because the wait was not the peer's fault.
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

// stopReading is called when a link is muted or starts to close. It takes the link out of the budget's queue, so that
// the link does not delay those behind it. It also stops timing the peer's frame, unless the link still has to finish
// that frame because it has the overdraft.
func (s *Selector) stopReading(l *link) {
	if l.paused != nil {
		l.budget.dequeue(l, time.Now())
		s.schedule(&l.task) // A paused link has no idle timer. The visit sets one.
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

// forwardsFillBudget reports whether paused links hold so many frames for forwarding that those frames may be the
// reason for the pause.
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

// hasWaiters reports whether a link waits for this budget, or any selector of the group waits for the pool that this
// budget borrows from.
func (b *budget) hasWaiters() bool { return b.awaited.Load() || b.frames.PoolAwaited() }

func (s *Selector) resumeAll(now time.Time) {
	s.resumeWaiting(&s.acceptedBudget, now)
	s.resumeWaiting(&s.dialledBudget, now)
}

// resumeWaiting resumes paused links for as long as the budget has room. It runs before the loop asks the poller for
// events, so that no other link takes the memory first.
func (s *Selector) resumeWaiting(b *budget, now time.Time) {
	// The order matters. Give out the overdrafts before small frames use up the budget, because a full budget gives no
	// overdraft. Read the overdrawn frames afterwards, because they could use up the budget too. This way, every queue
	// makes progress.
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

// resumeGrowing resumes the links in the queue for medium frames or for large frames. It starts with overdrawn, the
// link that has just got the overdraft, unless that is nil.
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

// overdraw gives the overdraft to a link in the queue, and returns that link. It returns nil if no link can have it.
//
// Among large frames it alternates between the oldest and the smallest. Each peer that stalls keeps the overdraft for a
// whole FrameTimeout. In plain order of arrival, a frame of 3 MiB would wait for every stalled frame of 100 MiB ahead
// of it.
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

// resume ends a link's pause and visits it at once. The poller does not watch a paused link for input, so the visit
// treats the socket as readable.
func (s *Selector) resume(l *link, now time.Time) {
	l.budget.dequeue(l, now)
	shown := l.ready
	l.ready |= transport.Read
	l.visit(s, now)
	l.ready = shown
}
