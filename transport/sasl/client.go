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

// readsPerVisit limits the reads of one readAhead call, so that a busy link does not delay the other links.
const readsPerVisit = 16

// client is the client's SASL layer. It logs in, and then makes sure that the broker reads each request before the
// session expires.
//
// If the broker might read a request too late, the layer holds the request back. It does so until the earlier requests
// have been answered, or the session has been renewed (see client_renewal.go). An idle link does not renew, because a
// broker checks the session only when it reads a request.
type client struct {
	session *saslsession.Client
	// traffic is nil if the first session does not expire. Read and Write then pass bytes straight through.
	traffic *saslsession.Traffic
	// failure is returned by Read only after the staged replies that came before it.
	failure error
	// writeHeld is set when Write holds a request back, and cleared once Write may accept it.
	writeHeld bool
	// unflushed is set while the layer below holds part of a request.
	unflushed bool
	schedule  saslsession.Schedule
	layer

	config  *ClientConfig
	attempt *attempt // nil outside a renewal
	// pendingFailure becomes failure once the replies to earlier requests have arrived. Nothing is written while it is
	// set.
	pendingFailure error
	// inputErr is the error that stopped readAhead.
	inputErr error
}

func (c *client) Prepare(now time.Time) (bool, error) {
	c.now = now
	if c.session == nil {
		c.session = saslsession.NewClient(c.config.Mechanism, c.config.ClientID, c.describe(c.config.AllowCleartext))
		c.open(c.session, &c.input, c.session.Begin())
		c.conv.quick = c.session.Quick // Renewals are too rare to gain from this.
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
	conv := c.conv
	last, err := c.converse(c.now)
	if last.Done && c.login.Lifetime > 0 {
		c.schedule.Begin(conv.sentAt, c.login.Lifetime, c.config.RenewAfter)
		c.traffic = saslsession.NewTraffic()
	}
	return err
}

// keepSession is Prepare after the login. The order of its steps matters:
//
//  1. It checks for a partly sent request before noteFlush, because a flush after FinishBy is too late.
//  2. It reads before it renews, because the renewal's reply arrives among the application's replies.
//  3. It reports a failure last, and not during a conversation, whose own error is more specific.
func (c *client) keepSession() error {
	if c.writing() && c.pendingFailure == nil && c.hasEnd() && !c.now.Before(c.schedule.FinishBy) {
		// The broker would drop this request, so it must not count as sent.
		c.pendingFailure = linkerr.Errorf(linkerr.SessionExpired, "the session ended while a request was being written")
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
	if c.writeHeld = c.writeHeld && !c.mayWrite(); c.conv != nil {
		return nil
	}
	if c.pendingFailure != nil && (c.traffic.Settled() || c.inputErr != nil) {
		return c.pendingFailure
	}
	return c.inputErr
}

// hasEnd reports whether the current session expires.
func (c *client) hasEnd() bool { return !c.schedule.Expiry.IsZero() }

// writing reports whether part of a request has yet to reach the socket.
func (c *client) writing() bool { return c.unflushed || !c.traffic.BetweenRequests() }

// noteFlush updates unflushed. It must be called after each call in which the layer below may have written.
func (c *client) noteFlush() { c.unflushed = c.unflushed && c.Layer.Status(0).Output }

// waiting reports whether the layer is waiting for replies. It then reads them itself, because the application may not
// be reading.
func (c *client) waiting() bool { return c.writeHeld || c.conv != nil || c.pendingFailure != nil }

// readAhead reads from the layer below into traffic, which separates the renewal's replies from the application's.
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
	case c.failure != nil || c.conv != nil:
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
	if c.writeHeld = !c.mayWrite(); c.writeHeld {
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

// mayWrite reports whether Write may accept a byte now. A request that has been started may be continued. A new request
// must be one that the broker will read in time.
func (c *client) mayWrite() bool {
	return c.conv == nil && c.pendingFailure == nil &&
		(!c.hasEnd() || !c.traffic.BetweenRequests() || c.traffic.Fits(c.now, c.readBy()))
}

// readBy returns the time by which the broker must have read a new request. If a renewal has to go first, it returns
// the current time. No request can meet that, so all are held back.
func (c *client) readBy() time.Time {
	if c.renewalGoesFirst() {
		return c.now
	}
	return c.schedule.ReadBy
}

// explain turns a close into [linkerr.SessionExpired] if the session has expired and a reply was due. Kafka reports an
// expired session only by closing the link. If the link was idle when its session expired, the close is an ordinary
// one.
func (c *client) explain(err error) error {
	if err == nil || errors.Is(err, transport.ErrWouldBlock) || !c.hasEnd() || c.now.Before(c.schedule.Expiry) {
		return err
	}
	busy := c.traffic.AwaitsReply() || c.conv != nil && c.convBegan.Before(c.schedule.Expiry)
	if !busy || linkerr.From(err, linkerr.Closed).Cause != linkerr.Closed {
		return err
	}
	return linkerr.Errorf(linkerr.SessionExpired,
		"the server closed the link in place of a reply, after the end of its session: %w", err)
}

func (c *client) Status(want transport.Interest) transport.Status {
	switch {
	case !c.loggedIn && c.conv != nil:
		return c.conv.status(0)
	case c.traffic == nil:
		return c.Layer.Status(want)
	}
	status := c.lowerStatus(want)
	status.Input = status.Input || want&transport.Read != 0 && c.traffic.HasStaged()
	status.Output = status.Output || c.pendingFailure != nil
	status.Held += c.traffic.Held()
	return withDeadline(status, c.nextDeadline())
}

func (c *client) lowerStatus(want transport.Interest) transport.Status {
	var own transport.Interest
	if c.inputErr == nil && c.traffic.HasRoom() {
		own = transport.Read
	}
	switch {
	case c.conv != nil:
		return c.conv.status(own)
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
