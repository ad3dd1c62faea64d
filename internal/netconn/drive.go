package netconn

import (
	"net"
	"time"

	"github.com/klink/klink/channel"
	"github.com/klink/klink/internal/buffer"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
)

// lastBytesTimeout bounds two waits on a link that is ending: for our last message to go, and for the peer's to come.
const lastBytesTimeout = time.Second

// longAgo is a deadline that interrupts a call.
var longAgo = time.Unix(1, 0)

// The methods in this file are called with mu held, except wake, visit and onTimer.

// wake is [transport.Link.Wake]. It takes no lock, because a layer may call it from one of its methods.
func (c *Conn) wake() {
	if !c.woken.Swap(true) {
		go c.visit()
	}
}

func (c *Conn) visit() {
	c.mu.Lock()
	c.woken.Store(false)
	c.advance()
}

// advance lets the layers act on an event that no Read or Write may be waiting for. It unlocks mu.
func (c *Conn) advance() {
	c.prepare()
	// A background read is left to finish, even if it is not needed any more: a deadline closes some tunnels.
	if c.channel.Status(transport.Read).Input {
		c.interruptRead()
	}
	c.serve(c.status(0))
	c.changed.Broadcast()
	c.unlockAndReport()
}

// interruptRead ends a caller's read of the real connection.
func (c *Conn) interruptRead() {
	if c.in.user == caller {
		c.in.overrideDeadline(longAgo)
	}
}

// prepare starts each visit of the channel, and returns its time. It may release mu for a while.
func (c *Conn) prepare() time.Time {
	now := time.Now()
	c.channel.Prepare(now)
	c.offerHeld()
	// After a failed write the connection stays open, for the replies that arrived before the peer left.
	// After cutOutput it may stay open until Close.
	if c.channel.Err() != nil && !c.writeClosed && (c.out.err == nil || c.channel.State() == channel.Closed) {
		_ = c.closeRaw() // The caller needs the link's failure, not this error.
	}
	return now
}

// serve starts, in the background, whatever status waits for and nobody is doing yet.
func (c *Conn) serve(status transport.Status) {
	if c.hasOutput() {
		c.inBackground(&c.out, c.send)
	}
	if c.needsInput(status) {
		c.inBackground(&c.in, c.receive)
	}
	if c.canGoOn(status) {
		c.wake()
	}
	c.visitBy(status.Deadline)
}

// await returns when a call, for which the channel has status, should try again.
func (c *Conn) await(status transport.Status, deadline time.Time) {
	c.serve(status)
	c.visitBy(deadline)
	c.changed.Wait()
}

// asCaller runs transfer on the caller's goroutine and under its deadline, which saves two goroutine switches.
func (c *Conn) asCaller(d *direction, transfer func() error, status transport.Status) error {
	d.user = caller
	c.serve(status)
	defer c.changed.Broadcast()
	defer d.release()
	return transfer()
}

// inBackground runs transfer on a goroutine, with no deadline.
func (c *Conn) inBackground(d *direction, transfer func() error) {
	d.user = background
	d.overrideDeadline(time.Time{})
	go func() {
		c.mu.Lock()
		_ = transfer() // The socket keeps the error for the layers.
		d.release()
		c.advance()
	}()
}

// visitBy makes sure of a visit no later than due, unless that is zero.
func (c *Conn) visitBy(due time.Time) {
	if !due.IsZero() && (c.timerAt.IsZero() || due.Before(c.timerAt)) {
		if c.timerAt = due; c.timer == nil {
			c.timer = time.AfterFunc(time.Until(due), c.onTimer)
		} else {
			c.timer.Reset(time.Until(due))
		}
	}
}

func (c *Conn) onTimer() {
	c.mu.Lock()
	c.timerAt = time.Time{}
	c.advance()
}

// receive reads once from the real connection into the socket, which is empty. It releases mu meanwhile.
// It returns the caller's timeout, and leaves any other error in the socket.
func (c *Conn) receive() (timeout error) {
	var input buffer.Queue
	c.mu.Unlock()
	n, err := c.raw.Read(input.Space(buffer.ScratchSize))
	input.Commit(n)
	c.mu.Lock()
	if c.finished {
		input.Reset()
	}
	c.in.queue = input
	switch {
	case !isDeadline(err):
		c.in.err = err
	case n > 0 || c.in.override.Equal(longAgo):
	case c.in.user == caller:
		return err
	default:
		c.in.err = err
	}
	return nil
}

// send writes the socket's output to the real connection. It releases mu meanwhile.
func (c *Conn) send() error {
	output := c.out.queue
	c.out.queue = buffer.Queue{}
	defer output.Reset()
	c.mu.Unlock()
	_, err := c.raw.Write(output.Bytes())
	c.mu.Lock()
	switch {
	case err == nil:
	case c.closed:
		c.out.err = err
	case isDeadline(err):
		c.abortWrite(err)
	default:
		c.awaitLastInput()
		c.out.err = err
	}
	return err
}

// awaitLastInput follows a failed write. The layers are told of that failure only once they can also read what the
// peer sent before it left, such as the TLS alert that refuses our certificate.
func (c *Conn) awaitLastInput() {
	for limit := time.Now().Add(lastBytesTimeout); !c.readable() && !c.rawClosed && time.Now().Before(limit); {
		c.await(transport.Status{Socket: transport.Read}, limit)
	}
}

// flushed reports whether all that the channel has taken has been written to the real connection.
func (c *Conn) flushed() bool {
	return c.sentAll() && !c.channel.Status(0).Output && c.channel.Ready()
}

// abortWrite ends the link at a write's timeout, since part of a frame may have gone and cannot be taken back.
func (c *Conn) abortWrite(timeout error) {
	c.cutOutput()
	c.interruptRead()
	c.abort(linkerr.Errorf(linkerr.Timeout, "a write has timed out: %w", timeout))
}

// abort ends the link without a last message.
func (c *Conn) abort(reason error) {
	c.out.err = net.ErrClosed
	c.channel.Fail(reason, time.Now())
}
