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
	// holding reports whether next can make progress without reading the socket.
	holding() bool
	// paused reports whether the source has stopped reading the socket for now.
	paused() bool
}

// conversation drives one login or renewal without blocking. It repeats three steps: send the frame of the current
// action, read the peer's next frame, and run the session's Receive to get the next action. Receive runs on a
// goroutine, unless it is known to be quick.
type conversation struct {
	lower   transport.Layer
	frames  frameSource
	session saslsession.Session
	wake    func()
	// quick, unless nil, reports whether session.Receive is quick for a frame.
	quick func(frame []byte) offload.Quick
	// ctx lasts for the whole conversation, because a mechanism may keep the context that its Start was given.
	ctx    context.Context
	cancel context.CancelFunc

	// action is the current action. Its Send shrinks as it is written, and its NotBefore is cleared once it has passed.
	action saslsession.Action
	// receiving runs session.Receive. While it is running, nothing else may use session.
	receiving offload.Job[saslsession.Action]
	// timeout, if not zero, limits each call of session.Receive. receiveBy is the deadline of the current call.
	timeout   time.Duration
	receiveBy time.Time
	// sentAt is when the latest action with a frame to send was taken from the session.
	sentAt time.Time
}

// advance makes as much progress as it can without blocking, and reports whether the conversation is done.
func (c *conversation) advance(now time.Time) (bool, error) {
	done, err := c.step(now, c.quick != nil && !c.receiving.Running())
	if errors.Is(err, transport.ErrWouldBlock) {
		return false, nil
	}
	return done, err
}

// step acts on the current action, and then passes the peer's next frame to the session.
//
// mayBeQuick is false if the action is new in this visit. So a visit runs at most one quick step, and a login never
// ends in the visit that sent its last token.
func (c *conversation) step(now time.Time, mayBeQuick bool) (bool, error) {
	if c.receiving.Running() {
		action, ok := c.receiving.Take()
		if !ok && c.timeout > 0 && !now.Before(c.receiveBy) {
			// The peer accepts no other request in the middle of a login, so only a new link can try again.
			return false, mechanismTimedOut(c.timeout)
		}
		if !ok {
			return false, nil
		}
		c.setAction(action, now)
	}
	if now.Before(c.action.NotBefore) {
		return false, nil
	}
	c.action.NotBefore = time.Time{}
	err := c.send()
	switch {
	case c.action.Err != nil:
		// The last frame gets only one attempt, so that a peer that does not read cannot keep the link open.
		return false, c.action.Err
	case err != nil:
		return false, c.explain(c.preferReadError(err))
	case c.action.Done:
		return true, nil
	}
	frame, err := c.frames.next()
	if err != nil {
		return false, c.explain(err)
	}
	ctx, session := c.ctx, c.session
	if mayBeQuick && bool(c.quick(frame)) {
		c.setAction(session.Receive(ctx, frame, now), now)
		return c.step(now, false)
	}
	if c.timeout > 0 {
		c.receiveBy = now.Add(c.timeout)
	}
	c.receiving.Start(ctx, c.wake, func(context.Context) saslsession.Action {
		offload.GrowStack()
		return session.Receive(ctx, frame, now)
	})
	return false, nil
}

func (c *conversation) setAction(action saslsession.Action, now time.Time) {
	if c.action = action; len(action.Send) > 0 {
		c.sentAt = now
	}
}

func mechanismTimedOut(timeout time.Duration) error {
	failure := linkerr.Errorf(linkerr.CredentialsUnavailable, "the mechanism took over %v in a renewal", timeout)
	return failure.At("", linkerr.StageSASL)
}

func (c *conversation) end() {
	c.cancel()
	c.receiving.Cancel()
}

func (c *conversation) send() error {
	for len(c.action.Send) > 0 {
		n, err := c.lower.Write(c.action.Send)
		if err != nil {
			return err
		}
		c.action.Send = c.action.Send[n:]
	}
	c.action.Send = nil
	return nil
}

// preferReadError returns the error to report for a failed write. If the peer sent a reason before it closed, such as a
// TLS alert, that explains more than a broken pipe.
func (c *conversation) preferReadError(writeErr error) error {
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
	if c.receiving.Running() { // Another goroutine is using the session, so Interrupted must not be called.
		return linkerr.Errorf(linkerr.Closed, "the peer closed the link before our next SASL message: %w", err)
	}
	return linkerr.From(c.session.Interrupted(err), linkerr.Closed)
}

// status returns the status of the layer below, for want plus the directions that the conversation needs.
func (c *conversation) status(want transport.Interest) transport.Status {
	switch {
	case c.receiving.Running():
		return withDeadline(c.lower.Status(want), c.receiveBy)
	case !c.action.NotBefore.IsZero():
		return withDeadline(c.lower.Status(want), c.action.NotBefore)
	case len(c.action.Send) > 0:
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

// withDeadline returns status with a deadline no later than due. A zero due changes nothing.
func withDeadline(status transport.Status, due time.Time) transport.Status {
	if !due.IsZero() && (status.Deadline.IsZero() || due.Before(status.Deadline)) {
		status.Deadline = due
	}
	return status
}
