package blocking

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/klink/klink/internal/saslsession"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
)

// Conn is a link that has done its set-up, and renews its session inside Write.
// Outside a renewal it has no goroutine and no buffer.
type Conn struct {
	settings   Settings
	raw, lower net.Conn // the same, without TLS
	answered   bool     // in the login
	// ctx ends with the link, and with it a renewal.
	ctx    context.Context
	cancel context.CancelFunc

	recordEnded atomic.Bool
	onceDropped runtime.Cleanup

	// writing keeps each Write whole, and guards the outbound half of traffic.
	writing sync.Mutex
	// owed lets one request follow each renewal, however short the session.
	owed bool

	mu sync.Mutex
	// changed is signalled at every change of what mu guards.
	changed         sync.Cond
	peer            transport.Peer
	opening         *opening             // nil with SASL, or once it has nothing to tell
	traffic         *saslsession.Traffic // nil if the session has no end
	renewAt, expiry time.Time
	reader          reader
	held            []byte // input that goes ahead of whatever is staged

	readDeadline, writeDeadline time.Time
	// readErr is reported only after the staged replies that came before it.
	readErr, writeErr error
	closed            bool
}

func newConn(raw net.Conn, settings Settings) *Conn {
	c := &Conn{settings: settings, raw: raw, lower: raw}
	c.peer = transport.Peer{Addr: settings.Addr, Local: addrPort(raw.LocalAddr()), Remote: addrPort(raw.RemoteAddr())}
	c.changed.L = &c.mu
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c
}

func addrPort(addr net.Addr) netip.AddrPort {
	tcp, _ := addr.(*net.TCPAddr)
	ends := tcp.AddrPort()
	return netip.AddrPortFrom(ends.Addr().Unmap(), ends.Port())
}

// Peer returns what is known of the broker.
func (c *Conn) Peer() transport.Peer {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.peer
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
func (c *Conn) SetReadDeadline(t time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.readDeadline = t
	c.changed.Broadcast()
	if c.reader == theRenewal {
		return nil
	}
	return c.unlessAborted(c.raw.SetReadDeadline(t))
}

// SetWriteDeadline bounds writes, with any renewal that they wait for.
func (c *Conn) SetWriteDeadline(t time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.writeDeadline = t
	c.changed.Broadcast()
	return c.unlessAborted(c.raw.SetWriteDeadline(t))
}

// unlessAborted lets a client that sets a deadline before each call go on to the call, which has the last
// replies and the cause. The caller holds mu.
func (c *Conn) unlessAborted(err error) error {
	if c.writeErr != nil && !c.closed {
		return nil
	}
	return err
}

// Close ends the link, and any Read, Write or renewal on it.
func (c *Conn) Close() error {
	c.mu.Lock()
	wasClosed, hadFailed := c.closed, c.writeErr != nil
	c.closed, c.held = true, nil
	lower := c.lower
	if c.traffic != nil {
		if c.traffic.Renewing() {
			lower = c.raw // TLS would wait to say farewell to a broker that may not be reading.
		}
		c.traffic.Release()
	}
	c.changed.Broadcast()
	c.mu.Unlock()
	c.cancel()
	if wasClosed {
		return net.ErrClosed
	}
	defer c.endRecord(nil)
	// A farewell that cannot be sent is no failure to close.
	if err := lower.Close(); !hadFailed && c.lower == c.raw {
		return err
	}
	return nil
}

// abort ends a link whose stream can no longer be trusted. The caller holds mu.
func (c *Conn) abort(reason error) {
	failure := c.explain(reason)
	if c.writeErr == nil {
		c.writeErr = failure
	}
	c.endInput(failure)
	c.cancel()
	c.raw.Close()
	c.changed.Broadcast()
}

// explain gives an error its cause. The caller holds mu.
func (c *Conn) explain(err error) *linkerr.Error {
	now := time.Now()
	failure := linkerr.From(saslsession.ExplainClose(err, c.expiry, now), linkerr.Closed).At(c.settings.Addr, linkerr.StageData)
	if c.opening != nil {
		return c.opening.guess.Explain(failure, now)
	}
	return failure
}

// report ends the link's record if err, which a Read or a Write is about to return, is the link's end.
func (c *Conn) report(err error) {
	if failure, ok := errors.AsType[*linkerr.Error](err); ok {
		c.endRecord(failure)
	}
}

// endRecord runs hooks, which may close the link, so the caller holds no lock.
func (c *Conn) endRecord(failure *linkerr.Error) {
	if !c.recordEnded.Swap(true) {
		c.onceDropped.Stop()
		c.settings.Record.Closed(failure, time.Now())
	}
}

// wait returns at the next change, or at deadline unless that is zero. The caller holds mu.
func (c *Conn) wait(deadline time.Time) {
	if !deadline.IsZero() {
		defer time.AfterFunc(time.Until(deadline), func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.changed.Broadcast()
		}).Stop()
	}
	c.changed.Wait()
}

func hasPassed(deadline time.Time) bool { return !deadline.IsZero() && !time.Now().Before(deadline) }

func isTimeout(err error) bool {
	failure, ok := errors.AsType[net.Error](err)
	return ok && failure.Timeout()
}
