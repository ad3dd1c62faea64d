package selector

import (
	"context"
	"errors"
	"time"
)

// ending is what is left for Close to do once the links are closed.
type ending struct {
	last lingeringSockets
	err  error
}

// Close closes every link and listener at once. An error in closing one does not stop it from closing the others.
//
// Any goroutine may call Close, and a Poll that is waiting then returns. If sends were unfinished, one more Poll
// returns them. After that, Poll returns [ErrClosed]. The results of the last poll stay readable.
//
// Payloads that were listed in Sent still reach their peers. If sockets must stay open for that, Close waits up to 1 s
// for their peers to close too. A goroutine then waits for the rest of [Options.CloseTimeout].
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

// closeAndDrain closes a selector that its owner no longer polls. It polls once more to run the posted functions,
// because other goroutines may be waiting for them.
func (s *Selector) closeAndDrain() error {
	err := s.Close()
	_, _ = s.Poll(context.Background(), 0) // The loop has returned, so nobody needs the results.
	return err
}

// isClosed reports whether Close has been called. If another goroutine is in Close and still waits for s.mu, isClosed
// closes the links on its behalf.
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
	s.ending = &ending{last: lingeringSockets{poller: s.poller, giveUpAt: time.Now().Add(s.options.CloseTimeout)}}
	var errs []error
	for _, l := range s.links {
		errs = append(errs, s.closeAtShutdown(l, &s.ending.last))
	}
	for l := range s.closing {
		errs = append(errs, s.closeAtShutdown(l, &s.ending.last))
	}
	for _, ln := range s.listeners {
		errs = append(errs, s.closeListener(ln))
	}
	s.admission.sources.closeWaiting(nil)
	if s.member != nil {
		s.acceptedBudget.frames.Leave()
		s.dialledBudget.frames.Leave()
	}
	s.ending.err = errors.Join(errs...)
	s.returned.abandon()
	s.gathering.abandon()
	s.returned = Results{}
	s.publish(time.Now())
	s.canceler.unwatch()
}

// lastResults runs the functions that were posted before the close. It returns the sends that no poll has returned yet,
// or ErrClosed if there are none.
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
