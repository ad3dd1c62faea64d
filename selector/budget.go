package selector

import (
	"container/list"
	"sync/atomic"
	"time"

	"github.com/klink/klink/channel"
	"github.com/klink/klink/transport"
)

// budget is a memory budget with the links that wait for it, first come, first served.
type budget struct {
	frames *channel.Budget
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
	b.frames = channel.NewBudget(limit, func() {
		if b.awaited.Load() {
			wake()
		}
	})
}

// enqueue pauses a link that has input, and that the budget stops.
func (b *budget) enqueue(l *link) {
	queue := &b.forMemory
	if l.channel.Need() == channel.NeedsRoom {
		queue = &b.forRoom
	}
	l.starving = &starvation{queue, queue.PushBack(l)}
	b.awaited.Store(true)
}

func (b *budget) dequeue(l *link) {
	if l.starving != nil {
		l.starving.queue.Remove(l.starving.place)
		l.starving = nil
		b.awaited.Store(b.forMemory.Len()+b.forRoom.Len() > 0)
	}
}

// withdraw is for a link whose frames are no longer wanted: it must hold up no other.
func (b *budget) withdraw(l *link) {
	b.dequeue(l)
	l.channel.Yield()
	l.frameSince = time.Time{}
}

func first(queue *list.List) *link {
	if queue.Len() == 0 {
		return nil
	}
	return queue.Front().Value.(*link)
}

// feed resumes waiting links for as long as the budget lasts. It runs before the poller is asked, so that
// no newcomer takes the memory first.
func (s *Selector) feed(b *budget, now time.Time) {
	if !b.awaited.Load() {
		return
	}
	// The overdraft is given out before small frames spend the budget, and used after: both lanes move.
	if l := first(&b.forRoom); l != nil && (l.channel.Need() == channel.NeedsNothing || l.channel.Overdraw()) {
		b.resume(l, now)
		s.schedule(&l.task)
	}
	for range b.forMemory.Len() {
		l := first(&b.forMemory)
		if l == nil || l.channel.Need() == channel.NeedsMemory {
			return
		}
		b.resume(l, now)
		s.visit(l, now)
	}
}

// resume starts the link's clocks anew, since the wait was not its peer's fault.
func (b *budget) resume(l *link, now time.Time) {
	b.dequeue(l)
	l.resumedAt, l.frameSince = now, time.Time{}
	l.ready |= transport.Read
}

// watchFrame times the frame that a link is in the middle of. It reports whether the peer has had too long,
// at the cost of links that wait for the memory.
func (s *Selector) watchFrame(l *link, now time.Time) (overdue bool) {
	switch {
	case !l.channel.MidFrame() || !l.wantsFrames() || l.closing:
		l.frameSince = time.Time{}
	case l.frameSince.IsZero() || l.deliveredIn == s.polls:
		l.frameSince = now
	case now.Sub(l.frameSince) >= s.options.FrameTimeout:
		l.frameSince = now
		return l.budget.awaited.Load()
	}
	return false
}
