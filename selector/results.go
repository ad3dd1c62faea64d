package selector

import (
	"github.com/klink/klink/internal/buffer"
	"github.com/klink/klink/linkerr"
)

// Results is what one poll found. Walk the lists in the order of the fields, and each link's story is in
// order. They and their payloads are valid until the next Poll.
type Results struct {
	// Connected has the links whose TCP connection is up, and those that a listener has accepted.
	Connected []Event
	// Ready has the links whose handshake and login are done, each once. With TLS 1.3 and no SASL, the
	// refusal of a client certificate can still follow.
	Ready []Event
	// Sent hands back payloads that have reached the kernel.
	Sent []Send
	// Receives has whole frames.
	Receives []Receive
	// FailedSends hands back payloads whose link ended first. Like a request without a reply, each may
	// still have reached the peer: TLS writes many at once, and cannot say which got through.
	FailedSends []Send
	// Disconnected has the links that have ended, each once and after its last frame. A link that the
	// caller closed is not listed.
	Disconnected []Disconnect
}

// Event names a link that has reached a state.
type Event struct {
	ID string
}

// Send is a payload that the selector no longer borrows.
type Send struct {
	ID      string
	Payload []byte
	frame   *buffer.Buffer
}

// Receive is a frame that has arrived.
type Receive struct {
	ID string
	// Payload is the frame without its length. Its memory is reused after the next Poll, unless it is
	// retained; builds with -race overwrite it then, to show the mistake.
	Payload []byte
	frame   *buffer.Buffer
}

// Retain keeps the payload valid, without a copy, until Release. Call it before the next Poll.
func (r Receive) Retain() { r.frame.Retain() }

// Release undoes one Retain. Any goroutine may call it.
func (r Receive) Release() { r.frame.Release() }

// Disconnect is the end of a link. Its id is free again.
type Disconnect struct {
	ID string
	// Err says why. It is never nil.
	Err *linkerr.Error
	// Info is what was known of the link.
	Info   Info
	origin *origin
}

func (r *Results) empty() bool {
	return len(r.Connected)+len(r.Ready)+len(r.Sent)+len(r.Receives)+len(r.FailedSends)+len(r.Disconnected) == 0
}

// reset empties the lists, and ends their hold on each pooled payload.
func (r *Results) reset() {
	for i := range r.Receives {
		r.Receives[i].frame.Recycle()
	}
	r.dropForwarded((*buffer.Buffer).Release) // Another selector may have received them.
	r.Connected, r.Ready, r.Disconnected = emptied(r.Connected), emptied(r.Ready), emptied(r.Disconnected)
	r.Sent, r.Receives, r.FailedSends = emptied(r.Sent), emptied(r.Receives), emptied(r.FailedSends)
}

// abandon ends the hold on each pooled payload, and leaves it readable.
func (r *Results) abandon() {
	for i := range r.Receives {
		r.Receives[i].frame.Abandon()
	}
	r.dropForwarded((*buffer.Buffer).Abandon)
}

func (r *Results) dropForwarded(drop func(*buffer.Buffer)) {
	for _, sends := range [...][]Send{r.Sent, r.FailedSends} {
		for i := range sends {
			drop(sends[i].frame)
		}
	}
}

func emptied[T any](list []T) []T {
	clear(list)
	return list[:0]
}
