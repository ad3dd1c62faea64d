// Package netconn drives a channel over any net.Conn, for the dialer. It adds blocking and deadlines.
//
// Layers may not block, so they are given a socket in memory. Its bytes move to and from the real connection while
// the lock is released. A Read or a Write does that on the caller's goroutine. Whatever else the layers wait for,
// such as the reply to a renewal, is done on a short-lived goroutine.
package netconn

import (
	"errors"
	"io"
	"net"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/klink/klink/channel"
	"github.com/klink/klink/internal/buffer"
	"github.com/klink/klink/internal/socket"
	"github.com/klink/klink/internal/stats"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
)

// Conn is a link that has done its set-up. While no call is in progress, it has no goroutine and no buffer but for
// unread input, or for one read that a renewal has left waiting.
type Conn struct {
	raw          net.Conn
	closeTimeout time.Duration
	record       *stats.Stream
	recordEnded  atomic.Bool
	onceDropped  runtime.Cleanup
	// woken is set while a goroutine is on its way to visit the channel.
	woken atomic.Bool

	// writing keeps the bytes of one Write together. It is taken before mu.
	writing sync.Mutex

	// mu guards the fields below. It is held in every call of the channel, and never in a Read or a Write of raw.
	mu sync.Mutex
	// changed is signalled whenever a waiting call may be able to go on.
	changed sync.Cond
	channel *channel.Channel
	memorySocket
	// timer visits the channel at timerAt, which is zero unless the timer runs.
	timer   *time.Timer
	timerAt time.Time
	// renewals have ended, and wait for their hook to be called without the lock.
	renewals []renewal
	// held has bytes that Write has accepted, and that the channel has not taken yet.
	held    buffer.Queue
	inWrite bool
	// callerGaveUp is set if the last Read has timed out, or a Write was cut short.
	callerGaveUp bool
	// closed is set when Close is called, lingers if the link then lingers, and finished once that is over.
	closed, lingers, finished bool
	// writeClosed is set once the sending side of raw is closed, and rawClosed once all of it is.
	writeClosed, rawClosed bool
}

type renewal struct {
	took time.Duration
	err  error
}

// Read returns application bytes. A timeout leaves the link unharmed.
func (c *Conn) Read(p []byte) (int, error) {
	c.mu.Lock()
	n, err := c.read(p)
	c.record.Read(p[:n])
	if !c.closed && c.channel.Ready() {
		c.callerGaveUp = err != nil
	}
	switch failure := c.endCall(err); {
	case failure == nil:
		return n, err
	case stats.IsRoutine(failure):
		return n, io.EOF // Readers compare with io.EOF itself, and a broker closes idle links as a matter of course.
	default:
		return n, asClosed(failure)
	}
}

func (c *Conn) read(p []byte) (int, error) {
	for {
		now := c.prepare()
		switch {
		case c.closed:
			return 0, net.ErrClosed
		case hasPassed(c.in.deadline, now):
			return 0, os.ErrDeadlineExceeded
		case len(p) == 0:
			return 0, nil
		case c.channel.State() == channel.Closed:
			return 0, c.channel.Err()
		}
		n, err := c.channel.Read(p)
		status := transport.Status{Socket: transport.Read}
		switch {
		case err == nil:
			return n, nil
		case !errors.Is(err, transport.ErrWouldBlock):
			c.channel.Fail(err, now)
			continue
		case c.channel.Ready():
			status = c.status(transport.Read)
		case c.readable():
			// A link that has failed is read for as long as its layers take input, for the replies that came before.
			c.channel.Fail(c.channel.Err(), now)
			continue
		}
		if !c.needsInput(status) || status.Input {
			c.await(status, c.in.deadline)
		} else if timeout := c.asCaller(&c.in, c.receive, status); timeout != nil {
			return 0, timeout
		}
	}
}

// endCall ends a Read or a Write that is about to return err, and releases mu. It returns the failure of the link,
// if err is that.
func (c *Conn) endCall(err error) *linkerr.Error {
	c.serve(c.status(0))
	c.changed.Broadcast()
	unsent := c.held.Len()
	c.unlockAndReport()
	failure, _ := errors.AsType[*linkerr.Error](err)
	if failure != nil && unsent > 0 {
		failure = socket.NotDelivered(unsent, failure)
	}
	if failure != nil {
		c.endRecord(failure)
	}
	return failure
}

// unlockAndReport calls hooks without the lock, because a hook may close the connection.
func (c *Conn) unlockAndReport() {
	var renewals []renewal
	if !c.inWrite { // A Write reports the renewal that it has waited for, before it returns.
		renewals, c.renewals = c.renewals, nil
	}
	c.mu.Unlock()
	for _, r := range renewals {
		c.record.Renewed(r.took, r.err)
	}
}

func (c *Conn) endRecord(failure *linkerr.Error) {
	if !c.recordEnded.Swap(true) {
		c.onceDropped.Stop()
		c.record.Closed(failure, time.Now())
	}
}

// Peer returns what is known of the broker.
func (c *Conn) Peer() transport.Peer {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.channel.Peer()
}

// LocalAddr is that of the connection below.
func (c *Conn) LocalAddr() net.Addr { return c.raw.LocalAddr() }

// RemoteAddr is that of the connection below.
func (c *Conn) RemoteAddr() net.Addr { return c.raw.RemoteAddr() }

// SetDeadline sets both deadlines.
func (c *Conn) SetDeadline(t time.Time) error {
	return errors.Join(c.SetReadDeadline(t), c.SetWriteDeadline(t))
}

// SetReadDeadline bounds the caller's reads, and never a renewal's.
func (c *Conn) SetReadDeadline(t time.Time) error { return c.setDeadline(&c.in, t) }

// SetWriteDeadline bounds writes.
func (c *Conn) SetWriteDeadline(t time.Time) error { return c.setDeadline(&c.out, t) }

func (c *Conn) setDeadline(d *direction, t time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	d.deadline = t
	c.changed.Broadcast()
	// After a failure there is no error here, so that the client goes on to the call that returns the cause.
	if d.overridden || c.rawClosed && !c.closed {
		return nil
	}
	return d.setRawDeadline(t)
}

func hasPassed(deadline, now time.Time) bool { return !deadline.IsZero() && !now.Before(deadline) }
