// Package netconn drives a channel over any net.Conn, for the dialer. It adds blocking and deadlines.
//
// Layers must not block, so they read and write a socket in memory. Conn moves bytes between that socket and the
// real connection, and releases its lock while it does. A Read or a Write moves its own bytes on the caller's
// goroutine. Any other I/O that the layers need, such as reading the reply to a renewal (re-authentication), runs on
// a short-lived goroutine.
//
// To visit the channel is to call its Prepare, so that the layers can act on new input, a wake-up or a deadline.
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

// Conn is a link that has completed its set-up. While no call is in progress, it normally has no goroutine and no
// buffer. The exceptions are a buffer for unread input, and a background read that a renewal has left waiting.
type Conn struct {
	raw          net.Conn
	closeTimeout time.Duration
	record       *stats.Stream
	recordEnded  atomic.Bool
	gcCleanup    runtime.Cleanup
	// woken is set from a call of wake until its goroutine has taken mu.
	woken atomic.Bool

	// writing keeps the bytes of one Write together. It is taken before mu.
	writing sync.Mutex

	// mu guards the fields below. It is held during every call to the channel. It is never held during a
	// Read or a Write of raw.
	mu sync.Mutex
	// changed is signalled whenever a waiting call may be able to continue.
	changed sync.Cond
	channel *channel.Channel
	memorySocket
	// timer visits the channel at timerAt. While the timer is not running, timerAt is zero.
	timer   *time.Timer
	timerAt time.Time
	// renewals are those that have ended and have not been reported yet. Their hook must be called without mu.
	renewals []renewal
	// held has bytes that Write has accepted, and that the channel has not taken yet.
	held    buffer.Queue
	inWrite bool
	// callerGaveUp is set if the last Read timed out, or if a Write was interrupted.
	callerGaveUp bool
	// closed is set when Close is called. lingers is set if the link then has to linger: see [Conn.Close]. finished is
	// set once the layers have been closed for good.
	closed, lingers, finished bool
	// writeClosed is set once the sending side of raw is closed. rawClosed is set once both sides are.
	writeClosed, rawClosed bool
}

type renewal struct {
	took time.Duration
	err  error
}

// Read returns application bytes. After a timeout the link is still usable.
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
		// Readers compare with io.EOF itself, and it is normal for a broker to close an idle link.
		return n, io.EOF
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
			// The link has failed, and earlier replies may still be unread. Keep reading while the layers consume
			// input. Here they have left input unread, so fail the channel again to close it.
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

// endCall ends a Read or a Write that is about to return err, and releases mu. If err is the failure of the link,
// endCall records and returns that failure. Otherwise it returns nil.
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

// unlockAndReport releases mu, and then reports the renewals that have ended. The hooks must run without mu, because a
// hook may close the connection.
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
		c.gcCleanup.Stop()
		c.record.Closed(failure, time.Now())
	}
}

// Peer returns what is known of the broker.
func (c *Conn) Peer() transport.Peer {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.channel.Peer()
}

// LocalAddr returns the local address of the real connection.
func (c *Conn) LocalAddr() net.Addr { return c.raw.LocalAddr() }

// RemoteAddr returns the remote address of the real connection.
func (c *Conn) RemoteAddr() net.Addr { return c.raw.RemoteAddr() }

// SetDeadline sets both deadlines.
func (c *Conn) SetDeadline(t time.Time) error {
	return errors.Join(c.SetReadDeadline(t), c.SetWriteDeadline(t))
}

// SetReadDeadline sets the deadline of the caller's reads. It does not apply to the reads of a renewal.
func (c *Conn) SetReadDeadline(t time.Time) error { return c.setDeadline(&c.in, t) }

// SetWriteDeadline sets the deadline of the caller's writes.
func (c *Conn) SetWriteDeadline(t time.Time) error { return c.setDeadline(&c.out, t) }

func (c *Conn) setDeadline(d *direction, t time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	d.deadline = t
	c.changed.Broadcast()
	// If the link has failed, return no error here. The client then goes on to Read or Write, which returns the cause.
	if d.overridden || c.rawClosed && !c.closed {
		return nil
	}
	return d.setRawDeadline(t)
}

func hasPassed(deadline, now time.Time) bool { return !deadline.IsZero() && !now.Before(deadline) }
