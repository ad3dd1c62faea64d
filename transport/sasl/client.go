package sasl

import (
	"cmp"
	"errors"
	"time"

	"github.com/klink/klink/internal/buffer"
	"github.com/klink/klink/internal/saslsession"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
)

// readsPerVisit is a link's share of reads while the layer reads for itself.
const readsPerVisit = 16

// client logs in, and then makes sure that the broker reads each request within a session.
//
// It holds a request back while that is not certain: until the earlier requests are answered, or until the session
// has been renewed (see client_renewal.go). An idle link does nothing, because a broker checks a session only when it
// reads a request.
type client struct {
	session *saslsession.Client
	traffic *saslsession.Traffic // nil unless a session has had an end; bytes then simply pass
	// failure is returned by Read only after the staged replies that came before it.
	failure error
	// held is set by a Write that took nothing, and cleared once a Write may go on.
	held bool
	// unflushed is set while the layer below holds part of a request.
	unflushed bool
	schedule  saslsession.Schedule
	layer

	config  *ClientConfig
	attempt *attempt // nil outside a renewal
	// ending becomes the failure once the replies to earlier requests have arrived. Nothing is written meanwhile.
	ending error
	// inputErr is why the layer's own reads have stopped.
	inputErr error
}

func (c *client) Prepare(now time.Time) (bool, error) {
	c.now = now
	if c.session == nil {
		c.session = saslsession.NewClient(c.config.Mechanism, c.config.ClientID, c.describe(c.config.AllowCleartext))
		c.open(c.session, &c.input, c.session.Begin())
	}
	switch {
	case c.failure != nil:
	case !c.loggedIn:
		c.failure = c.logIn()
	case c.traffic != nil:
		c.failure = c.keepSession()
	}
	return c.loggedIn, c.failure
}

func (c *client) logIn() error {
	talk := c.talk
	last, err := c.converse(c.now)
	if last.Done && c.login.Lifetime > 0 {
		c.schedule.Begin(talk.sentAt, c.login.Lifetime, c.config.RenewAfter)
		c.traffic = saslsession.NewTraffic()
	}
	return err
}

// keepSession is Prepare after the login.
func (c *client) keepSession() error {
	if c.writing() && c.ending == nil && c.hasEnd() && !c.now.Before(c.schedule.FinishBy) {
		// The broker would drop this request, so it must not count as sent.
		c.ending = linkerr.Errorf(linkerr.SessionExpired, "the session ended while a request was being written")
	}
	c.noteFlush()
	if !c.waiting() && c.attempt == nil {
		return nil
	}
	if c.waiting() {
		c.readAhead()
	}
	if err := c.renew(); err != nil {
		return err
	}
	if c.held = c.held && !c.mayWrite(); c.talk != nil {
		return nil
	}
	if c.ending != nil && (c.traffic.Settled() || c.inputErr != nil) {
		return c.ending
	}
	return c.inputErr
}

func (c *client) hasEnd() bool { return !c.schedule.Expiry.IsZero() }

// writing reports whether part of a request has yet to reach the socket.
func (c *client) writing() bool { return c.unflushed || !c.traffic.BetweenRequests() }

// noteFlush follows each call in which the layer below may have written.
func (c *client) noteFlush() { c.unflushed = c.unflushed && c.Layer.Status(0).Output }

// waiting reports whether the layer waits for replies. It then reads for itself, since the application may not.
func (c *client) waiting() bool { return c.held || c.talk != nil || c.ending != nil }

func (c *client) readAhead() {
	scratch := buffer.Get(buffer.ScratchSize)
	defer scratch.Release()
	for i := 0; i < readsPerVisit && c.inputErr == nil && c.traffic.HasRoom(); i++ {
		n, err := c.Layer.Read(scratch.B[:buffer.ScratchSize])
		switch {
		case errors.Is(err, transport.ErrWouldBlock):
			c.noteFlush()
			return
		case err != nil:
			c.inputErr = c.explain(err)
		default:
			c.inputErr = c.traffic.Demultiplex(scratch.B[:n])
		}
	}
}

func (c *client) Read(p []byte) (int, error) {
	switch {
	case !c.loggedIn:
		return 0, cmp.Or(c.failure, transport.ErrWouldBlock)
	case c.traffic == nil:
		return c.Layer.Read(p)
	case c.traffic.HasStaged():
		return c.traffic.TakeStaged(p), nil
	case c.failure != nil || c.talk != nil:
		return 0, cmp.Or(c.failure, transport.ErrWouldBlock)
	}
	n, err := c.Layer.Read(p)
	c.traffic.Passed(p[:n])
	c.noteFlush()
	return n, c.explain(err)
}

func (c *client) Write(p []byte) (int, error) {
	switch {
	case !c.loggedIn:
		return 0, transport.ErrWouldBlock
	case c.traffic == nil:
		return c.Layer.Write(p)
	}
	if c.held = !c.mayWrite(); c.held {
		c.fetchIfNeeded()
		return 0, transport.ErrWouldBlock
	}
	if c.hasEnd() {
		p = c.traffic.Admit(p, c.now, c.readBy())
	}
	n, err := c.Layer.Write(p)
	c.traffic.Wrote(p[:n], c.now)
	c.unflushed = c.unflushed || n > 0
	c.noteFlush()
	return n, c.explain(err)
}

// mayWrite reports whether Write may take a byte now.
func (c *client) mayWrite() bool {
	return c.talk == nil && c.ending == nil && (!c.hasEnd() || !c.traffic.BetweenRequests() || c.traffic.Fits(c.now, c.readBy()))
}

// readBy returns when the broker must have read a new request. If a renewal goes first, that is now, which none can meet.
func (c *client) readBy() time.Time {
	if c.renewalGoesFirst() {
		return c.now
	}
	return c.schedule.ReadBy
}

// explain names the end of a session, which Kafka shows by a bare close in place of a reply. The close of a link that
// was idle when its session ended is an ordinary one.
func (c *client) explain(err error) error {
	if err == nil || errors.Is(err, transport.ErrWouldBlock) || !c.hasEnd() || c.now.Before(c.schedule.Expiry) {
		return err
	}
	busy := c.traffic.AwaitsReply() || c.talk != nil && c.talkBegan.Before(c.schedule.Expiry)
	if !busy || linkerr.From(err, linkerr.Closed).Cause != linkerr.Closed {
		return err
	}
	return linkerr.Errorf(linkerr.SessionExpired, "the server closed the link in place of a reply, after the end of its session: %w", err)
}

func (c *client) Status(want transport.Interest) transport.Status {
	switch {
	case !c.loggedIn && c.talk != nil:
		return c.talk.status(0)
	case c.traffic == nil:
		return c.Layer.Status(want)
	}
	status := c.lowerStatus(want)
	status.Input = status.Input || want&transport.Read != 0 && c.traffic.HasStaged()
	status.Output = status.Output || c.ending != nil
	status.Held += c.traffic.Held()
	return withDeadline(status, c.nextStep())
}

func (c *client) lowerStatus(want transport.Interest) transport.Status {
	var own transport.Interest
	if c.inputErr == nil && c.traffic.HasRoom() {
		own = transport.Read
	}
	switch {
	case c.talk != nil:
		return c.talk.status(own)
	case c.waiting() && !c.mayWrite():
		return c.Layer.Status(own)
	default:
		return c.Layer.Status(want)
	}
}

func (c *client) Close() error {
	if c.traffic != nil {
		c.traffic.Release()
	}
	c.endAttempt()
	return c.layer.Close()
}
