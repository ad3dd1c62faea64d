package selector

import (
	"context"
	"errors"
	"time"
)

// ending is what is left for Close to do once the links are closed.
type ending struct {
	last lastSockets
	err  error
}

// Close closes every link and listener at once, even if some fail to. Any goroutine may call it, and a Poll that is
// waiting returns. If sends were unfinished, one more Poll hands them back; after that Poll returns [ErrClosed].
// The last poll's results stay readable.
//
// What was reported as Sent still reaches its peer. If sockets must linger for that, Close waits up to a second for
// their peers to close too, and leaves the rest of [Options.CloseTimeout] to a goroutine.
func (s *Selector) Close() (err error) {
	if s.poller == nil {
		return nil
	}
	s.closeOnce.Do(func() {
		s.mailbox.close()
		s.mu.Lock()
		s.shutDown()
		s.mu.Unlock()
		err = errors.Join(s.ending.err, s.ending.last.close(s.closeWait))
	})
	return err
}

// closeAndDrain is for a selector that its owner polls no more. Other goroutines may wait for what they posted.
func (s *Selector) closeAndDrain() error {
	err := s.Close()
	_, _ = s.Poll(context.Background(), 0) // Nobody is left to take the sends back.
	return err
}

// isClosed also closes the links if another goroutine is in Close, and has not got the lock yet.
func (s *Selector) isClosed() bool {
	if s.mailbox.closed.Load() {
		s.shutDown()
	}
	return s.ending != nil
}

func (s *Selector) shutDown() {
	if s.ending != nil {
		return
	}
	s.takePosts()
	s.ending = &ending{last: lastSockets{poller: s.poller, giveUpAt: time.Now().Add(s.options.CloseTimeout)}}
	var errs []error
	for _, l := range s.links {
		errs = append(errs, s.closeForGood(l, &s.ending.last))
	}
	for l := range s.closing {
		errs = append(errs, s.closeForGood(l, &s.ending.last))
	}
	for _, ln := range s.listeners {
		errs = append(errs, s.closeListener(ln))
	}
	s.admission.sources.closeNewcomers(nil)
	if s.member != nil {
		s.acceptedBudget.frames.Leave()
		s.dialledBudget.frames.Leave()
	}
	s.ending.err = errors.Join(errs...)
	s.handed.abandon()
	s.gathering.abandon()
	s.handed = Results{}
	s.publish(time.Now())
	s.canceler.forget()
}

// lastResults runs the functions that were posted before the close, and hands back the sends that it cut short.
func (s *Selector) lastResults() (Results, error) {
	for s.runPosted() {
	}
	last := Results{Sent: s.gathering.Sent, FailedSends: s.gathering.FailedSends}
	s.gathering = Results{}
	if last.empty() {
		return last, ErrClosed
	}
	return last, nil
}
