package selector

import (
	"time"

	"github.com/klink/klink/internal/socket/setups"
)

// dialsPerRun keeps many new links from stalling the established ones. The system calls of one connect take about 0.1
// ms.
const dialsPerRun = 16

// setup is a link's record until it is ready.
type setup struct {
	// readyBy is the deadline of the set-up, before extension is added.
	readyBy time.Time
	// connectedIn is the number of the poll that listed the link in Connected.
	connectedIn uint64
	clock       setups.Clock
	// extension makes up for the time that the link has waited in queues. It is the last result of clock.Extension.
	extension time.Duration
	// entry is nil until a dialled link has its addresses. The link may dial once started is set.
	entry   *setups.Entry[*link]
	started bool
}

// dialQueue holds the links that wait to dial. Its task is a timer, which only ends the poller's wait.
type dialQueue struct {
	task
	links   *setups.Queue[*link]
	started int // in this run
}

func (*dialQueue) visit(*Selector, time.Time) {}

// mayDial reports whether the link may dial. The first call puts it in the queue.
func (s *Selector) mayDial(l *link, now time.Time) bool {
	if l.setup.entry == nil {
		l.setup.entry = s.dials.links.Add(l, l.origin.addr, &l.setup.clock, now)
		s.startDials(l, now)
	}
	return l.setup.started
}

// startDials starts as many links as the limits allow. It schedules each, except the one that is being visited.
func (s *Selector) startDials(visiting *link, now time.Time) {
	for ; s.dials.started < dialsPerRun; s.dials.started++ {
		next := s.dials.links.Next(now)
		if next == nil {
			s.scheduleBy(&s.dials.task, s.dials.links.RetryAt())
			return
		}
		l := next.Link
		l.setup.started, l.setup.extension = true, l.setup.clock.Extension(now)
		if l != visiting {
			s.schedule(&l.task)
		}
	}
}

// endSetup frees the link's set-up slot and its pending slot. It is called when a link becomes ready, and when it ends.
func (s *Selector) endSetup(l *link, outcome setups.Outcome, now time.Time) {
	if l.setup != nil && l.setup.entry != nil {
		for _, behind := range s.dials.links.Remove(l.setup.entry, outcome, now) {
			behind.channel.Fail(setups.Unanswered(), now)
			s.schedule(&behind.task)
		}
		l.setup.entry = nil // A layer may keep a pointer to the clock, which keeps all of l.setup in memory.
	}
	l.setup = nil
	s.endPending(l, outcome == setups.Ready, now)
}
