package netconn

import (
	"cmp"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/klink/klink/channel"
	"github.com/klink/klink/internal/buffer"
	"github.com/klink/klink/internal/socket"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
)

// Close ends the link, and interrupts any Read or Write on it. Bytes that Write has accepted are still sent.
//
// If input arrives at a closed socket, the kernel resets the connection, and the broker drops the requests that it has
// not read yet. So if there may be unread requests, the link lingers: it discards input until the broker closes its
// side, for at most closeTimeout.
//
// Close itself waits up to one second for the broker, and longer while bytes are unsent. After that a goroutine
// does the rest of the lingering. If some bytes are never sent, the link counts as failed. Close returns that
// failure if it was still waiting.
func (c *Conn) Close() error {
	c.mu.Lock()
	if c.closed {
		c.mu.Unlock()
		return net.ErrClosed
	}
	c.closed = true
	c.changed.Broadcast()
	giveUpAt := time.Now().Add(c.closeTimeout)
	if !c.beginLinger() || c.lingerInClose(giveUpAt) {
		return c.finish()
	}
	delivered := c.unsent() == 0
	c.unlockAndReport()
	if delivered {
		c.endRecord(nil)
	}
	go func() {
		c.mu.Lock()
		c.linger(giveUpAt)
		_ = c.finish() // The failure is reported through the stats and the hooks.
	}()
	return nil
}

// beginLinger interrupts the calls in progress, and reports whether the link must linger.
func (c *Conn) beginLinger() bool {
	if c.out.user == caller {
		c.cutOutput()
		_ = c.channel.Close(time.Now()) // The layers can write nothing more.
	}
	c.lingers = c.writeClosed || c.channel.Ready() && c.out.err == nil && (c.held.Len() > 0 || c.mayBeUnread())
	if c.lingers {
		c.interruptRead()
	} else if c.inWrite {
		c.out.err = net.ErrClosed // The broker may not be reading, so close_notify could block.
	}
	return c.lingers
}

// cutOutput ends the output in the middle of a Write. If the broker may not have read earlier requests, it half-closes
// the connection. The input then stays open, so that the link can linger.
func (c *Conn) cutOutput() {
	if c.out.err, c.callerGaveUp = net.ErrClosed, true; c.mayBeUnread() {
		c.closeWrite()
	}
}

// lingerInClose does the part of the lingering that Close waits for. It reports whether the lingering is over.
// If the caller has given up on the broker, it does not wait for unsent bytes, because that caller needs to
// move on to another broker.
func (c *Conn) lingerInClose(giveUpAt time.Time) bool {
	for {
		limit := time.Now().Add(min(lastBytesTimeout, time.Until(giveUpAt)))
		if c.linger(limit) || !time.Now().Before(giveUpAt) {
			return true
		}
		if c.callerGaveUp || c.unsent() == 0 {
			return false
		}
	}
}

// unsent returns how many of the bytes that Write has accepted are known not to have left this machine.
func (c *Conn) unsent() int {
	if !c.lingers || c.rawClosed {
		return c.held.Len()
	}
	return c.held.Len() + socket.UnsentOf(c.raw)
}

func (c *Conn) mayBeUnread() bool {
	sent, received := c.record.Frames()
	return socket.NeedsLinger(sent, received, c.channel.Peer())
}

// linger sends the remaining bytes, closes our side, and discards input until the broker closes its side. It returns
// true if that is done or has become impossible. It returns false if limit passes first, and a later call then
// continues from the same point.
func (c *Conn) linger(limit time.Time) bool {
	for now := c.prepare(); !c.rawClosed && (c.out.err == nil || c.writeClosed); now = c.prepare() {
		status := transport.Status{Socket: transport.Read}
		switch {
		case c.channel.State() == channel.Closed:
			if c.in.queue.Reset(); c.in.err != nil || !c.writeClosed && c.sentAll() && !c.closeWrite() {
				return true
			}
		case c.held.Len() == 0 && c.flushed():
			_ = c.channel.Close(now) // The layers only write to memory.
			continue
		default:
			c.discardInput(now)
			status = c.status(transport.Read)
		}
		if !now.Before(limit) {
			return false
		}
		if c.channel.Err() == nil || c.writeClosed {
			c.await(status, limit)
		}
	}
	return true
}

func (c *Conn) discardInput(now time.Time) {
	scratch := buffer.Get(buffer.ScratchSize)
	defer scratch.Release()
	_, err := c.channel.Read(scratch.B[:buffer.ScratchSize])
	if err != nil && !errors.Is(err, transport.ErrWouldBlock) {
		c.channel.Fail(err, now)
	}
}

// closeWrite half-closes the real connection if it can. It reports whether the broker will see that our output has
// ended. With TLS that is always so, because of close_notify.
func (c *Conn) closeWrite() bool {
	if half, ok := c.raw.(interface{ CloseWrite() error }); ok && !c.writeClosed {
		c.writeClosed = half.CloseWrite() == nil
	}
	return c.writeClosed || c.channel.Peer().TLS != nil
}

// finish is the last step of Close. It closes everything, records the end of the link, and releases mu.
func (c *Conn) finish() error {
	failure, size := c.channel.Err(), c.unsent()
	if size > 0 {
		reason := linkerr.Errorf(linkerr.Timeout, "the broker had not received them %v after the close", c.closeTimeout)
		failure = socket.NotDelivered(size, cmp.Or(failure, reason)).At(c.channel.Peer().Addr, linkerr.StageData)
		c.out.err = net.ErrClosed
	}
	err := c.closeNow()
	c.unlockAndReport()
	if c.endRecord(failure); size > 0 {
		return failure
	}
	return err
}

// closeNow closes the layers and the real connection.
func (c *Conn) closeNow() error {
	c.held.Reset()
	c.in.queue.Reset()
	c.finished = true
	return errors.Join(c.channel.Close(time.Now()), c.closeRaw())
}

// closeRaw closes the real connection. Later calls do nothing. First it sends the layers' last message,
// such as a TLS alert or close_notify, unless the connection is broken or another write is in progress. It
// releases mu while it sends.
func (c *Conn) closeRaw() error {
	if c.rawClosed {
		return nil
	}
	c.rawClosed = true
	c.changed.Broadcast()
	closeOnce := sync.OnceValue(c.raw.Close)
	if c.hasOutput() && c.in.err == nil {
		// Use a timer, because some connections do not support deadlines.
		defer time.AfterFunc(lastBytesTimeout, func() { _ = closeOnce() }).Stop()
		c.out.user = background
		c.out.overrideDeadline(time.Time{})
		_ = c.send() // The close succeeds even if the last message cannot be sent.
		c.out.release()
	}
	c.out.queue.Reset()
	if c.out.err = net.ErrClosed; c.timer != nil {
		c.timer.Stop()
	}
	return closeOnce()
}
