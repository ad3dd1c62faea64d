package selector

import (
	"encoding/binary"
	"errors"

	"github.com/klink/klink/internal/framing"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/selector/internal/frames"
)

// Send queues payload as one frame; the link adds the length. It does no I/O, and a send made before the
// link is ready waits for that.
//
// Unless Send returns an error, the selector borrows payload until exactly one of Sent and FailedSends
// hands it back, in order, also after a close. To send a received payload, use [Selector.Forward].
func (s *Selector) Send(id string, payload []byte) error {
	return s.send(id, frames.Send{Payload: payload})
}

// Forward is [Selector.Send] for a frame that a poll returned, or that is retained. The selector keeps the
// payload for as long as it needs it, without a copy.
func (s *Selector) Forward(id string, received Receive) error {
	return s.send(id, frames.Send{Payload: received.Payload, Frame: received.frame})
}

func (s *Selector) send(id string, send frames.Send) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	l, err := s.find(id)
	if err != nil {
		return err
	}
	if err := l.frames.Send(send); err != nil {
		return err
	}
	if l.doubledSend <= l.received && startsWithOwnLength(send.Payload) {
		l.doubledSend = l.sent + uint64(l.frames.Sends())
	}
	send.Frame.Retain()
	s.schedule(&l.task)
	return nil
}

func startsWithOwnLength(payload []byte) bool {
	rest := len(payload) - framing.HeaderSize
	return rest > 0 && binary.BigEndian.Uint32(payload) == uint32(rest)
}

// explainClose names a common mistake, if a broker has closed the link instead of answering a request with two lengths.
// A server's link is left alone, since a reply's correlation id can equal its length by chance.
func (l *link) explainClose(failure *linkerr.Error) *linkerr.Error {
	unanswered := l.origin != nil && l.received < l.doubledSend && l.doubledSend <= l.sent
	if !unanswered || !errors.Is(failure, linkerr.Closed) && !errors.Is(failure, linkerr.PeerRequiresSASL) {
		return failure
	}
	explained := linkerr.New(linkerr.Closed, errors.New("the peer closed the link after a payload that starts with its own length"))
	explained.Hint = "Send adds the length itself: leave out the first 4 bytes, which kmsg's AppendRequest writes"
	return explained.At(failure.Addr, linkerr.StageData)
}

// Mute stops a link's frames, and with them the news of its peer's close, until [Selector.Unmute]. It is a
// flag, not a count. Sends, the set-up and idle expiry go on, and so does the reading of a frame that has
// overdrawn [Options.MemoryBudget].
func (s *Selector) Mute(id string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	l, err := s.find(id)
	if err == nil {
		l.muted = true
		s.withdraw(l)
	}
	return err
}

// Unmute lets a link's frames through again.
func (s *Selector) Unmute(id string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	l, err := s.find(id)
	if err == nil && l.muted {
		l.muted = false
		s.schedule(&l.task)
	}
	return err
}
