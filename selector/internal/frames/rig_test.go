package frames_test

import (
	"time"

	"github.com/klink/klink/channel"
	"github.com/klink/klink/selector/internal/frames"
	"github.com/klink/klink/transport"
	"github.com/klink/klink/transport/plaintext"
)

const addr = "broker.test:9092"

var (
	start  = time.Unix(1000, 0)
	limits = frames.Limits{FrameSize: 1 << 20, Sends: 100, Budget: frames.NewBudget(1<<30, nil)}
)

// script is a socket whose every answer the test sets.
type script struct {
	holdsOutput       bool
	readErr, writeErr error
	input, output     []byte
	// piece, if set, gives the most that each call moves. Zero would block.
	piece func() int
}

func (s *script) cut(p []byte) []byte {
	if s.piece == nil {
		return p
	}
	return p[:min(len(p), s.piece())]
}

func (s *script) Read(p []byte) (int, error) {
	if len(s.input) == 0 && s.readErr != nil {
		return 0, s.readErr
	}
	n := copy(s.cut(p), s.input)
	if s.input = s.input[n:]; n == 0 {
		return 0, transport.ErrWouldBlock
	}
	return n, nil
}

func (s *script) Write(p []byte) (int, error) {
	if s.writeErr != nil {
		return 0, s.writeErr
	}
	if p = s.cut(p); len(p) == 0 {
		return 0, transport.ErrWouldBlock
	}
	s.output = append(s.output, p...)
	return len(p), nil
}

// holding is a layer that reports Output when its script says so.
type holding struct {
	transport.Layer
	socket *script
}

func (h holding) Status(want transport.Interest) transport.Status {
	return transport.Status{Socket: want, Output: h.socket.holdsOutput}
}

// link is a ready channel with its queues.
type link struct {
	frames.Queues
	channel *channel.Channel
}

func attached(socket *script) *link { return attachedWith(socket, limits) }

func attachedWith(socket *script, limits frames.Limits) *link {
	c := channel.New(addr, channel.Connecting, start)
	hold := func(lower transport.Layer, _ transport.Link) transport.Layer { return holding{lower, socket} }
	c.Attach(channel.Stack(plaintext.New, hold), socket, transport.Link{}, start)
	c.Prepare(start)
	return &link{frames.New(c, &limits), c}
}
