package selector

import (
	"context"
	"fmt"
	"runtime"
	"time"

	"github.com/klink/klink/transport"
)

// These set how many events one wait takes from the poller.
//
// A wait usually takes few events, so that their links are still in the CPU's cache when the caller answers them. That
// gains nothing if the caller spends longAbsence or more between two polls. The next wait then takes many events, to
// catch up with all that arrived meanwhile. Otherwise links would fall behind, and peers that have sent data would be
// dropped as silent.
const (
	usualEvents   = 64
	catchUpEvents = 1024
	longAbsence   = time.Millisecond
)

// Poll does the I/O of every link that can make progress, and returns what happened. The results are valid until the
// next Poll. If many links are busy, one call serves only some of them, and the next calls serve the rest.
//
// Poll returns as soon as one of these is true:
//
//   - There is a result.
//   - timeout has passed. With a timeout of zero or less, Poll does not wait.
//   - A function given to [Selector.Post] has run.
//   - [Selector.Wakeup] was called.
//
// The failure of a link is not an error of Poll: it is listed in [Results.Disconnected]. Poll returns an error only if
// ctx has ended, the selector is closed ([ErrClosed]), or the selector cannot wait for events. An error comes with no
// results. If ctx has ended or the wait has failed, the next Poll returns the results collected so far.
func (s *Selector) Poll(ctx context.Context, timeout time.Duration) (Results, error) {
	if s.poller == nil {
		return Results{}, errNotFromNew()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.isClosed() {
		return s.lastResults()
	}
	// The caller has finished with the last poll's results. Recycle their frames first, so that this poll can use the
	// memory.
	s.returned.reset()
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
	s.canceler.watch(ctx, &s.mailbox)
	s.polls++
	start := s.clock.now()
	s.behind = s.behind || start.Sub(s.returnedAt) >= longAbsence
	defer s.publish(start)
	visited := len(s.queue) > 0 || s.memoryAwaited()
	// Before any wait, do the work that calls such as Send have scheduled since the last poll.
	s.run(start)

	// If results are already available, such as the sends just written, skip the poller's system call. Do not skip it
	// twice in a row, because a caller that sends on every poll would never read. Do not skip it if the mailbox is
	// signaled either: this poll must consume a pending Wakeup, or that would end the next poll too.
	s.skippedWait = !s.skippedWait && !s.gathering.empty() && !s.mailbox.signaled.Load()
	if !s.skippedWait {
		if err := s.waitForResults(ctx, start, max(timeout, 0), visited); err != nil {
			return Results{}, err
		}
	}
	if s.ending != nil {
		return s.lastResults()
	}
	s.returned, s.gathering = s.gathering, s.returned
	for _, ended := range s.returned.Disconnected {
		s.justEnded[ended.ID] = ended.Info
	}
	return s.returned, nil
}

// waitForResults waits for events and visits their links, until Poll has a reason to return.
//
// Time spent on work counts toward the timeout. visited says whether any link has been visited since start. If none
// has, start is still the current time, which saves a reading of the clock before the first wait.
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
		// Run posted functions only if no result is waiting. Otherwise a function could find that a link is gone before
		// the caller has seen it in Disconnected.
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

// yield calls [runtime.Gosched] every 5 ms, and reports whether it did. The runtime preempts a goroutine that has run
// for 10 ms without yielding. Its monitor thread then wakes thousands of times a second, which costs 3% of a busy
// loop's CPU.
func (s *Selector) yield(now time.Time) (yielded bool) {
	const interval = 5 * time.Millisecond
	if now.Sub(s.yieldedAt) < interval {
		return false
	}
	s.yieldedAt = now
	runtime.Gosched()
	return true
}

// run is one pass of the loop, and does not block. The order of its steps matters:
//
//  1. Resume links that wait for memory, so that they get freed memory before other links can take it.
//  2. Visit the scheduled links and listeners.
//  3. Start queued dials and admit waiting connections, in the slots that the visits have freed.
//  4. Resume waiting links again, because the visits may have freed memory.
//  5. In a group, repay memory to the pool and publish the number of links. This comes last, because the loop may then
//     wait for a long time.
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

// watch registers a task's interest with the poller. The loop adds interest nowhere else.
//
// Read interest is removed lazily: it stays until it has caused an event that the task did not want. So a mute followed
// by an unmute usually costs no system call.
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

// unwatch removes fd from the poller. Call it before fd is closed. A child process between fork and exec keeps a closed
// socket alive, and the poller would go on reporting that socket.
func (s *Selector) unwatch(t *task, fd int) {
	if t.watched != 0 {
		_ = s.poller.Change(fd, t.watched, 0) // It fails only for a descriptor that is not watched.
	}
	if fd < len(s.byFD) {
		s.byFD[fd] = nil
	}
	t.watched, t.wanted, t.ready = 0, 0, 0
}
