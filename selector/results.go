package selector

import (
	"github.com/klink/klink/internal/buffer"
	"github.com/klink/klink/linkerr"
)

// Results is what happened in one poll. Read the lists in the order of the fields to see each link's events in order.
// The lists and the received payloads are valid until the next Poll.
type Results struct {
	// Connected lists the dialled links whose TCP connection is up, and the links that a listener has accepted. A link
	// that goes through a proxy is listed when its tunnel is open.
	Connected []Event
	// Ready lists the links whose handshake and login are done. Each link is listed once. With TLS 1.3 and no SASL, the
	// server can still refuse the client's certificate after this.
	Ready []Event
	// Sent returns the payloads that have been written to the kernel.
	Sent []Send
	// Receives lists the whole frames that have arrived.
	Receives []Receive
	// FailedSends returns the payloads whose link ended before they were known to be written. Such a payload may still
	// have reached the peer, because TLS writes many payloads at once and cannot tell which ones got through. Treat it
	// like a request that got no reply.
	FailedSends []Send
	// Disconnected lists the links that have ended. Each link is listed once, after its last frame. A link that the
	// caller closed is not listed, but a link that the caller ended with [Selector.Fail] is.
	Disconnected []Disconnect
}

// Event names a link that has reached a state.
type Event struct {
	ID string
}

// Send is a payload that was given to [Selector.Send] or [Selector.Forward], and that the selector no longer uses.
type Send struct {
	ID      string
	Payload []byte
	frame   *buffer.Buffer
}

// Receive is a frame that has arrived.
type Receive struct {
	ID string
	// Payload is the frame without its length. The next Poll reuses its memory, unless [Receive.Retain] was called.
	// Builds with -race overwrite the memory when it is recycled, so that a late use shows up in tests.
	Payload []byte
	frame   *buffer.Buffer
}

// Retain keeps the payload valid until Release, without copying it. Call it before the next Poll. A retained payload
// counts against [Options.MemoryBudget]. Small frames that arrived together share up to 4 KiB, which counts until the
// last of them is released.
func (r Receive) Retain() { r.frame.Retain() }

// Release undoes one Retain. Any goroutine may call it.
func (r Receive) Release() { r.frame.Release() }

// Disconnect reports the end of a link. The link's id can be used again.
type Disconnect struct {
	ID string
	// Err says why the link ended. It is never nil.
	Err *linkerr.Error
	// Info is the link's last state.
	Info   Info
	origin *origin
}

func (r *Results) empty() bool {
	return len(r.Connected)+len(r.Ready)+len(r.Sent)+len(r.Receives)+len(r.FailedSends)+len(r.Disconnected) == 0
}

// reset empties the lists, and releases each pooled payload.
func (r *Results) reset() {
	r.recycleReceives()
	// Recycle is only for this selector's own frames, and a forwarded frame may come from another selector.
	r.dropForwarded((*buffer.Buffer).Release)
	r.Connected, r.Ready, r.Disconnected = emptied(r.Connected), emptied(r.Ready), emptied(r.Disconnected)
	r.Sent, r.Receives, r.FailedSends = emptied(r.Sent), emptied(r.Receives), emptied(r.FailedSends)
}

// recycleReceives releases consecutive frames that share a buffer together, which saves an atomic write for each.
func (r *Results) recycleReceives() {
	for rest := r.Receives; len(rest) > 0; {
		frame, sharers := rest[0].frame, 1
		for sharers < len(rest) && rest[sharers].frame == frame {
			sharers++
		}
		frame.RemoveHolders(sharers - 1)
		frame.Recycle()
		rest = rest[sharers:]
	}
}

// abandon releases each pooled payload, but keeps its memory from being reused. The caller may still be reading it.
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

// extend appends a zero item to list, and returns it. Setting its fields is faster than appending a struct literal,
// which the compiler builds on the stack and then copies.
func extend[T any](list *[]T) *T {
	var zero T
	*list = append(*list, zero)
	return &(*list)[len(*list)-1]
}
