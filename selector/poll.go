package selector

import (
	"context"
	"fmt"
	"runtime"
	"time"

	"github.com/klink/klink/transport"
)

// A wait takes in few events, so that their links are still in the processor's cache when the caller answers
// them. A caller who stays away between polls gains nothing by that, and must catch up with all that came
// meanwhile: else its links would fall behind, and peers that have spoken would be dropped as silent.
const (
	usualEvents   = 64
	catchUpEvents = 1024
	longAbsence   = time.Millisecond
)

// Poll moves the links that can move, and returns as soon as it has a result, timeout has passed, a posted function
// has run, or [Selector.Wakeup] was called. With a timeout of zero or less it does not wait. Many busy links are
// served over several polls.
//
// The failure of a link is a result, not an error. An error means that ctx has ended or that the selector
// cannot go on, and comes with no results; none is lost.
func (s *Selector) Poll(ctx context.Context, timeout time.Duration) (Results, error) {
	if s.poller == nil {
		return Results{}, errNotFromNew()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.isClosed() {
		return s.lastResults()
	}
	s.handed.reset()
	if len(s.justEnded) > 0 {
		clear(s.justEnded)
	}
	if err := ctx.Err(); err != nil {
		return Results{}, err
	}
	if s.runPosted() {
		if timeout = 0; s.isClosed() {
			return s.lastResults()
		}
	}
	s.canceler.follow(ctx, &s.mailbox)
	s.polls++
	start := s.clock.now()
	s.behind = s.behind || start.Sub(s.returnedAt) >= longAbsence
	defer s.publish(start)
	visited := len(s.queue) > 0 || s.memoryAwaited()
	s.run(start)

	// Results at hand, such as the sends just written, save a system call. Never twice running, or a
	// caller who always sends would never receive; nor when a Wakeup may be waiting to be used up.
	s.skippedWait = !s.skippedWait && !s.gathering.empty() && !s.mailbox.rung.Load()
	if !s.skippedWait {
		if err := s.waitForResults(ctx, start, max(timeout, 0), visited); err != nil {
			return Results{}, err
		}
	}
	if s.ending != nil {
		return s.lastResults()
	}
	s.handed, s.gathering = s.gathering, s.handed
	for _, ended := range s.handed.Disconnected {
		s.justEnded[ended.ID] = ended.Info
	}
	return s.handed, nil
}

// waitForResults reads the clock before its first wait only if links have been visited since start.
func (s *Selector) waitForResults(ctx context.Context, start time.Time, timeout time.Duration, visited bool) error {
	for now := start; ; visited = true {
		var worked, wait time.Duration
		if yielded := s.yield(now); visited || yielded {
			worked = time.Since(now)
		}
		enough := usualEvents
		if s.gathering.empty() {
			wait = max(s.waitTimeout(timeout-now.Sub(start), now), worked) - worked
		}
		if s.behind {
			s.behind, enough = false, catchUpEvents
		}
		events, err := s.poller.Wait(wait, enough)
		if err != nil {
			return fmt.Errorf("klink: poll: %w", err)
		}
		passed := time.Since(now)
		now = now.Add(passed)
		s.counts.loop.WaitTime += passed - worked
		for _, event := range events {
			t := s.byFD[event.FD]
			t.ready |= event.Ready
			s.schedule(t)
		}
		interrupted := s.mailbox.collect(&s.scheduler)
		// Posted functions must not see a link that has ended before the caller has heard of that.
		if s.gathering.empty() && s.runPosted() {
			interrupted, now = true, time.Now()
		}
		if s.gathering.empty() && s.isClosed() || s.ending != nil {
			return nil
		}
		s.scheduleDue(now)
		s.run(now)

		if !s.gathering.empty() || interrupted || now.Sub(start) >= timeout {
			return nil
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
}

// yield passes through Go's scheduler now and then. A goroutine that has not for 10 ms is preempted, and
// the runtime's monitor then wakes thousands of times a second: 3% of a busy loop's CPU.
func (s *Selector) yield(now time.Time) (yielded bool) {
	const interval = 5 * time.Millisecond
	if now.Sub(s.yieldedAt) < interval {
		return false
	}
	s.yieldedAt = now
	runtime.Gosched()
	return true
}

// run visits the links that are due. Memory may have been freed before that, or by it.
func (s *Selector) run(now time.Time) {
	if s.memoryAwaited() {
		s.resumeAll(now)
	}
	s.runQueue(now)
	s.dials.started = 0
	if s.dials.links.HasWaiting() {
		s.startDials(nil, now)
	}
	if s.admission.sources.waiting > 0 {
		s.admit(now)
	}
	if s.memoryAwaited() {
		s.resumeAll(now)
	}
	if s.member != nil {
		s.acceptedBudget.frames.Settle()
		s.dialledBudget.frames.Settle()
		s.publishLoad()
	}
}

// watch is the only place where poller interest is set. Interest in reading is dropped only once it has
// woken the loop for nothing, so that a mute and an unmute usually cost no system call.
func (s *Selector) watch(t *task, fd int, want transport.Interest) error {
	needless := t.ready &^ t.wanted
	t.wanted = want
	want |= t.watched & transport.Read &^ needless
	if want == t.watched {
		return nil
	}
	if err := s.poller.Change(fd, t.watched, want); err != nil {
		return err
	}
	if fd >= len(s.byFD) {
		s.byFD = append(s.byFD, make([]*task, fd+1-len(s.byFD))...)
	}
	s.byFD[fd], t.watched = t, want
	return nil
}

// unwatch must come before the close: a child process between fork and exec keeps a closed socket alive,
// and with it its entry in the poller.
func (s *Selector) unwatch(t *task, fd int) {
	if t.watched != 0 {
		_ = s.poller.Change(fd, t.watched, 0) // It fails only for a descriptor that is not watched.
	}
	if fd < len(s.byFD) {
		s.byFD[fd] = nil
	}
	t.watched, t.wanted, t.ready = 0, 0, 0
}
