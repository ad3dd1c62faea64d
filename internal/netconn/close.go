package netconn

import (
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/klink/klink/channel"
	"github.com/klink/klink/internal/buffer"
	"github.com/klink/klink/internal/socket"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
)

// Close ends the link, and any Read or Write on it. What Write has accepted still reaches the broker.
//
// Input that arrives at a closed socket makes the system reset the connection, and the broker then drops the requests
// that it has not read. So while there may be such requests, the link lingers: it discards input until the broker
// closes too. Close waits a second for that, and leaves the rest of closeTimeout to a goroutine. It waits for all of
// closeTimeout if Write's buffer has bytes, and returns an error if they could not be sent.
func (c *Conn) Close() error {
	c.mu.Lock()
	if c.closed {
		c.mu.Unlock()
		return net.ErrClosed
	}
	c.closed = true
	c.changed.Broadcast()
	var err error
	if giveUpAt := time.Now().Add(c.closeTimeout); c.lingerAWhile(giveUpAt) {
		err = c.closeNow()
	} else {
		go func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.linger(giveUpAt)
			_ = c.closeNow() // Nobody is left to tell.
		}()
	}
	failure := c.channel.Err()
	c.unlockAndReport()
	c.endRecord(failure)
	return err
}

// lingerAWhile reports whether the connection below can be closed now.
func (c *Conn) lingerAWhile(giveUpAt time.Time) bool {
	stuck := c.out.user == caller || c.out.err != nil
	if !c.channel.Ready() || stuck || c.held.Len() == 0 && !c.mayBeUnread() {
		if c.inWrite {
			c.out.err = net.ErrClosed // The broker may not be reading, so close_notify could block.
		}
		return true
	}
	if c.in.user == caller {
		c.in.overrideDeadline(longAgo)
	}
	if soon := time.Now().Add(lastBytesTimeout); c.held.Len() == 0 && soon.Before(giveUpAt) {
		return c.linger(soon)
	}
	c.linger(giveUpAt)
	return true
}

func (c *Conn) mayBeUnread() bool {
	sent, received := c.record.Frames()
	return socket.NeedsLinger(sent, received, c.channel.Peer())
}

// linger sends what is left, closes our side, and discards input until the broker closes its side. It reports whether
// that is done, or cannot be, by limit. Another call goes on from where it stopped.
func (c *Conn) linger(limit time.Time) bool {
	for now := c.prepare(); !c.rawClosed && c.out.err == nil; now = c.prepare() {
		status := transport.Status{Socket: transport.Read}
		switch {
		case c.channel.State() == channel.Closed:
			if c.in.queue.Reset(); c.in.err != nil || c.sentAll() && !c.closeWrite() {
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
		if c.channel.Err() == nil {
			c.await(status, limit)
		}
	}
	return true
}

func (c *Conn) discardInput(now time.Time) {
	scratch := buffer.Get(buffer.ScratchSize)
	defer scratch.Release()
	if _, err := c.channel.Read(scratch.B[:buffer.ScratchSize]); err != nil && !errors.Is(err, transport.ErrWouldBlock) {
		c.channel.Fail(err, now)
	}
}

// closeWrite reports whether the broker has been told that no more will come. TLS says so itself, with close_notify.
func (c *Conn) closeWrite() bool {
	if half, ok := c.raw.(interface{ CloseWrite() error }); ok && !c.writeClosed {
		c.writeClosed = half.CloseWrite() == nil
	}
	return c.writeClosed || c.channel.Peer().TLS != nil
}

// closeNow closes the layers and the connection below.
func (c *Conn) closeNow() error {
	var unsent error
	if size := c.held.Len(); size > 0 {
		c.abort(linkerr.Errorf(linkerr.Timeout, "requests were still held back %v after the close", c.closeTimeout))
		unsent = fmt.Errorf("klink: %d bytes that Write accepted were not sent: %w", size, c.channel.Err())
	}
	c.held.Reset()
	c.in.queue.Reset()
	c.finished = true
	return errors.Join(unsent, c.channel.Close(time.Now()), c.closeRaw())
}

// closeRaw closes the real connection once. Before that it sends the layers' last message, such as a TLS alert or
// close_notify, unless the connection is broken or busy. It releases mu meanwhile.
func (c *Conn) closeRaw() error {
	if c.rawClosed {
		return nil
	}
	c.rawClosed = true
	c.changed.Broadcast()
	closeOnce := sync.OnceValue(c.raw.Close)
	if c.hasOutput() && c.in.err == nil {
		// A timer and not a deadline, since some connections have no deadlines.
		defer time.AfterFunc(lastBytesTimeout, func() { _ = closeOnce() }).Stop()
		c.out.user = background
		c.out.overrideDeadline(time.Time{})
		_ = c.send() // A last message that cannot be sent is no failure to close.
		c.out.release()
	}
	c.out.queue.Reset()
	if c.out.err = net.ErrClosed; c.timer != nil {
		c.timer.Stop()
	}
	return closeOnce()
}
