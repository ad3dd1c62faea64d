// Package transport defines [Layer], the unit from which a link's stack is built. A link is one TCP connection together
// with the layers on top of it.
//
// Kafka's four security protocols are four stacks: plaintext, ssl(plaintext), sasl(plaintext) and sasl(ssl(plaintext)).
// To write a layer of your own, embed the layer below in a struct, override the methods that you need, and return it
// from a [Wrapper]. Package transporttest checks the result.
//
// Layers never block. A selector or a dialer's connection drives them in visits. In each visit it calls Prepare, then
// Write and Read as needed, and then Status, which says when the next visit is due.
package transport

import (
	"errors"
	"io"
	"net/netip"
	"time"

	"github.com/klink/klink/linkerr"
)

// ErrWouldBlock means that a Read or a Write cannot transfer any bytes now. It is not a failure: [Layer.Status] says
// what to wait for.
var ErrWouldBlock = errors.New("transport: would block")

// Layer is one level of a link's stack, such as TLS or SASL.
//
// Calls of its methods never overlap. No method may block, because one goroutine may serve many links. Run slow work on
// another goroutine, and have that goroutine call [Link.Wake] when it is done. That goroutine must not call the layer
// below.
//
// Any error ends the link, except [ErrWouldBlock] from Read or Write. Return a [*linkerr.Error] to choose the cause
// that is reported.
//
// In Read and Write, p is never empty. The layer must not keep p after it returns.
type Layer interface {
	// Prepare does the layer's own work, such as a handshake, and reports whether its set-up is complete. To wait, it
	// returns false and nil.
	//
	// The channel calls Prepare on each visit, from the bottom of the stack up. A layer is prepared only once the
	// layers below it are ready, and is not read or written before it is ready itself. The calls continue after the
	// set-up, for work such as flushing. A layer that has reported ready stays ready.
	Prepare(now time.Time) (ready bool, err error)

	// Read returns at least one byte or an error, never both. It reports the peer's close as [io.EOF], or as an error
	// that wraps io.EOF. It returns the bytes that the peer sent before the close first.
	Read(p []byte) (int, error)

	// Write accepts at least one byte or returns an error, never both. It may accept less than all of p, and must not
	// change p. The layer must limit how much it buffers, so that a slow peer slows the caller.
	Write(p []byte) (int, error)

	// Status says what to wait for, given the directions that the caller wants to use. It may be called any number of
	// times, even before the layer is ready, and must not change any state.
	//
	// To implement it, add the directions that the layer itself needs to want, and remove those that it is holding
	// back. Pass that to Status of the layer below. Add to the result, but do not clear any of it.
	Status(want Interest) Status

	// Stage returns the name under which the layer's set-up appears in errors and timings.
	Stage() linkerr.Stage

	// Peer returns what this layer and those below know about the other end so far. To implement it, add to the Peer of
	// the layer below.
	Peer() Peer

	// Close stops the layer's work, frees its memory, and closes the layer below. It may make one attempt to write a
	// last message, such as TLS close_notify.
	//
	// Close is called even if the layer was never prepared. It is called only once, unless the Close of a layer above
	// it panics.
	Close() error
}

// Interest is a set of I/O directions.
type Interest uint8

// The directions.
const (
	Read Interest = 1 << iota
	Write
)

// Status is what a layer waits for. The zero Status means that the layer waits only for [Link.Wake], if anything.
type Status struct {
	// Socket has the directions in which a ready socket would let the layer make progress.
	Socket Interest
	// Input reports that the layer has buffered input that the caller wants. Polling the socket cannot show that input,
	// so the next visit should happen without waiting.
	Input bool
	// Output reports that Write has accepted bytes that have not reached the kernel yet.
	Output bool
	// Held is how many bytes of memory this layer and those below use for buffered data. A selector limits the sum over
	// its links.
	Held int
	// Deadline is the latest time for the next visit. Zero means no deadline.
	Deadline time.Time
}

// Socket is a connected, non-blocking socket. Its Read and Write follow the same rules as those of a [Layer]. A layer
// must not close it.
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
	// Wake asks for a visit. It may be called from any goroutine at any time, even after Close.
	Wake func()
	// Renewed reports the end of a renewal (re-authentication) to the link's statistics and trace hooks. Pass a nil
	// error for a success. Call it only from a method of the layer.
	Renewed func(took time.Duration, err error)
	// Queued reports that the layer's set-up is waiting behind other links for a resource of this process, such as a
	// CPU slot. Call done when the wait ends. The time in between does not count against the set-up timeout. Queued and
	// done may be called from any goroutine.
	Queued func() (done func())
}

// Wrapper puts a new layer on top of lower. It is called once for each link, and must not block.
type Wrapper func(lower Layer, link Link) Layer
