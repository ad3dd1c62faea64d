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
// If a ready channel fails in Prepare or Write, it stays open, so that input received before the failure is not lost.
// Call Read until it returns an error, and then call [Channel.Close].
func (c *Channel) Err() *linkerr.Error { return c.err }

// Fail closes the channel for the given reason. If the link has already failed, it keeps the first reason.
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
	// Each layer closes the one below, so closing the top layer is normally enough. A layer that panics may not have
	// done that, so the loop then closes the next layer down.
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

// closeLayer closes layer, and reports whether its Close returned without a panic.
func closeLayer(layer transport.Layer, earlier error) (returned bool, err error) {
	defer offload.Recover("a layer", &err)
	return true, errors.Join(earlier, layer.Close())
}

// notReadyError returns the error for a Read or a Write that must not be passed to the layers.
func (c *Channel) notReadyError() error {
	switch {
	case c.err != nil:
		return c.err
	case c.state == Closed:
		return net.ErrClosed
	default:
		return transport.ErrWouldBlock
	}
}

// readFailed handles an error from the top layer's Read, and returns the error for the caller.
func (c *Channel) readFailed(err error) error {
	if errors.Is(err, transport.ErrWouldBlock) {
		return err
	}
	// Prefer the peer's last message, such as a TLS alert, to the broken pipe of an earlier write.
	if c.reason != nil && !hasOwnCause(c.reason) && hasOwnCause(err) {
		c.reason = err
	}
	if c.reason == nil && errors.Is(err, io.EOF) {
		return err
	}
	c.Fail(err, c.now)
	return c.err
}

// hasOwnCause reports whether err has a more specific cause than [linkerr.Closed].
func hasOwnCause(err error) bool { return linkerr.From(err, linkerr.Closed).Cause != linkerr.Closed }

func (c *Channel) writeFailed(err error) error {
	if errors.Is(err, transport.ErrWouldBlock) {
		return err
	}
	c.failKeepingInput(err)
	return c.err
}

// failKeepingInput records a failure. It leaves a ready channel open, so that its remaining input can be read.
func (c *Channel) failKeepingInput(reason error) {
	if c.state == Ready {
		c.reason, c.err = reason, c.explain(reason)
	} else {
		c.Fail(reason, c.now)
	}
}

// explain converts reason to an error with a cause, an address and a stage.
func (c *Channel) explain(reason error) *linkerr.Error {
	if errors.Is(reason, io.EOF) && !errors.As(reason, new(*linkerr.Error)) {
		reason = linkerr.Errorf(linkerr.Closed, "the peer closed the link: %w", io.EOF)
	}
	return c.protocol.explain(linkerr.From(reason, linkerr.Closed).At(c.addr, c.stage), c.now)
}

// catchPanic is deferred around every call of a layer. After a panic it closes the channel, and sets *err if err is not
// nil.
func (c *Channel) catchPanic(err *error) {
	value := recover()
	if value == nil {
		return
	}
	// The peer's input may have caused the panic, so a new link can succeed.
	failure := linkerr.New(linkerr.Config, offload.Panicked("a layer", value))
	failure.Hint, failure.Retriable = "fix the layer: it must return an error instead", true
	// An earlier failure is kept as c.err. The old c.reason is dropped, because one of its methods may have panicked.
	c.reason = cmp.Or(c.err, failure)
	_ = c.Close(c.now)
	c.wake() // The panic may have happened outside a visit, and the driver must see the failure.
	if err != nil {
		*err = c.err
	}
}
