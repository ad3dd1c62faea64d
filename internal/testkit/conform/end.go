package conform

import (
	"fmt"
	"sync/atomic"

	"github.com/klink/klink/channel"
	"github.com/klink/klink/transport"
	"github.com/klink/klink/transport/plaintext"
)

// End is one end of a [Pair]. It has a channel, and plays the parts of both the application and the selector.
//
// A visit is what a selector does for one link in one poll: it calls Prepare, Write, Read and Status.
type End struct {
	// Name is "client" or "server".
	Name string
	// Other is the opposite end.
	Other *End
	// Muted stops the application's reads.
	Muted bool
	// IdleOnceFlushed stops all visits while the end is [End.Flushed].
	IdleOnceFlushed bool
	// MayFail says that an error of this end does not fail the check. The error is then stored in Err.
	MayFail bool
	Err     error

	pair    *Pair
	socket  socket
	channel *channel.Channel
	layers  []*guard
	woken   atomic.Bool
	// status is the channel's Status at the end of the last visit.
	status transport.Status

	// unwritten has the queued bytes that the stack has not taken yet. unread has the queued bytes that the other end
	// has not read yet. They share no memory, because a faulty layer might change the bytes that it is given.
	unwritten, unread []byte
	written, received int
	scratch           []byte
}

func (e *End) build(addr string, link transport.Link, wrappers []transport.Wrapper) {
	p := e.pair
	link.Wake = func() {
		e.woken.Store(true)
		select {
		case p.wakes <- struct{}{}:
		default:
		}
	}
	guarded := func(socket transport.Socket, link transport.Link) []transport.Layer {
		top := &guard{
			w: p.w, conditions: &p.Conditions, layer: plaintext.New(socket, link),
			name: "the " + e.Name + "'s plaintext layer",
		}
		layers := []transport.Layer{top}
		e.layers = []*guard{top}
		for i, wrap := range wrappers {
			below := top
			top = &guard{w: p.w, conditions: &p.Conditions, below: below, height: i + 1}
			owner := fmt.Sprintf("the %s's layer %d", e.Name, i)
			p.w.Call(owner, "the Wrapper", func() { top.layer = wrap(below, link) })
			top.name = fmt.Sprintf("the %s's %T", e.Name, top.layer)
			layers, e.layers = append(layers, top), append(e.layers, top)
		}
		return layers
	}
	e.channel = channel.New(addr, channel.Preparing, p.now())
	e.asSelector(func() { e.channel.Attach(guarded, &e.socket, link, p.now()) })
}

// Send queues one Kafka frame of each size.
func (e *End) Send(sizes ...int) {
	frames := e.pair.frames(sizes)
	if len(e.unread) == 0 {
		e.unread = frames
	} else {
		e.unread = append(e.unread, frames...)
	}
	e.unwritten = append(e.unwritten, frames...)
}

// Ready reports whether every layer is ready.
func (e *End) Ready() bool { return e.prepared() == len(e.layers) }

// Unwritten is how many queued bytes the stack has not taken.
func (e *End) Unwritten() int { return len(e.unwritten) }

// InFlight is how many bytes the stack has taken that the other end's application has not read.
func (e *End) InFlight() int { return e.written - e.Other.received }

// Flushed reports whether a selector would have reported every frame as sent.
func (e *End) Flushed() bool { return e.Unwritten() == 0 && !e.status.Output }

// Delivered reports whether the other end's application has read all that was queued.
func (e *End) Delivered() bool { return len(e.unread) == 0 }

// CutAt makes the connection end during one of this end's writes.
func (e *End) CutAt(cut Cut) { e.socket.cut = &cut }

// Gone reports whether the end's socket is closed or cut.
func (e *End) Gone() bool { return e.socket.closed }

// Peers returns the name and the Peer of each layer, from the bottom up.
func (e *End) Peers() (names []string, peers []transport.Peer) {
	e.asSelector(func() {
		for _, layer := range e.layers {
			names, peers = append(names, layer.name), append(peers, layer.Peer())
		}
	})
	return names, peers
}

// Reset resets the connection, and does not close this end's layers.
func (e *End) Reset() { e.socket.close(true) }

// Close closes the channel and then the socket, unless that has been done.
func (e *End) Close() {
	if e.channel != nil {
		e.asSelector(func() { _ = e.channel.Close(e.pair.now()) }) // A last message may fail.
		e.socket.close(false)
	}
}
