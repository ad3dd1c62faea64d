package selector

import (
	"cmp"
	"errors"
	"time"

	"github.com/klink/klink/channel"
	"github.com/klink/klink/linkerr"
)

// CloseLink closes a link, or a listener, at once. The id is free again, and no Disconnected follows; the
// next poll hands unfinished sends back as failed. [Selector.CloseAfterFlush] finishes them first.
//
// What was reported as Sent still reaches the peer. Where that needs it, the socket lingers through further polls
// until the peer closes too, for at most [Options.CloseTimeout].
func (s *Selector) CloseLink(id string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if ln := s.listeners[id]; ln != nil {
		return s.closeListener(ln)
	}
	l, err := s.find(id)
	if err != nil {
		return err
	}
	if !l.needsLinger() {
		return s.closeNow(l)
	}
	s.beginClosing(l)
	err = l.closeOurSide(time.Now())
	s.handBackSends(l)
	return err
}

// CloseAfterFlush closes a link once its sends have gone out, which takes further polls and at most
// [Options.CloseTimeout]. The id is free again at once, and nothing more is reported under it except
// those sends, as Sent or as FailedSends. A link that is not ready yet goes on with its set-up first.
func (s *Selector) CloseAfterFlush(id string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	l, err := s.find(id)
	if err != nil {
		return err
	}
	if l.channel.State() != channel.Ready && l.frames.Sends() == 0 && !l.aborted {
		return s.closeNow(l)
	}
	s.beginClosing(l)
	return nil
}

// Fail ends a link for a reason of the caller's, such as a reply that makes no sense or does not come. The next poll
// lists the link in Disconnected with that reason, and Stats counts it. Until then the id stays in use.
//
// A reason that is or wraps a [*linkerr.Error] or a [linkerr.Cause] keeps that cause. Any other has the cause
// aborted, which is retriable. Frames that the link has received do not start the backoff of [Selector.Reconnect] anew.
//
// Frames that were not handed over yet are dropped, and unfinished sends fail. What was reported as Sent still
// reaches the peer, as after [Selector.CloseLink].
func (s *Selector) Fail(id string, reason error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	l, err := s.find(id)
	switch {
	case err != nil:
		return err
	case reason == nil:
		return misuse("the reason is nil")
	case l.aborted:
		return nil
	}
	cause, named := errors.AsType[linkerr.Cause](reason)
	if !named {
		cause = linkerr.Aborted
	}
	l.aborted, l.dropped = true, linkerr.From(reason, cause).At(l.channel.Peer().Addr, l.channel.Stage())
	if l.needsLinger() {
		_ = l.closeOurSide(time.Now()) // The caller has its own reason.
	} else {
		l.channel.Fail(l.dropped, time.Now())
	}
	l.frames.DropStaged()
	s.schedule(&l.task)
	return nil
}

func (s *Selector) beginClosing(l *link) {
	s.unlist(l)
	s.withdraw(l)
	l.closing, s.closing[l] = true, time.Now().Add(s.options.CloseTimeout)
	s.schedule(&l.task)
}

func (s *Selector) closeNow(l *link) error {
	err := errors.Join(l.channel.Close(time.Now()), s.closeSocket(l))
	l.frames.DropUnfinished()
	l.frames.DropStaged()
	s.handBackSends(l)
	s.forget(l, cmp.Or(l.channel.Err(), l.dropped))
	return err
}

func (s *Selector) closeSocket(l *link) error {
	if l.socket == nil {
		return nil
	}
	s.unwatch(&l.task, l.socket.FD())
	err := l.socket.Close()
	l.socket = nil
	return err
}

func (s *Selector) forget(l *link, failure *linkerr.Error) {
	if l.dialing != nil {
		l.dialing.cancel()
		l.origin.endWatch()
	}
	if l.closing {
		delete(s.closing, l)
	} else {
		s.unlist(l)
	}
	l.budget.dequeue(l, time.Time{})
	s.leave(l)
	s.retire(&l.task)
	l.record.Closed(failure, time.Now())
}
