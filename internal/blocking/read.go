package blocking

import (
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/klink/klink/linkerr"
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
	c.report(err)
	// Readers compare with io.EOF itself, and a broker closes idle links as a matter of course.
	if isPlainClose(err) {
		return n, io.EOF
	}
	return n, err
}

func isPlainClose(err error) bool {
	failure, ok := errors.AsType[*linkerr.Error](err)
	return ok && failure.Cause == linkerr.Closed && failure.Stage == linkerr.StageData && errors.Is(failure, io.EOF)
}

func (c *Conn) read(p []byte) (n int, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer func() { c.settings.Record.Read(p[:n]) }()
	for {
		switch {
		case c.closed:
			return 0, net.ErrClosed
		case hasPassed(c.readDeadline):
			return 0, os.ErrDeadlineExceeded
		case len(p) == 0:
			return 0, nil
		case len(c.held) > 0:
			n := copy(p, c.held)
			if c.held = c.held[n:]; len(c.held) == 0 {
				c.held = nil
			}
			return n, nil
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
	case who == theCaller && isDeadline(err):
		return n, err
	default:
		c.endInput(c.explain(err))
	}
	return n, nil
}

// isDeadline tells a deadline from the kernel's timeout, with which TCP gives up on a peer that has gone silent.
func isDeadline(err error) bool { return isTimeout(err) && !errors.Is(err, syscall.ETIMEDOUT) }

// endInput keeps the first reason. It must not pass for a timeout, or a reader would try again for ever.
// The caller holds mu.
func (c *Conn) endInput(failure *linkerr.Error) {
	if c.readErr != nil {
		return
	}
	final := *failure
	if isTimeout(failure) {
		final.Err = errors.New(failure.Err.Error())
	}
	c.readErr = &final
}

// sort follows input, and returns how much of it passes straight to the application.
func (c *Conn) sort(input []byte) (passed int) {
	var err error
	switch {
	case len(input) == 0:
	case c.opening != nil:
		if err = c.opening.read(input); c.opening.isOver() {
			c.opening = nil
		}
	case c.traffic == nil:
	case c.traffic.Renewing():
		err, input = c.traffic.Sift(input), nil
	case c.traffic.HasStaged():
		c.holdBehindStaged(input)
		input = nil
	default:
		c.traffic.Passed(input)
	}
	if err != nil {
		c.abort(err)
		return 0
	}
	return len(input)
}

// holdBehindStaged is for a read that outlasted a renewal, whose end staged the first bytes of a frame.
func (c *Conn) holdBehindStaged(input []byte) {
	var start [8]byte
	for c.traffic.HasStaged() {
		c.held = append(c.held, start[:c.traffic.TakeStaged(start[:])]...)
	}
	c.traffic.Passed(input)
	c.held = append(c.held, input...)
}
