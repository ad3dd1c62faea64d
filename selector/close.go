package selector

import (
	"cmp"
	"errors"
	"time"

	"github.com/klink/klink/channel"
	"github.com/klink/klink/linkerr"
)

// CloseLink closes a link or a listener at once. The id can be used again, and the link is not listed in Disconnected.
// The next poll returns unfinished sends in FailedSends. To finish them first, use [Selector.CloseAfterFlush].
//
// Payloads that were listed in Sent still reach the peer. If the peer may not have read them yet, the socket lingers:
// it stays open during later polls until the peer closes too, for at most [Options.CloseTimeout].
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

// CloseAfterFlush closes a link after its queued sends have been written. That takes further polls, and at most
// [Options.CloseTimeout]. A link that has sends and is not ready yet finishes its set-up first.
//
// The id can be used again at once. Later polls report nothing about the link except its sends, in Sent or in
// FailedSends.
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

// Fail ends a link for a reason that the caller has found, such as a reply that is malformed or never comes. The next
// poll lists the link in Disconnected with that reason, and Stats counts it as a failure. Until then the id stays in
// use.
//
// If reason is or wraps a [*linkerr.Error] or a [linkerr.Cause], the failure keeps that cause. Otherwise its cause is
// [linkerr.Aborted], which is retriable. The frames that the link has received do not reset the backoff of
// [Selector.Reconnect].
//
// Received frames that no poll has returned yet are dropped, and unfinished sends fail. Payloads that were listed in
// Sent still reach the peer, as after [Selector.CloseLink].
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

// beginClosing frees the link's id, and gives the link CloseTimeout to flush its sends and to linger.
func (s *Selector) beginClosing(l *link) {
	s.unlist(l)
	s.stopReading(l)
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

// forget removes every trace of a link that has ended from the selector, and records its end.
func (s *Selector) forget(l *link, failure *linkerr.Error) {
	if l.dialing != nil {
		l.dialing.cancel()
	}
	if l.closing {
		delete(s.closing, l)
	} else {
		s.unlist(l)
	}
	l.budget.dequeue(l, time.Time{})
	s.releaseLimits(l)
	s.retire(&l.task)
	l.record.Closed(failure, time.Now())
}
