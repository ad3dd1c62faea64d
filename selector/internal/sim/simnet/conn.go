package simnet

import (
	"bytes"
	"cmp"
	"io"
	"net/netip"
	"syscall"
	"time"

	"github.com/klink/klink/transport"
)

// Conn is one end of a connection. It behaves as on Linux: bytes that have arrived can be read after a reset, a
// socket's error is reported once, and a close with unread input sends a reset.
type Conn struct {
	net           *Network
	host          *Host
	name          string
	fd            int
	peer          *Conn
	local, remote netip.AddrPort

	// input holds the bytes that can be read, followed by the bytes in flight.
	input           bytes.Buffer
	arrived, read   int
	arrivalPending  bool // a call of arrive is scheduled
	stalledUntil    time.Duration
	sentEnd, sawEnd bool
	connecting      bool
	closed          bool
	broken, cut     bool
	err             error

	hook   func()
	hookAt int
}

// FD returns the descriptor.
func (c *Conn) FD() int { return c.fd }

// Addrs returns the two ends.
func (c *Conn) Addrs() (local, remote netip.AddrPort) { return c.local, c.remote }

// Peer returns the other end.
func (c *Conn) Peer() *Conn { return c.peer }

// Arrived returns how many bytes have reached this end.
func (c *Conn) Arrived() int { return c.arrived }

// Written returns how many bytes this end's writes have taken.
func (c *Conn) Written() int { return c.peer.read + c.peer.input.Len() }

// Ended reports whether the connection has failed or been cut, or the other end has closed its write side.
func (c *Conn) Ended() bool { return c.broken || c.cut || c.peer.sentEnd }

// ConnectError returns how a connect ended.
func (c *Conn) ConnectError() error {
	c.use("connect")
	if c.connecting && !c.broken {
		panic(c.name + " asks how a connect ended before it has")
	}
	return c.takeError()
}

func (c *Conn) Read(p []byte) (int, error) {
	c.use("read")
	if n := min(len(p), c.arrived-c.read); n > 0 {
		c.read += copy(p, c.input.Next(n))
		return c.transferred("read", n), nil
	}
	if c.broken || c.sawEnd {
		return 0, cmp.Or(c.takeError(), io.EOF)
	}
	return 0, transport.ErrWouldBlock
}

func (c *Conn) Write(p []byte) (int, error) {
	c.use("write")
	switch {
	case c.broken || c.sentEnd:
		return 0, cmp.Or(c.takeError(), error(syscall.EPIPE))
	case c.room() == 0:
		return 0, transport.ErrWouldBlock
	}
	n := c.net.piece(min(len(p), c.room()))
	c.peer.input.Write(p[:n])
	c.peer.scheduleArrival()
	return c.transferred("wrote", n), nil
}

// CloseWrite sends the end of the stream, behind what has been written.
func (c *Conn) CloseWrite() error {
	c.use("shutdown")
	if c.broken {
		return syscall.ENOTCONN
	}
	c.sentEnd = true
	c.peer.scheduleArrival()
	return nil
}

// Close frees the descriptor.
func (c *Conn) Close() error {
	c.use("close")
	c.net.Note(c.name, "closed with unread", c.arrived-c.read)
	c.host.release(c.fd)
	c.closed, c.sentEnd = true, true
	if c.arrived > c.read {
		c.Reset()
	}
	c.peer.scheduleArrival()
	return nil
}

// Stall delays the bytes in flight to this end for d.
func (c *Conn) Stall(d time.Duration) { c.stalledUntil = c.net.Now() + d }

// Reset fails both ends. The bytes in flight are lost.
func (c *Conn) Reset() {
	c.fail(syscall.ECONNRESET)
	c.peer.fail(syscall.ECONNRESET)
}

// Cut gives both ends an EOF, as when a proxy between them dies. The bytes in flight are lost, and their sender gets
// a reset.
func (c *Conn) Cut() {
	c.sawEnd, c.cut, c.peer.sawEnd, c.peer.cut = true, true, true, true
}

// OnArrival calls do when exactly offset bytes have reached this end, and another byte is about to.
func (c *Conn) OnArrival(offset int, do func()) { c.hook, c.hookAt = do, offset }

func (c *Conn) use(call string) {
	if c.closed {
		panic(c.name + " calls " + call + " on a closed socket")
	}
	c.net.step(c.name)
}

func (c *Conn) transferred(how string, n int) int {
	c.net.idleSteps = 0
	c.net.Note(c.name, how, n)
	return n
}

func (c *Conn) fail(err error) {
	if !c.broken {
		c.broken, c.err = true, err
	}
}

func (c *Conn) takeError() (err error) {
	err, c.err = c.err, nil
	return err
}

func (c *Conn) room() int { return c.net.conditions.Window - c.peer.input.Len() }

func (c *Conn) readiness() (ready transport.Interest) {
	if c.broken || c.sawEnd || c.arrived > c.read {
		ready |= transport.Read
	}
	if c.broken || !c.connecting && c.room() > 0 {
		ready |= transport.Write
	}
	return ready
}

func (c *Conn) inFlight() int { return c.peer.Written() - c.arrived }

// scheduleArrival schedules the arrival of the next piece, or of the EOF if no bytes are in flight.
func (c *Conn) scheduleArrival() {
	if !c.arrivalPending && !c.peer.broken && (c.inFlight() > 0 || c.peer.sentEnd && !c.sawEnd) {
		c.arrivalPending = true
		c.net.After(max(c.net.latency(), c.stalledUntil-c.net.Now()), c.arrive)
	}
}

func (c *Conn) arrive() {
	c.arrivalPending = false
	defer c.scheduleArrival()
	switch {
	case c.peer.broken || c.net.Now() < c.stalledUntil:
	case c.inFlight() == 0:
		c.sawEnd = true
	case c.closed:
		c.Reset()
	case c.cut:
		c.peer.fail(syscall.EPIPE)
	case c.hook == nil:
		c.arrived += c.net.piece(c.inFlight())
	case c.arrived < c.hookAt:
		c.arrived += c.net.piece(min(c.inFlight(), c.hookAt-c.arrived))
	default:
		do := c.hook
		c.hook = nil
		do()
	}
}
