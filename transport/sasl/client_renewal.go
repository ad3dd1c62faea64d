package sasl

import (
	"cmp"
	"context"
	"time"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/internal/offload"
	"github.com/klink/klink/internal/saslsession"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
)

// credentialsWait is how long requests wait for credentials while the session still has time for them.
const credentialsWait = time.Second

// attempt is one try at a renewal (re-authentication). It first fetches credentials, and the session goes on if that
// fails. It then has the conversation with the broker, between two requests.
type attempt struct {
	began time.Time
	// cancel ends the context of Start, which the mechanism may use until the conversation is over.
	cancel   context.CancelFunc
	fetching offload.Job[credentials]
	exchange authenticator.Exchange // set once fetching has succeeded
	// answered is set once the broker has replied in the conversation.
	answered bool
}

type credentials struct {
	exchange authenticator.Exchange
	err      error
}

// renewalGoesFirst reports whether a new request waits for a renewal, even if the session has time for it.
func (c *client) renewalGoesFirst() bool {
	switch a := c.attempt; {
	case a == nil:
		return !c.now.Before(c.schedule.Due())
	case a.fetching.Running():
		return !c.schedule.Failing() && c.now.Before(a.began.Add(credentialsWait))
	default:
		return true
	}
}

// nextAttempt returns when a held request starts a renewal. Until that is due, it waits for the earlier replies instead.
//
// Behind requests that get no reply, it starts one at once, since the broker's answer shows that it has read them.
// Within a second of the last renewal that answer is "too soon", which shows the same.
func (c *client) nextAttempt() time.Time {
	switch {
	case c.traffic.AwaitsReply():
		return c.schedule.Due()
	case c.traffic.HasUnconfirmed() && !c.schedule.Failing() && c.now.Before(c.schedule.ReadBy):
		return c.now
	default:
		return c.schedule.Earliest()
	}
}

func (c *client) needsAttempt() bool {
	return c.held && c.attempt == nil && c.ending == nil && !c.mayWrite()
}

func (c *client) fetchIfNeeded() {
	if !c.needsAttempt() || c.now.Before(c.nextAttempt()) {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	session, expiry := c.session, c.schedule.Expiry
	c.attempt = &attempt{began: c.now, cancel: cancel}
	c.attempt.fetching.Start(ctx, c.wake, func(context.Context) credentials {
		exchange, err := session.FetchCredentials(ctx, expiry)
		return credentials{exchange, err}
	})
}

// renew takes the current attempt as far as it can go, and starts the next if a held request needs one.
func (c *client) renew() error {
	if a := c.attempt; a != nil && a.fetching.Running() {
		c.takeCredentials(a)
	}
	if a := c.attempt; a != nil && c.talk == nil && c.mayConverse() {
		c.open(c.session, c, c.session.Renew(a.exchange, c.traffic.BeginRenewal(), a.began))
	}
	if c.talk != nil {
		if err := c.converseToRenew(c.attempt); err != nil {
			return err
		}
	}
	c.fetchIfNeeded()
	return nil
}

func (c *client) takeCredentials(a *attempt) {
	got, ok := a.fetching.Take()
	if !ok && c.now.Before(a.began.Add(c.mechanismTimeout)) {
		return
	}
	if !ok {
		got.err = mechanismTimedOut(c.mechanismTimeout)
	}
	if a.exchange = got.exchange; got.err != nil {
		c.renewed(c.now.Sub(a.began), got.err)
		c.concludeAttempt(false, got.err)
	}
}

// mayConverse reports whether an attempt has its credentials, and its first request would split none of the application's.
func (c *client) mayConverse() bool {
	return !c.attempt.fetching.Running() && !c.writing() && c.ending == nil && c.inputErr == nil
}

func (c *client) converseToRenew(a *attempt) error {
	talk := c.talk
	last, err := c.converse(c.now)
	switch {
	case last.Done:
		err = c.traffic.EndRenewal()
		c.endConversation(last, talk.sentAt)
	case err != nil:
	case c.inputErr != nil && (!a.answered || !talk.thinking.Running()):
		// No reply can come. If one is being examined, the close waits for that: a refusal says more.
		err = talk.explain(c.inputErr)
	}
	last.ReportRenewal(c.renewed, c.now.Sub(a.began), err)
	return err
}

func (c *client) endConversation(last saslsession.Turn, sentAt time.Time) {
	if !last.Renewed && c.attempt.began.Before(c.schedule.Earliest()) {
		c.endAttempt() // The refusal was expected.
		return
	}
	reason := "the server refused every renewal"
	if last.Renewed {
		c.schedule.Begin(sentAt, c.login.Lifetime, c.config.RenewAfter)
		reason = "each new session was over before a request could be written"
	}
	c.concludeAttempt(last.Renewed, linkerr.Errorf(linkerr.SessionExpired, "%s", reason))
}

// concludeAttempt ends the link for reason if the session is over and further attempts are unlikely to help.
// While replies are on their way, it goes on trying, since ending the link would lose them.
func (c *client) concludeAttempt(renewed bool, reason error) {
	c.endAttempt()
	if c.schedule.Attempted(renewed, c.now); c.schedule.Exhausted(c.now) && c.held && c.traffic.Settled() {
		c.ending = reason
	}
}

func (c *client) endAttempt() {
	if c.attempt != nil {
		c.attempt.cancel()
		c.attempt = nil
	}
}

// nextStep returns when Prepare has work that no event will announce, or zero.
func (c *client) nextStep() time.Time {
	switch a := c.attempt; {
	case c.ending != nil && c.traffic.Settled():
		return c.now
	case c.needsAttempt():
		return cmp.Or(c.nextAttempt(), c.now)
	case a == nil:
	case a.fetching.Running() && c.held && c.renewalGoesFirst():
		return a.began.Add(min(credentialsWait, c.mechanismTimeout))
	case a.fetching.Running():
		return a.began.Add(c.mechanismTimeout)
	case c.talk == nil && c.mayConverse():
		return c.now
	}
	return time.Time{}
}

// next, holding and paused make the client the source of its renewal's frames.
func (c *client) next() ([]byte, error) {
	if reply, ok := c.traffic.TakeReply(c.now); ok {
		c.attempt.answered = true
		return reply, nil
	}
	return nil, cmp.Or(c.inputErr, transport.ErrWouldBlock)
}

func (c *client) holding() bool { return c.traffic.HasReply() || c.inputErr != nil }

func (c *client) paused() bool { return !c.traffic.HasRoom() }
