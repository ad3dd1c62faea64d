package selector

import (
	"encoding/binary"
	"errors"

	"github.com/klink/klink/internal/framing"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/selector/internal/frames"
)

// Send queues payload as one frame. The selector adds the 4-byte length, so payload must not include it. Send does no
// I/O: a later Poll writes the frame, once the link is ready. If the link's queue is full, Send returns [ErrBusy].
//
// Send does not copy payload. If Send returns nil, do not change payload until a poll returns it in Sent or in
// FailedSends. Each payload is returned exactly once and in order, even after a close.
//
// To send a received payload, use [Selector.Forward].
func (s *Selector) Send(id string, payload []byte) error {
	return s.send(id, frames.Send{Payload: payload})
}

// Forward is like [Selector.Send], for a received frame. The frame must come from the last poll, or be retained. The
// selector retains the payload for as long as it needs it, and does not copy it.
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

// explainClose adds a hint for a common mistake: a payload that already starts with its length. A broker closes the
// link instead of answering such a request. An accepted link gets no hint, because a reply starts with its correlation
// id, which can equal its length by chance.
func (l *link) explainClose(failure *linkerr.Error) *linkerr.Error {
	unanswered := l.origin != nil && l.received < l.doubledSend && l.doubledSend <= l.sent
	if !unanswered || !errors.Is(failure, linkerr.Closed) && !errors.Is(failure, linkerr.PeerRequiresSASL) {
		return failure
	}
	explained := linkerr.New(linkerr.Closed,
		errors.New("the peer closed the link after a payload that starts with its own length"))
	explained.Hint = "Send adds the length itself: leave out the first 4 bytes, which kmsg's AppendRequest writes"
	return explained.At(failure.Addr, linkerr.StageData)
}

// Mute stops polls from returning the link's frames, until [Selector.Unmute]. A close by the peer is not reported until
// then either. Calls do not nest: one Unmute undoes any number of calls to Mute.
//
// A muted link still sends, continues its set-up, and ends after [Options.IdleTimeout]. It stops reading, except to
// finish a frame that was allowed to exceed [Options.MemoryBudget].
func (s *Selector) Mute(id string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	l, err := s.find(id)
	if err == nil {
		l.muted = true
		s.stopReading(l)
	}
	return err
}

// Unmute lets polls return the link's frames again.
func (s *Selector) Unmute(id string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	l, err := s.find(id)
	if err == nil && l.muted {
		l.muted, l.mayHoldInput = false, true
		s.schedule(&l.task)
	}
	return err
}
