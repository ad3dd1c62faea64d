package netconn

import (
	"net"
	"time"

	"github.com/klink/klink/channel"
	"github.com/klink/klink/internal/buffer"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
)

// lastBytesTimeout limits two waits on a link that is ending: sending our last message, and receiving the peer's.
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
	// Interrupt only a caller's read. A background read is left to finish even if it is no longer needed, because some
	// tunnels close when a read deadline passes.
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

// prepare visits the channel, and returns the time of the visit. If the channel has failed, prepare closes the real
// connection, and may release mu meanwhile.
func (c *Conn) prepare() time.Time {
	now := time.Now()
	c.channel.Prepare(now)
	c.offerHeld()
	// There are two exceptions. After a failed write the connection stays open, so that the replies which arrived
	// before the peer left can be read. After cutOutput it may stay open until Close.
	if c.channel.Err() != nil && !c.writeClosed && (c.out.err == nil || c.channel.State() == channel.Closed) {
		_ = c.closeRaw() // The caller needs the link's failure, not this error.
	}
	return now
}

// serve starts in the background any I/O that status waits for, unless that I/O is already in progress.
func (c *Conn) serve(status transport.Status) {
	if c.hasOutput() {
		c.inBackground(&c.out, c.send)
	}
	if c.needsInput(status) {
		c.inBackground(&c.in, c.receive)
	}
	if c.canProceed(status) {
		c.wake()
	}
	c.visitBy(status.Deadline)
}

// await blocks a call until something changes or its deadline passes. Status is what the channel is waiting for.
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

// visitBy schedules a visit no later than due. A zero due schedules nothing.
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

// receive reads once from the real connection into the memory socket, which must be empty. It releases mu meanwhile. If
// the caller's deadline passes, receive returns that error. It stores any other error in the socket.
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
	case n > 0 || c.in.override.Equal(longAgo): // Bytes arrived after all, or interruptRead set the deadline.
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

// awaitLastInput is called after a failed write, before the layers see that failure. It waits for whatever the peer
// sent before it left, because that may explain the failure. An example is the TLS alert that refuses our certificate.
func (c *Conn) awaitLastInput() {
	for limit := time.Now().Add(lastBytesTimeout); !c.readable() && !c.rawClosed && time.Now().Before(limit); {
		c.await(transport.Status{Socket: transport.Read}, limit)
	}
}

// flushed reports whether all that the channel has taken has been written to the real connection.
func (c *Conn) flushed() bool {
	return c.sentAll() && !c.channel.Status(0).Output && c.channel.Ready()
}

// abortWrite ends the link when a write times out, because part of a frame may have been sent already.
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
