package channel

import (
	"cmp"
	"errors"
	"io"
	"net"
	"slices"
	"time"

	"github.com/klink/klink/internal/offload"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
)

// Err returns why the link failed, or nil.
//
// A failure in Prepare or Write does not close a channel that was ready, so that the input that came before it is
// not lost. Read until there is an error, and then call [Channel.Close].
func (c *Channel) Err() *linkerr.Error { return c.err }

// Fail closes the channel for the given reason. If the link has failed already, the first reason stays.
func (c *Channel) Fail(reason error, now time.Time) {
	if c.state == Closed {
		return
	}
	if c.reason == nil {
		c.reason = reason
	}
	_ = c.Close(now) // The caller needs the failure, not the error of closing a broken link.
}

// Close closes the layers, which may write a last message such as TLS close_notify. It leaves the socket open.
func (c *Channel) Close(now time.Time) error {
	if c.state == Closed {
		return nil
	}
	if c.now = now; c.reason != nil {
		c.err = c.explain(c.reason)
	}
	c.moveTo(Closed, now)
	if len(c.layers) == 0 {
		return nil
	}
	c.lastPeer = new(c.Peer())
	var err error
	// Each layer closes the one below. A layer that panics may not have, so the next is then closed from here.
	for _, layer := range slices.Backward(c.layers) {
		var returned bool
		if returned, err = closeLayer(layer, err); returned {
			break
		}
	}
	clear(c.usualLayers[:])
	c.layers, c.top = nil, nil
	return err
}

func closeLayer(layer transport.Layer, earlier error) (returned bool, err error) {
	defer offload.Recover("a layer", &err)
	return true, errors.Join(earlier, layer.Close())
}

// refusal is the error of a Read or a Write that may not reach the layers.
func (c *Channel) refusal() error {
	switch {
	case c.err != nil:
		return c.err
	case c.state == Closed:
		return net.ErrClosed
	default:
		return transport.ErrWouldBlock
	}
}

func (c *Channel) readFailed(err error) error {
	if errors.Is(err, transport.ErrWouldBlock) {
		return err
	}
	// The peer's last message, such as a TLS alert, says more than the broken pipe of an earlier write.
	if c.reason != nil && !hasOwnCause(c.reason) && hasOwnCause(err) {
		c.reason = err
	}
	if c.reason == nil && errors.Is(err, io.EOF) {
		return err
	}
	c.Fail(err, c.now)
	return c.err
}

func hasOwnCause(err error) bool { return linkerr.From(err, linkerr.Closed).Cause != linkerr.Closed }

func (c *Channel) writeFailed(err error) error {
	if errors.Is(err, transport.ErrWouldBlock) {
		return err
	}
	c.failKeepingInput(err)
	return c.err
}

func (c *Channel) failKeepingInput(reason error) {
	if c.state == Ready {
		c.reason, c.err = reason, c.explain(reason)
	} else {
		c.Fail(reason, c.now)
	}
}

// explain gives a failure its cause, its address and its stage.
func (c *Channel) explain(reason error) *linkerr.Error {
	if errors.Is(reason, io.EOF) && !errors.As(reason, new(*linkerr.Error)) {
		reason = linkerr.Errorf(linkerr.Closed, "the peer closed the link: %w", io.EOF)
	}
	return c.protocol.explain(linkerr.From(reason, linkerr.Closed).At(c.addr, c.stage), c.now)
}

// catchPanic is deferred around every call of a layer. It closes the channel, and sets *err unless err is nil.
func (c *Channel) catchPanic(err *error) {
	value := recover()
	if value == nil {
		return
	}
	// The peer's input may have caused the panic, so a new link can succeed.
	failure := linkerr.New(linkerr.Config, offload.Panicked("a layer", value))
	failure.Hint, failure.Retriable = "fix the layer: it must return an error instead", true
	c.reason = cmp.Or(c.err, failure) // Not the earlier reason itself, whose methods may be what panicked.
	_ = c.Close(c.now)
	c.wake() // The call may have been outside a visit.
	if err != nil {
		*err = c.err
	}
}
