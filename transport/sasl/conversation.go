package sasl

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/klink/klink/internal/buffer"
	"github.com/klink/klink/internal/framing"
	"github.com/klink/klink/internal/offload"
	"github.com/klink/klink/internal/saslsession"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
)

// conversation drives a session without blocking: it sends a turn, reads a frame, and has a goroutine work
// out the next turn.
type conversation struct {
	lower        transport.Layer
	session      saslsession.Session
	wake         func()
	failureDelay time.Duration
	// ctx spans all the turns, since a mechanism may keep the one that its Start was given.
	ctx    context.Context
	cancel context.CancelFunc

	turn      saslsession.Turn // its Send shrinks as it is written
	assembler framing.Assembler
	thinking  offload.Job[saslsession.Turn]
	// arrivedAt starts the delay of a refusal, which so hides how long the mechanism took.
	arrivedAt time.Time
}

func newConversation(lower transport.Layer, session saslsession.Session, wake func(), failureDelay time.Duration) *conversation {
	c := &conversation{lower: lower, session: session, wake: wake, failureDelay: failureDelay, turn: session.Begin()}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c
}

// advance goes as far as it can, and reports whether the login is done.
func (c *conversation) advance(now time.Time) (bool, error) {
	done, err := c.step(now)
	if errors.Is(err, transport.ErrWouldBlock) {
		return false, nil
	}
	return done, err
}

func (c *conversation) step(now time.Time) (bool, error) {
	if c.thinking.Running() {
		turn, ok := c.thinking.Take()
		if !ok {
			return false, nil
		}
		c.turn = turn
	}
	if c.turn.Err != nil {
		return false, c.refuse(now)
	}
	if err := c.send(); err != nil {
		return false, c.explain(c.lastWords(err))
	}
	if c.turn.Done {
		return true, nil
	}
	frame, err := c.receive()
	if err != nil {
		return false, c.explain(err)
	}
	c.arrivedAt = now
	session, ctx := c.session, c.ctx
	c.thinking.Start(ctx, c.wake, func(context.Context) saslsession.Turn {
		return session.Receive(ctx, frame, now)
	})
	return false, nil
}

func (c *conversation) refuse(now time.Time) error {
	if now.Before(c.refuseAt()) {
		return transport.ErrWouldBlock
	}
	_ = c.send() // One attempt: a peer that does not read needs no reason.
	return c.turn.Err
}

func (c *conversation) refuseAt() time.Time {
	if c.turn.Delay {
		return c.arrivedAt.Add(c.failureDelay)
	}
	return c.arrivedAt
}

func (c *conversation) send() error {
	for len(c.turn.Send) > 0 {
		n, err := c.lower.Write(c.turn.Send)
		if err != nil {
			return err
		}
		c.turn.Send = c.turn.Send[n:]
	}
	c.turn.Send = nil
	return nil
}

// receive reads one frame and not a byte more, since what follows it may be the application's.
func (c *conversation) receive() ([]byte, error) {
	const scratchSize = 16 << 10
	scratch := buffer.Get(scratchSize)
	defer scratch.Release()
	for {
		n, err := c.lower.Read(scratch.B[:min(c.assembler.Missing(), scratchSize)])
		if err != nil {
			return nil, err
		}
		frame, _, err := c.assembler.Feed(scratch.B[:n], saslsession.MaxFrameSize)
		if err != nil {
			return nil, beforeLogin(err)
		}
		if frame != nil {
			payload := bytes.Clone(frame.B)
			frame.Release()
			return payload, nil
		}
	}
}

// beforeLogin corrects the advice for a limit that no setting raises.
func beforeLogin(err error) error {
	failure := linkerr.From(err, linkerr.Protocol)
	if failure.Cause == linkerr.FrameTooLarge {
		failure.Hint = "no frame of a login is this large: check that the peer speaks Kafka's protocol"
	}
	return failure
}

// lastWords prefers what the peer said before it left, such as a TLS alert, to a broken pipe.
func (c *conversation) lastWords(writeErr error) error {
	if errors.Is(writeErr, transport.ErrWouldBlock) {
		return writeErr
	}
	if _, err := c.receive(); errors.As(err, new(*linkerr.Error)) {
		return err
	}
	return writeErr
}

func (c *conversation) explain(err error) error {
	if errors.Is(err, transport.ErrWouldBlock) || errors.As(err, new(*linkerr.Error)) {
		return err
	}
	return linkerr.From(c.session.Interrupted(err), linkerr.Closed)
}

func (c *conversation) status() transport.Status {
	switch {
	case c.thinking.Running():
		return c.lower.Status(0)
	case c.turn.Err != nil:
		status := c.lower.Status(0)
		if status.Deadline.IsZero() || c.refuseAt().Before(status.Deadline) {
			status.Deadline = c.refuseAt()
		}
		return status
	case len(c.turn.Send) > 0:
		return c.lower.Status(transport.Write)
	default:
		return c.lower.Status(transport.Read)
	}
}

func (c *conversation) end() {
	c.cancel()
	c.thinking.Cancel()
	c.assembler.Reset()
}
