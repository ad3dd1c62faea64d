package selector

import (
	"container/heap"
	"time"

	"github.com/klink/klink/transport"
)

// task is the scheduling state of a link or a listener. A poller event, a timer, a wake from another goroutine and a
// call by the user all have the same effect: they schedule the task. Its visit then works out what to do.
type task struct {
	owner taskOwner // nil once the task has ended

	due        time.Time // its key in the heap
	postponed  time.Time // the time last asked for, which may be later than due
	timerIndex int32     // its index in the heap plus one, or 0

	watched   transport.Interest // what is registered with the poller
	wanted    transport.Interest // what the last visit asked for
	ready     transport.Interest // what the poller has reported since the last visit
	scheduled bool
	woken     bool // guarded by the mailbox
}

// taskOwner is the owner of a task: a link, a listener, or a timer of the selector.
type taskOwner interface {
	visit(s *Selector, now time.Time)
}

// timerRunning reports whether the task has a timer that is not due yet.
func (t *task) timerRunning(now time.Time) bool { return t.timerIndex != 0 && now.Before(t.due) }

// watches reports whether the task's interest is already exactly want.
func (t *task) watches(want transport.Interest) bool { return t.wanted == want && t.watched == want }

// scheduler decides which tasks are visited, and when.
type scheduler struct {
	queue, spare []*task
	timers       timerHeap
}

func (s *scheduler) schedule(t *task) {
	if !t.scheduled && t.owner != nil {
		t.scheduled = true
		s.queue = append(s.queue, t)
	}
}

// runQueue visits each scheduled task once. A task that is scheduled again after its visit waits for the next run.
func (s *Selector) runQueue(now time.Time) {
	running := s.queue
	s.queue = s.spare
	for _, t := range running {
		t.scheduled = false
		if t.owner != nil {
			t.owner.visit(s, now)
		}
		t.ready = 0
	}
	s.spare = emptied(running)
}

// scheduleBy arranges a visit to t no later than due. It sets no timer if due is zero.
//
// A timer that is postponed keeps its position in the heap until its old time comes. Every frame postpones its link's
// idle timer, so this keeps heap operations out of the path of a frame.
func (s *scheduler) scheduleBy(t *task, due time.Time) {
	t.postponed = due
	switch {
	case due.IsZero():
	case t.timerIndex == 0:
		t.due = due
		heap.Push(&s.timers, t)
	case due.Before(t.due):
		t.due = due
		heap.Fix(&s.timers, int(t.timerIndex)-1)
	}
}

// scheduleDue schedules the tasks whose timers are due. It first moves a postponed timer to its new time, so that idle
// links expire in least-recently-used order.
func (s *scheduler) scheduleDue(now time.Time) {
	for len(s.timers) > 0 && !s.timers[0].due.After(now) {
		t := s.timers[0]
		if t.postponed.After(t.due) {
			t.due = t.postponed
			heap.Fix(&s.timers, 0)
			continue
		}
		s.schedule(t)
		heap.Pop(&s.timers)
	}
}

// waitTimeout returns how long the loop may wait, up to most.
func (s *scheduler) waitTimeout(most time.Duration, now time.Time) time.Duration {
	switch {
	case len(s.queue) > 0:
		return 0
	case len(s.timers) > 0:
		return min(most, s.timers[0].due.Sub(now))
	default:
		return most
	}
}

// retire ends t's visits.
func (s *scheduler) retire(t *task) {
	t.owner = nil
	if t.timerIndex != 0 {
		heap.Remove(&s.timers, int(t.timerIndex)-1)
	}
}

// earliest returns the earlier of two times. The zero time means never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

type timerHeap []*task

func (h timerHeap) Len() int           { return len(h) }
func (h timerHeap) Less(i, j int) bool { return h[i].due.Before(h[j].due) }

func (h timerHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].timerIndex, h[j].timerIndex = int32(i+1), int32(j+1)
}

func (h *timerHeap) Push(item any) {
	t := item.(*task)
	*h = append(*h, t)
	t.timerIndex = int32(len(*h))
}

func (h *timerHeap) Pop() any {
	last := len(*h) - 1
	t := (*h)[last]
	(*h)[last], t.timerIndex = nil, 0
	*h = (*h)[:last]
	return t
}

// wallClockAge is the longest that the loop goes without reading the wall clock. The wall clock must stay current
// because it decides when certificates expire.
const wallClockAge = 10 * time.Millisecond

// clock is a cheaper [time.Now] for the loop. time.Now reads both the wall clock and the monotonic clock, while
// time.Since reads only the monotonic one.
type clock struct{ base time.Time }

func (c *clock) now() time.Time {
	if passed := time.Since(c.base); passed < wallClockAge {
		return c.base.Add(passed)
	}
	c.base = time.Now()
	return c.base
}
