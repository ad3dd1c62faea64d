// Package transport defines [Layer], the unit from which a link's stack is built.
//
// Kafka's four security protocols are four stacks: plaintext, ssl(plaintext), sasl(plaintext) and
// sasl(ssl(plaintext)). To write a layer of your own, embed the layer below in a struct, override the
// methods that you need, and return it from a [Wrapper]. Package transporttest checks the result.
package transport

import (
	"errors"
	"io"
	"net/netip"
	"time"

	"github.com/klink/klink/linkerr"
)

// ErrWouldBlock says that a Read or a Write can move no byte now. It is not a failure: [Layer.Status]
// says what to wait for.
var ErrWouldBlock = errors.New("transport: would block")

// Layer is one step of a link's stack. No two calls of its methods overlap, and none may block, since one
// goroutine may serve many links. Slow work runs on another goroutine, which calls [Link.Wake] when it is done, and never the
// layer below.
//
// Any error ends the link, except [ErrWouldBlock] from Read or Write. Return a [*linkerr.Error] to choose
// its cause. In Read and Write, p is never empty, and is the caller's again once they return.
type Layer interface {
	// Prepare does the layer's own work, and reports whether its set-up is complete. The channel calls
	// it on each visit, from the bottom of the stack up, and only once the layers below are ready.
	// The calls go on after set-up, for work such as flushing; a ready layer stays ready. To wait, it
	// returns false and nil. Nothing above reads or writes before it has reported ready.
	Prepare(now time.Time) (ready bool, err error)

	// Read returns at least one byte or an error, never both. The peer's close is [io.EOF], or an
	// error that wraps it, and comes after the bytes that were sent before it.
	Read(p []byte) (int, error)

	// Write takes at least one byte or returns an error, never both. It may take less than all of p,
	// and does not change p. What the layer holds must be bounded, so that a slow peer slows the caller.
	Write(p []byte) (int, error)

	// Status says what to wait for, given what the caller wants to do. A layer asks the one below, with
	// its own needs added to want and whatever it is holding back taken out, and only adds to the answer.
	// It may be called any number of times, also before the layer is ready, and changes nothing.
	Status(want Interest) Status

	// Stage names the layer's set-up in errors and timings.
	Stage() linkerr.Stage

	// Peer returns what this layer and those below know of the other end so far. A layer starts from the
	// Peer of the one below.
	Peer() Peer

	// Close stops the layer's work, frees what it holds, and closes the layer below. It may make one
	// attempt at a last message. It is called also on a layer that was never prepared, and only once unless a Close panics.
	Close() error
}

// Interest is a set of directions.
type Interest uint8

// The directions.
const (
	Read Interest = 1 << iota
	Write
)

// Status is what a layer waits for. With the zero Status, it waits for [Link.Wake] or for nothing.
type Status struct {
	// Socket is the readiness of the socket that would let the layer go on.
	Socket Interest
	// Input reports that the layer holds input that is wanted and that the socket cannot show, so the
	// channel should come back without waiting.
	Input bool
	// Output reports that bytes which Write took have not reached the kernel.
	Output bool
	// Held is the memory that the layer and those below keep for bytes on their way. A selector bounds the sum
	// over its links.
	Held int
	// Deadline, unless zero, is when the layer must be visited again.
	Deadline time.Time
}

// Socket is a connected, non-blocking socket. Its Read and Write behave as those of a [Layer] do.
// A layer does not close it.
type Socket interface {
	io.Reader
	io.Writer
}

// Link is what a layer is told about the link that it serves. Its functions are never nil.
type Link struct {
	// Addr is the host and port as dialled, or the remote address of an accepted link.
	Addr string
	// Local and Remote are the ends of the socket.
	Local, Remote netip.AddrPort
	// Wake asks for a visit. Any goroutine may call it, at any time, even after Close.
	Wake func()
	// Renewed is for a layer to report the end of a renewal, for the counts and the hooks.
	// Call it from a method of the layer, with a nil error for a success.
	Renewed func(took time.Duration, err error)
	// Queued is for a layer to report that its set-up waits behind other links for a resource of this process.
	// The time until done is called does not count against the set-up's timeout. Any goroutine may call both.
	Queued func() (done func())
}

// Wrapper puts a new layer on top of lower. It runs once for each link, and may not block.
type Wrapper func(lower Layer, link Link) Layer
