package selector

import (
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
	l, err := s.find(id)
	if err != nil {
		return err
	}
	if err := l.frames.Send(send); err != nil {
		return err
	}
	send.Frame.Retain()
	s.schedule(&l.task)
	return nil
}

// Mute stops a link's frames, and with them the news of its peer's close, until [Selector.Unmute]. It is a
// flag, not a count. Sends, the set-up and idle expiry go on, and so does the reading of a frame that has
// overdrawn [Options.MemoryBudget].
func (s *Selector) Mute(id string) error {
	l, err := s.find(id)
	if err == nil {
		l.muted = true
		s.withdraw(l)
	}
	return err
}

// Unmute lets a link's frames through again.
func (s *Selector) Unmute(id string) error {
	l, err := s.find(id)
	if err == nil && l.muted {
		l.muted = false
		s.schedule(&l.task)
	}
	return err
}
