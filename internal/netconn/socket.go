package netconn

import (
	"time"

	"github.com/klink/klink/internal/buffer"
	"github.com/klink/klink/transport"
)

// bufferSize is the most that the socket holds in each direction, and so the most that one system call moves.
const bufferSize = 128 << 10

// memorySocket is the [transport.Socket] that the layers use in place of the real connection.
type memorySocket struct {
	in, out direction
}

// direction is the input or the output of a memorySocket.
type direction struct {
	queue buffer.Queue
	// err is the error that has ended this direction of the real connection, or nil.
	err error
	// user says who is now in the real connection's Read (for the input) or Write (for the output).
	user user
	// deadline is the one that the caller has set. The real connection has the same deadline, except while overridden
	// is set: then it has override.
	deadline, override time.Time
	overridden         bool
	setRawDeadline     func(time.Time) error
}

// overrideDeadline replaces the caller's deadline until release. The error is ignored, because a connection that does
// not support deadlines has none to replace.
func (d *direction) overrideDeadline(t time.Time) {
	d.override, d.overridden = t, true
	_ = d.setRawDeadline(t)
}

// release ends the current user's Read or Write, and restores the caller's deadline.
func (d *direction) release() {
	if d.overridden {
		_ = d.setRawDeadline(d.deadline)
	}
	d.user, d.override, d.overridden = nobody, time.Time{}, false
}

type user uint8

const (
	nobody user = iota
	caller
	background
)

func (s *memorySocket) Read(p []byte) (int, error) {
	switch {
	case !s.readable():
		return 0, transport.ErrWouldBlock
	case s.in.queue.Len() == 0:
		return 0, s.in.err
	}
	n := copy(p, s.in.queue.Bytes())
	s.in.queue.Consume(n)
	return n, nil
}

func (s *memorySocket) Write(p []byte) (int, error) {
	switch {
	case !s.writable():
		return 0, transport.ErrWouldBlock
	case s.out.err != nil:
		return 0, s.out.err
	}
	p = p[:min(len(p), bufferSize-s.out.queue.Len())]
	s.out.queue.Append(p)
	return len(p), nil
}

func (s *memorySocket) readable() bool { return s.in.queue.Len() > 0 || s.in.err != nil }

func (s *memorySocket) writable() bool {
	return s.out.err != nil || s.out.user == nobody && s.out.queue.Len() < bufferSize
}

func (s *memorySocket) sentAll() bool { return s.out.user == nobody && s.out.queue.Len() == 0 }

// hasOutput reports whether there are bytes that nobody is writing to the real connection yet.
func (s *memorySocket) hasOutput() bool {
	return s.out.queue.Len() > 0 && s.out.err == nil && s.out.user == nobody
}

// needsInput reports whether status waits for input that nobody is reading from the real connection yet.
func (s *memorySocket) needsInput(status transport.Status) bool {
	return status.Socket&transport.Read != 0 && !s.readable() && s.in.user == nobody
}

// canProceed reports whether what status waits for has happened.
func (s *memorySocket) canProceed(status transport.Status) bool {
	return status.Input ||
		status.Socket&transport.Read != 0 && s.readable() ||
		status.Socket&transport.Write != 0 && s.writable()
}
