package socket

import (
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/klink/klink/linkerr"
)

// tcpConn is a blocking connection whose Read and Write both report a dead peer.
//
// The kernel gives the error to one call alone. If a Read and a Write are waiting, the other gets io.EOF or EPIPE, as
// if the peer had closed the connection.
type tcpConn struct {
	*net.TCPConn
	// reading and writing are held from the start of a call until it has set deadPeer.
	reading, writing sync.Mutex
	deadPeer         atomic.Pointer[linkerr.Error]
}

// WithDeadPeerTimeout is [SetDeadPeerTimeout] for a blocking connection. Use the result in place of c.
func WithDeadPeerTimeout(c *net.TCPConn, timeout time.Duration) net.Conn {
	wrapped := &tcpConn{TCPConn: c}
	wrapped.control(func(fd uintptr) { setDeadPeerTimeout(fd, timeout) })
	return wrapped
}

func (c *tcpConn) Read(p []byte) (int, error) {
	c.reading.Lock()
	n, err := c.TCPConn.Read(p)
	c.note(err)
	c.reading.Unlock()
	return n, c.explain(err, &c.writing)
}

func (c *tcpConn) Write(p []byte) (int, error) {
	c.writing.Lock()
	n, err := c.TCPConn.Write(p)
	c.note(err)
	c.writing.Unlock()
	return n, c.explain(err, &c.reading)
}

func (c *tcpConn) note(err error) {
	if err != nil && gaveUp(err) {
		c.control(func(fd uintptr) { c.deadPeer.Store(explainDeadPeer(fd, err)) })
	}
}

// explain returns the failure of a dead peer in place of err. A call in the other direction may have got that failure.
func (c *tcpConn) explain(err error, otherCall *sync.Mutex) error {
	if err == nil {
		return nil
	}
	// No call blocks on a socket that is disconnected, so the wait for the lock is short.
	var ended bool
	if c.control(func(fd uintptr) { ended = disconnected(fd) }); ended {
		otherCall.Lock()
		defer otherCall.Unlock()
	}
	if failure := c.deadPeer.Load(); failure != nil {
		return failure
	}
	return err
}

// control does nothing once the connection is closed.
func (c *tcpConn) control(use func(fd uintptr)) {
	if raw, err := c.SyscallConn(); err == nil {
		_ = raw.Control(use)
	}
}
