package sasl

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/klink/klink/internal/buffer"
	"github.com/klink/klink/internal/saslsession"
	"github.com/klink/klink/transport"
)

// siftsPerVisit is a link's turn at reading during a renewal.
const siftsPerVisit = 16

// client logs in, and renews the session ahead of the first request after it has come due. An idle link
// does nothing: a broker checks a session only when a request arrives.
type client struct {
	session *saslsession.Client
	traffic *saslsession.Traffic // nil if the session has no end, and bytes simply pass
	// failure is reported only after the staged replies that came before it.
	failure error
	renewAt time.Time
	// owed lets one request follow each renewal, however short the session.
	owed bool
	layer

	config *ClientConfig
	// inputErr waits while a renewal weighs the last reply: a refusal says more than the close behind it.
	inputErr error
	answered bool // the renewal has had a reply to weigh
}

func (c *client) Prepare(now time.Time) (bool, error) {
	c.now = now
	if c.session == nil {
		c.session = saslsession.NewClient(c.config.Mechanism, c.config.ClientID, c.config.RenewAfter, c.describe(c.config.AllowCleartext))
		c.open(c.session, &c.input, c.session.Begin())
	}
	switch {
	case c.talk == nil || c.failure != nil:
	case c.loggedIn:
		c.failure = c.renew(now)
	default:
		c.failure = c.logIn(now)
	}
	return c.loggedIn, c.failure
}

func (c *client) logIn(now time.Time) error {
	last, err := c.converse(now)
	if c.renewAt = last.RenewAt; !c.renewAt.IsZero() {
		c.traffic = saslsession.NewTraffic()
	}
	return err
}

// renew reads whether or not the application does, since its reply waits behind those to earlier requests.
func (c *client) renew(now time.Time) error {
	c.sift()
	last, err := c.converse(now)
	switch {
	case last.Done:
		c.renewAt, c.owed = last.NextRenewal(now)
		err = cmp.Or(c.traffic.EndRenewal(), c.inputErr)
	case err != nil || c.inputErr == nil || c.answered && c.talk.thinking.Running():
	default:
		// No reply can come, so there is no use in waiting for credentials, the clock or room to write.
		err = c.talk.explain(c.inputErr)
	}
	last.ReportRenewal(c.renewed, now.Sub(c.talkBegan), err)
	return err
}

func (c *client) sift() {
	scratch := buffer.Get(buffer.ScratchSize)
	defer scratch.Release()
	for i := 0; i < siftsPerVisit && c.inputErr == nil; i++ {
		n, err := c.Layer.Read(scratch.B[:buffer.ScratchSize])
		switch {
		case errors.Is(err, transport.ErrWouldBlock):
			return
		case err != nil:
			c.inputErr = saslsession.ExplainClose(err, c.expiry, c.now)
		default:
			c.inputErr = c.traffic.Sift(scratch.B[:n])
		}
	}
}

// next and holding make the client the source of its renewal's frames.
func (c *client) next() ([]byte, error) {
	if reply, ok := c.traffic.TakeReply(); ok {
		c.answered = true
		return reply, nil
	}
	return nil, cmp.Or(c.inputErr, transport.ErrWouldBlock)
}

func (c *client) holding() bool { return c.traffic.HasReply() || c.inputErr != nil }

func (c *client) Read(p []byte) (int, error) {
	switch {
	case c.traffic != nil && c.traffic.HasStaged():
		return c.traffic.TakeStaged(p), nil
	case c.failure != nil:
		return 0, c.failure
	case !c.loggedIn || c.talk != nil:
		return 0, transport.ErrWouldBlock
	case c.traffic == nil:
		return c.Layer.Read(p)
	}
	n, err := c.Layer.Read(p)
	c.traffic.Passed(p[:n])
	return n, c.explain(err)
}

func (c *client) Write(p []byte) (int, error) {
	switch {
	case !c.loggedIn || c.talk != nil:
		return 0, transport.ErrWouldBlock
	case c.traffic == nil:
		return c.Layer.Write(p)
	case c.owed || c.renewAt.IsZero() || c.now.Before(c.renewAt):
	case c.traffic.BetweenRequests():
		c.beginRenewal()
		return 0, transport.ErrWouldBlock
	default:
		p = c.traffic.UpToBoundary(p)
	}
	n, err := c.Layer.Write(p)
	c.traffic.Wrote(p[:n])
	c.owed = c.owed && n == 0
	return n, c.explain(err)
}

func (c *client) beginRenewal() {
	session, id, now := c.session, c.traffic.BeginRenewal(), c.now
	c.answered = false
	c.open(session, c, saslsession.Turn{Login: c.login})
	c.talk.think(func(ctx context.Context) saslsession.Turn { return session.Renew(ctx, id, now) })
}

func (c *client) explain(err error) error {
	if err == nil || errors.Is(err, transport.ErrWouldBlock) {
		return err
	}
	return saslsession.ExplainClose(err, c.expiry, c.now)
}

func (c *client) Status(want transport.Interest) transport.Status {
	var status transport.Status
	switch {
	case c.talk == nil:
		status = c.Layer.Status(want)
	case c.loggedIn && c.inputErr == nil:
		status = c.talk.status(transport.Read)
	default:
		status = c.talk.status(0)
	}
	status.Input = status.Input || want&transport.Read != 0 && c.traffic != nil && c.traffic.HasStaged()
	return status
}

func (c *client) Close() error {
	if c.traffic != nil {
		c.traffic.Release()
	}
	return c.layer.Close()
}
