package sasl

import (
	"context"
	"errors"
	"time"

	"github.com/klink/klink/internal/offload"
	"github.com/klink/klink/internal/saslsession"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
)

// frameSource is where a conversation gets the peer's frames.
type frameSource interface {
	// next returns a frame, or [transport.ErrWouldBlock].
	next() ([]byte, error)
	// holding reports whether next can get on without the socket.
	holding() bool
	// paused reports whether the source has stopped reading the socket for now.
	paused() bool
}

// conversation drives one login or renewal without blocking: it sends a turn, takes a frame, and has a
// goroutine work out the next turn.
type conversation struct {
	lower   transport.Layer
	frames  frameSource
	session saslsession.Session
	wake    func()
	// ctx spans all the turns, since a mechanism may keep the one that its Start was given.
	ctx    context.Context
	cancel context.CancelFunc

	turn     saslsession.Turn // its Send shrinks as it is written, and its NotBefore is cleared once past
	thinking offload.Job[saslsession.Turn]
	// timeout, unless zero, bounds the work on each turn, which must then end by thinkingDue.
	timeout     time.Duration
	thinkingDue time.Time
	// sentAt is when the last turn that has a frame began to be sent.
	sentAt time.Time
}

// advance goes as far as it can, and reports whether the conversation is done.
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
		if !ok && c.timeout > 0 && !now.Before(c.thinkingDue) {
			// The peer takes nothing else in the middle of a login, so only a new link can try again.
			return false, mechanismTimedOut(c.timeout)
		}
		if !ok {
			return false, nil
		}
		if c.turn = turn; len(turn.Send) > 0 {
			c.sentAt = now
		}
	}
	if now.Before(c.turn.NotBefore) {
		return false, nil
	}
	c.turn.NotBefore = time.Time{}
	err := c.send()
	switch {
	case c.turn.Err != nil:
		// It has had its one attempt: a peer that does not read needs no reason.
		return false, c.turn.Err
	case err != nil:
		return false, c.explain(c.lastWords(err))
	case c.turn.Done:
		return true, nil
	}
	frame, err := c.frames.next()
	if err != nil {
		return false, c.explain(err)
	}
	ctx, session := c.ctx, c.session
	if c.timeout > 0 {
		c.thinkingDue = now.Add(c.timeout)
	}
	c.thinking.Start(ctx, c.wake, func(context.Context) saslsession.Turn { return session.Receive(ctx, frame, now) })
	return false, nil
}

func mechanismTimedOut(timeout time.Duration) error {
	return linkerr.Errorf(linkerr.CredentialsUnavailable, "the mechanism took over %v in a renewal", timeout).At("", linkerr.StageSASL)
}

func (c *conversation) end() {
	c.cancel()
	c.thinking.Cancel()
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

// lastWords prefers what the peer said before it left, such as a TLS alert, to a broken pipe.
func (c *conversation) lastWords(writeErr error) error {
	if errors.Is(writeErr, transport.ErrWouldBlock) {
		return writeErr
	}
	if _, err := c.frames.next(); errors.As(err, new(*linkerr.Error)) {
		return err
	}
	return writeErr
}

func (c *conversation) explain(err error) error {
	if errors.Is(err, transport.ErrWouldBlock) || errors.As(err, new(*linkerr.Error)) {
		return err
	}
	if c.thinking.Running() { // The session belongs to that goroutine.
		return linkerr.Errorf(linkerr.Closed, "the peer closed the link before our next SASL message: %w", err)
	}
	return linkerr.From(c.session.Interrupted(err), linkerr.Closed)
}

// status adds what the conversation waits for to want.
func (c *conversation) status(want transport.Interest) transport.Status {
	switch {
	case c.thinking.Running():
		return withDeadline(c.lower.Status(want), c.thinkingDue)
	case !c.turn.NotBefore.IsZero():
		return withDeadline(c.lower.Status(want), c.turn.NotBefore)
	case len(c.turn.Send) > 0:
		return c.lower.Status(want | transport.Write)
	default:
		if !c.frames.paused() {
			want |= transport.Read
		}
		status := c.lower.Status(want)
		status.Input = status.Input || c.frames.holding()
		return status
	}
}

// withDeadline returns status with a deadline no later than due, unless that is zero.
func withDeadline(status transport.Status, due time.Time) transport.Status {
	if !due.IsZero() && (status.Deadline.IsZero() || due.Before(status.Deadline)) {
		status.Deadline = due
	}
	return status
}
