package conform

import (
	"bytes"
	"errors"
	"io"

	"github.com/klink/klink/transport"
)

// socketBuffer is small, so that a frame of moderate size fills the socket.
const socketBuffer = 24 << 10

// errReset stands in for the system's reset error, which differs between systems.
var errReset = errors.New("connection reset by peer")

// stream is one direction of a connection.
type stream struct {
	queued bytes.Buffer
	// readErr is what the reader gets after the queued bytes. writeErr is what the writer gets.
	readErr, writeErr error
	// readerClosed says that the reader has closed. Unless writeErr is set, writes succeed and are discarded.
	readerClosed bool
}

// Cut describes how a connection ends during one of a socket's writes.
type Cut struct {
	// After is how many writes succeed before the write that is cut.
	After int
	// Share is the part of the cut write that still arrives, from 0 to 1.
	Share float64
	// Reset fails the peer's reads and writes. Without it the peer reads EOF, and its writes are lost.
	Reset bool
}

// socket is one end of a connection in memory.
type socket struct {
	in, out *stream
	// blockAlternately makes every second call block, as if the input or the room arrived just after that call.
	blockAlternately      bool
	readsNext, writesNext bool
	cut                   *Cut
	writes, moved         int
	closed                bool
}

func (s *socket) ready() (ready transport.Interest) {
	if s.in.queued.Len() > 0 || s.in.readErr != nil {
		ready |= transport.Read
	}
	if s.out.queued.Len() < socketBuffer || s.out.writeErr != nil || s.out.readerClosed {
		ready |= transport.Write
	}
	return ready
}

func (s *socket) blocks(direction transport.Interest, goesNext *bool) bool {
	*goesNext = !*goesNext
	return s.ready()&direction == 0 || s.blockAlternately && *goesNext
}

func (s *socket) Read(p []byte) (int, error) {
	switch {
	case s.blocks(transport.Read, &s.readsNext):
		return 0, transport.ErrWouldBlock
	case s.in.queued.Len() == 0:
		return 0, s.in.readErr
	}
	n, _ := s.in.queued.Read(p)
	s.moved += n
	return n, nil
}

func (s *socket) Write(p []byte) (int, error) {
	switch {
	case s.blocks(transport.Write, &s.writesNext):
		return 0, transport.ErrWouldBlock
	case s.out.writeErr != nil:
		return 0, s.out.writeErr
	case s.out.readerClosed || s.closed:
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
	s.closed, s.in.readerClosed, s.out.readErr = true, true, io.EOF
	if reset {
		s.out.readErr, s.in.writeErr = errReset, errReset
	}
}
