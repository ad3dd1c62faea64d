package blocking

import (
	"net"
	"os"
	"time"
)

// reader is who is inside the Read of the connection below.
type reader uint8

const (
	nobody reader = iota
	theCaller
	theRenewal
)

// Read returns the application's bytes alone. A timeout leaves the link unharmed.
func (c *Conn) Read(p []byte) (int, error) {
	n, err := c.read(p)
	return n, c.report(err)
}

func (c *Conn) read(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for {
		switch {
		case c.closed:
			return 0, net.ErrClosed
		case hasPassed(c.readDeadline):
			return 0, os.ErrDeadlineExceeded
		case len(p) == 0:
			return 0, nil
		case c.traffic != nil && c.traffic.HasStaged():
			return c.traffic.TakeStaged(p), nil
		case c.readErr != nil:
			return 0, c.readErr
		case c.reader != nobody:
			c.wait(c.readDeadline)
		default:
			if n, timeout := c.readBelow(p, theCaller); n > 0 || timeout != nil {
				return n, timeout
			}
		}
	}
}

// readBelow reads once, and returns how much of p is the application's to take now. Any error but the
// caller's own timeout is left in readErr. The caller holds mu, which is given up meanwhile.
func (c *Conn) readBelow(p []byte, who reader) (n int, timeout error) {
	c.reader = who
	if who == theRenewal {
		// A connection without deadlines has none to clear.
		_ = c.raw.SetReadDeadline(time.Time{})
		defer func() { _ = c.raw.SetReadDeadline(c.readDeadline) }()
	}
	c.mu.Unlock()
	n, err := c.lower.Read(p)
	c.mu.Lock()
	c.reader = nobody
	c.changed.Broadcast()
	if c.closed {
		return 0, nil
	}
	n = c.sort(p[:n])
	switch {
	case err == nil || c.readErr != nil:
	case who == theCaller && isTimeout(err):
		return n, err
	default:
		c.readErr = c.explain(err)
	}
	return n, nil
}

// sort follows input, and returns how much of it passes straight to the application.
func (c *Conn) sort(input []byte) (passed int) {
	var err error
	switch {
	case len(input) == 0:
	case c.opening != nil:
		if err = c.opening.read(input); c.opening.guess.Dismissed() {
			c.opening = nil
		}
	case c.traffic == nil:
	case c.traffic.Renewing():
		err, input = c.traffic.Sift(input), nil
	default:
		c.traffic.Passed(input)
	}
	if err != nil {
		c.abort(err)
		return 0
	}
	return len(input)
}
