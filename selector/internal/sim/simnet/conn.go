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

// Conn is one end of a connection. It follows Linux: what has arrived can be read after a reset, a socket's
// error is reported once, and a close with unread input resets.
type Conn struct {
	net           *Network
	host          *Host
	name          string
	fd            int
	peer          *Conn
	local, remote netip.AddrPort

	// input has the bytes that can be read, and behind them those on their way.
	input             bytes.Buffer
	arrived, read     int
	carrying          bool // an event will bring more
	stalledUntil      time.Duration
	sentEnd, sawEnd   bool
	connecting        bool
	closed            bool
	broken, cutAdrift bool
	err               error

	trap   func()
	trapAt int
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

// Forsaken reports whether the connection has failed, or the other end has stopped writing for good.
func (c *Conn) Forsaken() bool { return c.broken || c.cutAdrift || c.peer.sentEnd }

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
		return c.moved("read", n), nil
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
	c.peer.expect()
	return c.moved("wrote", n), nil
}

// CloseWrite sends the end of the stream, behind what has been written.
func (c *Conn) CloseWrite() error {
	c.use("shutdown")
	if c.broken {
		return syscall.ENOTCONN
	}
	c.sentEnd = true
	c.peer.expect()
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
	c.peer.expect()
	return nil
}

// Stall holds back what is on its way to this end.
func (c *Conn) Stall(d time.Duration) { c.stalledUntil = c.net.Now() + d }

// Reset fails both ends. What is on its way is lost.
func (c *Conn) Reset() {
	c.fail(syscall.ECONNRESET)
	c.peer.fail(syscall.ECONNRESET)
}

// Cut shows both ends the end of the stream, as a proxy does that dies. What is on its way is lost, and
// earns its sender a reset.
func (c *Conn) Cut() {
	c.sawEnd, c.cutAdrift, c.peer.sawEnd, c.peer.cutAdrift = true, true, true, true
}

// OnArrival has do called when exactly offset bytes have reached this end, and another is about to.
func (c *Conn) OnArrival(offset int, do func()) { c.trap, c.trapAt = do, offset }

func (c *Conn) use(call string) {
	if c.closed {
		panic(c.name + " calls " + call + " on a closed socket")
	}
	c.net.step(c.name)
}

func (c *Conn) moved(how string, n int) int {
	c.net.fruitless = 0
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

func (c *Conn) onTheWay() int { return c.peer.Written() - c.arrived }

// expect arranges for the next piece to arrive, or else the end of the stream.
func (c *Conn) expect() {
	if !c.carrying && !c.peer.broken && (c.onTheWay() > 0 || c.peer.sentEnd && !c.sawEnd) {
		c.carrying = true
		c.net.After(max(c.net.latency(), c.stalledUntil-c.net.Now()), c.arrive)
	}
}

func (c *Conn) arrive() {
	c.carrying = false
	defer c.expect()
	switch {
	case c.peer.broken || c.net.Now() < c.stalledUntil:
	case c.onTheWay() == 0:
		c.sawEnd = true
	case c.closed:
		c.Reset()
	case c.cutAdrift:
		c.peer.fail(syscall.EPIPE)
	case c.trap == nil:
		c.arrived += c.net.piece(c.onTheWay())
	case c.arrived < c.trapAt:
		c.arrived += c.net.piece(min(c.onTheWay(), c.trapAt-c.arrived))
	default:
		do := c.trap
		c.trap = nil
		do()
	}
}
