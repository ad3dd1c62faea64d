package selector

import (
	"container/heap"
	"time"

	"github.com/klink/klink/transport"
)

// task is what the loop knows of a link or a listener. Readiness, a timer, a wake and a call by the user
// all come down to one thing: the task is scheduled, and its visit works out what to do.
type task struct {
	owner visited // nil once the task has ended

	due        time.Time // its key in the heap
	postponed  time.Time // what due should be, if that is later
	timerIndex int32     // its index in the heap plus one, or 0

	watched   transport.Interest // as the poller has it
	wanted    transport.Interest // as of the last visit
	ready     transport.Interest // as the poller has shown since
	scheduled bool
	woken     bool // guarded by the mailbox
}

// visited is a link or a listener.
type visited interface {
	visitBy(s *Selector, now time.Time)
}

// timerRunning reports whether the visit that the task last asked for is still to come.
func (t *task) timerRunning(now time.Time) bool { return t.timerIndex != 0 && now.Before(t.due) }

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

// runQueue visits each scheduled task once. One that is scheduled meanwhile waits for the next run.
func (s *Selector) runQueue(now time.Time) {
	running := s.queue
	s.queue = s.spare
	for _, t := range running {
		t.scheduled = false
		if t.owner != nil {
			t.owner.visitBy(s, now)
		}
		t.ready = 0
	}
	s.spare = emptied(running)
}

// scheduleBy has t visited no later than due, unless that is zero. A timer that is put back keeps its
// position until it comes up, so that traffic on a link costs no work on the heap.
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

// scheduleDue goes by the times last asked for, so that idle links expire in least-recently-used order.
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

// earliest treats the zero time as never.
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
