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
// The kernel reports a socket's error to only one call. If a Read and a Write are both waiting, one gets the error.
// The other gets io.EOF or EPIPE, as if the peer had closed the connection.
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
	c.recordDeadPeer(err)
	c.reading.Unlock()
	return n, c.explain(err, &c.writing)
}

func (c *tcpConn) Write(p []byte) (int, error) {
	c.writing.Lock()
	n, err := c.TCPConn.Write(p)
	c.recordDeadPeer(err)
	c.writing.Unlock()
	return n, c.explain(err, &c.reading)
}

func (c *tcpConn) recordDeadPeer(err error) {
	if err != nil && gaveUp(err) {
		c.control(func(fd uintptr) { c.deadPeer.Store(explainDeadPeer(fd, err)) })
	}
}

// explain returns the dead-peer error instead of err, if there is one. A concurrent call in the other direction may
// be about to store that error, so explain first waits for that call by taking otherCall.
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

// control calls use with the socket's descriptor. It does nothing once the connection is closed.
func (c *tcpConn) control(use func(fd uintptr)) {
	if raw, err := c.SyscallConn(); err == nil {
		_ = raw.Control(use)
	}
}
