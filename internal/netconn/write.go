package netconn

import (
	"net"
	"os"
	"time"

	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
)

const (
	// maxHeld limits the bytes that Write buffers while a layer holds them back. It equals the largest send buffer
	// that Linux uses by default.
	maxHeld = 4 << 20
	// maxHoldTime is how long Write waits for such a layer before it buffers. A renewal usually succeeds or
	// fails within that time.
	maxHoldTime = 3 * time.Second
)

// Write normally returns once p has been written to the real connection.
//
// A layer may hold a request back, as SASL does during a renewal. Write then waits for maxHoldTime, or for half of the
// time until its deadline if that is shorter. After that it copies the rest of p into a buffer and returns, as the
// kernel would. If the buffer has no room, Write keeps waiting.
//
// A timeout ends the link only if an unknown part of p has been written to the real connection.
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

// write tracks two positions in p. The channel has accepted p[:taken], and p[:sent] has been written
// to the real connection.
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
			taken = sent // Offer the lost bytes again, so that the layers see the error and explain it.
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

// bufferAt returns when Write should buffer size bytes that a layer has held back since heldSince. Zero means never.
func (c *Conn) bufferAt(size int, heldSince time.Time) time.Time {
	switch {
	case heldSince.IsZero() || c.held.Len()+size > maxHeld:
		return time.Time{}
	case c.held.Len() > 0:
		return heldSince
	case c.out.deadline.IsZero():
		return heldSince.Add(maxHoldTime)
	default:
		return heldSince.Add(min(maxHoldTime, c.out.deadline.Sub(heldSince)/2))
	}
}

// offer writes p to the channel, and returns how many bytes it accepted. The channel remembers any error.
func (c *Conn) offer(p []byte) int {
	n, _ := c.channel.Write(p)
	c.record.Wrote(p[:n])
	return n
}

// offerHeld writes as much of c.held to the channel as it accepts.
func (c *Conn) offerHeld() {
	for n := 1; n > 0 && c.held.Len() > 0; c.held.Consume(n) {
		n = c.offer(c.held.Bytes())
	}
}

// status returns the channel's status for want. While c.held has bytes, the link also wants to write.
func (c *Conn) status(want transport.Interest) transport.Status {
	if c.held.Len() > 0 {
		want |= transport.Write
	}
	return c.channel.Status(want)
}
