package blocking

import (
	"net"
	"os"

	"github.com/klink/klink/linkerr"
)

// Write sends p, and renews the session first where that is due between two frames. A write that times out
// ends the link, unless its deadline had passed before it began.
func (c *Conn) Write(p []byte) (int, error) {
	n, err := c.write(p)
	c.report(err)
	if isTimeout(err) {
		return n, timeoutError{err}
	}
	return n, err
}

// timeoutError is a [net.Error] in its own right, since callers assert that type.
type timeoutError struct{ error }

func (timeoutError) Timeout() bool   { return true }
func (timeoutError) Temporary() bool { return false }
func (e timeoutError) Unwrap() error { return e.error }

func (c *Conn) write(p []byte) (written int, err error) {
	c.writing.Lock()
	defer c.writing.Unlock()
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.closed && c.writeErr == nil && hasPassed(c.writeDeadline) {
		return 0, os.ErrDeadlineExceeded
	}
	for {
		due := !c.owed && hasPassed(c.renewAt)
		switch {
		case c.closed:
			return written, net.ErrClosed
		case c.writeErr != nil:
			return written, c.writeErr
		case written == len(p):
			return written, nil
		case !due:
			written += c.writeRequests(p[written:])
		case c.traffic.BetweenRequests():
			c.renew()
		default:
			written += c.writeRequests(c.traffic.UpToBoundary(p[written:]))
		}
	}
}

// writeRequests notes p before it goes, since a reply could otherwise be read first. The caller holds mu.
func (c *Conn) writeRequests(p []byte) int {
	switch {
	case c.opening != nil:
		c.opening.wrote(p)
	case c.traffic != nil:
		c.traffic.Wrote(p)
	}
	c.owed = false
	n := c.writeBelow(p)
	c.settings.Record.Wrote(p[:n])
	return n
}

// writeBelow leaves any error in writeErr. The caller holds mu, which is given up meanwhile.
func (c *Conn) writeBelow(p []byte) int {
	c.mu.Unlock()
	n, err := c.lower.Write(p)
	c.mu.Lock()
	switch {
	case err == nil || c.writeErr != nil:
	case isTimeout(err):
		c.abortWrite(err)
	default:
		// Reading stays open, for the replies that arrived before the peer left.
		c.writeErr = c.explain(err)
		c.changed.Broadcast()
	}
	return n
}

// abortWrite ends the link: part of a frame, or of a renewal, has gone and cannot be taken back.
func (c *Conn) abortWrite(timeout error) {
	c.abort(linkerr.Errorf(linkerr.Timeout, "a write has timed out: %w", timeout))
}
