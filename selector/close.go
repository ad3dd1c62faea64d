package selector

import (
	"errors"
	"time"

	"github.com/klink/klink/channel"
	"github.com/klink/klink/internal/buffer"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
)

// CloseLink closes a link, or a listener, at once. The id is free again, and no Disconnected follows; the
// next poll hands unfinished sends back as failed.
//
// If input is unread, the system resets the connection and may drop what was sent last. Where that
// matters, use [Selector.CloseAfterFlush].
func (s *Selector) CloseLink(id string) error {
	if ln := s.listeners[id]; ln != nil {
		return s.closeListener(ln)
	}
	l, err := s.find(id)
	if err != nil {
		return err
	}
	return s.closeNow(l)
}

// CloseAfterFlush closes a link once its sends have gone out, which takes further polls and at most
// [Options.CloseTimeout]. The id is free again at once, and nothing more is reported under it except
// those sends, as Sent or as FailedSends. A link that is not ready yet goes on with its set-up first.
func (s *Selector) CloseAfterFlush(id string) error {
	l, err := s.find(id)
	if err != nil {
		return err
	}
	if l.channel.State() != channel.Ready && l.frames.Sends() == 0 {
		return s.closeNow(l)
	}
	s.unlist(l)
	s.closing[l] = struct{}{}
	s.withdraw(l)
	l.closing, l.closeBy = true, time.Now().Add(s.options.CloseTimeout)
	s.schedule(&l.task)
	return nil
}

// linger ends a flushed link gently: it says goodbye, and discards input until the peer closes too.
// Closing a socket with unread input would reset it, and lose what the kernel has yet to send.
func (s *Selector) linger(l *link, now time.Time) {
	l.frames.DropUnfinished()
	healthy := l.channel.Err() == nil && l.socket != nil && now.Before(l.closeBy)
	if healthy && l.channel.State() != channel.Closed {
		healthy = errors.Join(l.channel.Close(now), l.socket.CloseWrite()) == nil
	}
	if !healthy || !discardInput(l) || s.watch(&l.task, l.socket.FD(), transport.Read) != nil {
		_ = s.closeNow(l) // Nobody is left to tell.
		return
	}
	s.scheduleBy(&l.task, l.closeBy)
}

func discardInput(l *link) (open bool) {
	scratch := buffer.Get(buffer.ScratchSize)
	defer scratch.Release()
	_, err := l.socket.Read(scratch.B[:buffer.ScratchSize])
	return err == nil || errors.Is(err, transport.ErrWouldBlock)
}

func (s *Selector) closeNow(l *link) error {
	err := errors.Join(l.channel.Close(time.Now()), s.closeSocket(l))
	l.frames.DropUnfinished()
	l.frames.DropStaged()
	s.handBackSends(l)
	s.forget(l, l.channel.Err())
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
		l.dialing.lookup.Cancel()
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
