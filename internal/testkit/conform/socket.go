package conform

import (
	"bytes"
	"errors"
	"io"

	"github.com/klink/klink/transport"
)

// socketBuffer is small, so that any frame of some size meets a full socket.
const socketBuffer = 24 << 10

// errReset stands for the system's, which differs between systems.
var errReset = errors.New("connection reset by peer")

// stream is one direction of a connection.
type stream struct {
	queued bytes.Buffer
	// end is what the reader gets after the queued bytes, and refusal what the writer gets.
	end, refusal error
	// deserted says that nobody reads any more, and that the writer has not been told.
	deserted bool
}

// Cut is a connection that ends in one of a socket's writes.
type Cut struct {
	// After is how many writes go through before that one.
	After int
	// Share is how much of it still arrives, from 0 to 1.
	Share float64
	// Reset fails the peer's reads and writes. Without it the peer reads EOF, and its writes are lost.
	Reset bool
}

// socket is one end of a connection in memory.
type socket struct {
	in, out *stream
	// stutter makes every other call block, as if the bytes or the room came just after it.
	stutter               bool
	readsNext, writesNext bool
	cut                   *Cut
	writes, moved         int
	closed                bool
}

func (s *socket) ready() (ready transport.Interest) {
	if s.in.queued.Len() > 0 || s.in.end != nil {
		ready |= transport.Read
	}
	if s.out.queued.Len() < socketBuffer || s.out.refusal != nil || s.out.deserted {
		ready |= transport.Write
	}
	return ready
}

func (s *socket) blocks(direction transport.Interest, goesNext *bool) bool {
	*goesNext = !*goesNext
	return s.ready()&direction == 0 || s.stutter && *goesNext
}

func (s *socket) Read(p []byte) (int, error) {
	switch {
	case s.blocks(transport.Read, &s.readsNext):
		return 0, transport.ErrWouldBlock
	case s.in.queued.Len() == 0:
		return 0, s.in.end
	}
	n, _ := s.in.queued.Read(p)
	s.moved += n
	return n, nil
}

func (s *socket) Write(p []byte) (int, error) {
	switch {
	case s.blocks(transport.Write, &s.writesNext):
		return 0, transport.ErrWouldBlock
	case s.out.refusal != nil:
		return 0, s.out.refusal
	case s.out.deserted || s.closed:
		s.moved += len(p)
		return len(p), nil
	}
	p = p[:min(len(p), socketBuffer-s.out.queued.Len())]
	s.moved += len(p)
	if s.writes++; s.cut != nil && s.writes > s.cut.After {
		s.out.queued.Write(p[:int(s.cut.Share*float64(len(p)))])
		s.close(s.cut.Reset)
		return len(p), nil
	}
	return s.out.queued.Write(p)
}

func (s *socket) close(reset bool) {
	if s.closed {
		return
	}
	s.closed, s.in.deserted, s.out.end = true, true, io.EOF
	if reset {
		s.out.end, s.in.refusal = errReset, errReset
	}
}
