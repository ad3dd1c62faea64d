package netconn

import (
	"net"
	"os"
	"time"

	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
)

const (
	// mostHeld bounds the bytes that Write accepts while a layer holds them back. Linux's send buffer is as large.
	mostHeld = 4 << 20
	// longestHold is how long Write waits for such a layer first. A renewal usually succeeds or fails within it.
	longestHold = 3 * time.Second
)

// Write returns once p has been written to the connection below.
//
// A layer may hold a request back, as SASL does for a renewal. Write then waits for longestHold, or for half of the
// time until its deadline. After that it copies the rest into a buffer, as the kernel would, if that has room.
//
// A timeout ends the link only if the connection below has taken an unknown part of p.
func (c *Conn) Write(p []byte) (int, error) {
	c.writing.Lock()
	c.mu.Lock()
	c.inWrite = true
	n, err := c.write(p)
	c.inWrite = false
	c.writing.Unlock()
	failure := c.endCall(err)
	switch {
	case failure == nil:
		return n, err
	case failure.Cause == linkerr.Timeout && isDeadline(failure):
		return n, writeTimeout{failure}
	default:
		return n, asClosed(failure)
	}
}

// write counts the bytes of p that the channel has taken, and those that have been sent on the real connection.
func (c *Conn) write(p []byte) (sent int, err error) {
	var heldSince time.Time // zero unless a layer holds the rest of p back
	for taken, first := 0, true; first || sent < len(p); first = false {
		now := c.prepare()
		switch {
		case c.closed:
			return sent, net.ErrClosed
		case c.channel.Err() != nil:
			return sent, c.channel.Err()
		case c.out.err != nil:
			taken = sent // Offer the lost bytes again, so that the layers meet the error and explain it.
		case taken > sent && c.flushed():
			sent = taken
			continue
		case hasPassed(c.bufferAt(len(p)-sent, heldSince), now):
			c.held.Append(p[sent:])
			return len(p), nil
		}
		if hasPassed(c.out.deadline, now) {
			if taken == sent {
				return sent, os.ErrDeadlineExceeded
			}
			c.abortWrite(os.ErrDeadlineExceeded)
			continue
		}
		n := 0
		if c.held.Len() == 0 {
			n = c.offer(p[taken:])
		}
		var want transport.Interest
		if taken += n; taken < len(p) {
			want = transport.Write
		}
		status := c.status(want)
		if taken > sent || status.Socket&transport.Write != 0 {
			heldSince = time.Time{}
		} else if heldSince.IsZero() {
			heldSince = now
		}
		switch {
		case taken > sent && c.hasOutput():
			if c.asCaller(&c.out, c.send, status) == nil && !status.Output {
				sent = taken
			}
		case n == 0 && sent < len(p) && c.channel.Ready():
			c.visitBy(c.bufferAt(len(p)-sent, heldSince))
			c.await(status, c.out.deadline)
		}
	}
	return sent, nil
}

// bufferAt returns when size bytes, which a layer has held back since heldSince, go into the buffer. Zero means never.
func (c *Conn) bufferAt(size int, heldSince time.Time) time.Time {
	switch {
	case heldSince.IsZero() || c.held.Len()+size > mostHeld:
		return time.Time{}
	case c.held.Len() > 0:
		return heldSince
	case c.out.deadline.IsZero():
		return heldSince.Add(longestHold)
	default:
		return heldSince.Add(min(longestHold, c.out.deadline.Sub(heldSince)/2))
	}
}

// offer returns how much of p the channel takes. The channel keeps a failure.
func (c *Conn) offer(p []byte) int {
	n, _ := c.channel.Write(p)
	c.record.Wrote(p[:n])
	return n
}

// offerHeld gives the channel as much of the buffer as it takes.
func (c *Conn) offerHeld() {
	for n := 1; n > 0 && c.held.Len() > 0; c.held.Consume(n) {
		n = c.offer(c.held.Bytes())
	}
}

// status is the channel's, for what a call wants and for the buffer.
func (c *Conn) status(want transport.Interest) transport.Status {
	if c.held.Len() > 0 {
		want |= transport.Write
	}
	return c.channel.Status(want)
}
