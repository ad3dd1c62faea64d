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

// credentialsWait is how long new requests wait for a renewal's credentials. After that they are sent in the current
// session, if it has enough time left.
const credentialsWait = time.Second

// attempt is one attempt at a renewal (re-authentication). It first fetches credentials. If that fails, the current
// session continues. Otherwise the attempt runs the SASL conversation with the broker, between two requests.
type attempt struct {
	began time.Time
	// cancel cancels the context given to the mechanism's Start. The mechanism may use that context until the
	// conversation is over.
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

// nextAttempt returns when a held request starts a renewal.
//
//   - If replies are outstanding, the request waits for them until the renewal is due.
//   - If the request is behind requests that get no reply, it starts a renewal at once. The broker's reply to the
//     renewal proves that it has read them. Within a second of the last renewal the broker replies "too soon", which
//     proves the same.
//   - Otherwise it starts a renewal as soon as the broker allows one.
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
	return c.writeHeld && c.attempt == nil && c.pendingFailure == nil && !c.mayWrite()
}

func (c *client) fetchIfNeeded() {
	if !c.needsAttempt() || c.now.Before(c.nextAttempt()) {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	session, expiry := c.session, c.schedule.Expiry
	c.attempt = &attempt{began: c.now, cancel: cancel}
	c.attempt.fetching.Start(ctx, c.wake, func(context.Context) credentials {
		offload.GrowStack()
		exchange, err := session.FetchCredentials(ctx, expiry)
		return credentials{exchange, err}
	})
}

// renew advances the current attempt as far as it can, and starts a new attempt if a held request needs one.
func (c *client) renew() error {
	if a := c.attempt; a != nil && a.fetching.Running() {
		c.takeCredentials(a)
	}
	if a := c.attempt; a != nil && c.conv == nil && c.mayConverse() {
		c.open(c.session, c, c.session.Renew(a.exchange, c.traffic.BeginRenewal(), a.began))
	}
	if c.conv != nil {
		if err := c.converseToRenew(c.attempt); err != nil {
			return err
		}
	}
	c.fetchIfNeeded()
	return nil
}

// takeCredentials collects the result of the fetch, if there is one. An error or a timeout ends the attempt.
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

// mayConverse reports whether the current attempt can start its conversation. It needs its credentials, and must not
// interrupt a partly written request.
func (c *client) mayConverse() bool {
	return !c.attempt.fetching.Running() && !c.writing() && c.pendingFailure == nil && c.inputErr == nil
}

func (c *client) converseToRenew(a *attempt) error {
	conv := c.conv
	last, err := c.converse(c.now)
	switch {
	case last.Done:
		err = c.traffic.EndRenewal()
		c.endConversation(last, conv.sentAt)
	case err != nil:
	case c.inputErr != nil && (!a.answered || !conv.receiving.Running()):
		// No more replies can arrive. If the session is still processing a reply, this case waits for the result,
		// because a refusal in that reply explains more than the close.
		err = conv.explain(c.inputErr)
	}
	last.ReportRenewal(c.renewed, c.now.Sub(a.began), err)
	return err
}

func (c *client) endConversation(last saslsession.Action, sentAt time.Time) {
	if !last.Renewed && c.attempt.began.Before(c.schedule.Earliest()) {
		c.endAttempt() // The attempt began early, so "too soon" was expected and is not a failure.
		return
	}
	reason := "the server refused every renewal"
	if last.Renewed {
		c.schedule.Begin(sentAt, c.login.Lifetime, c.config.RenewAfter)
		reason = "each new session was over before a request could be written"
	}
	c.concludeAttempt(last.Renewed, linkerr.Errorf(linkerr.SessionExpired, "%s", reason))
}

// concludeAttempt records the outcome of the current attempt. It ends the link with reason if the session has expired
// and further attempts are unlikely to help. While replies are outstanding it allows more attempts, because ending the
// link would lose those replies.
func (c *client) concludeAttempt(renewed bool, reason error) {
	c.endAttempt()
	c.schedule.Attempted(renewed, c.now)
	if c.schedule.Exhausted(c.now) && c.writeHeld && c.traffic.Settled() {
		c.pendingFailure = reason
	}
}

func (c *client) endAttempt() {
	if c.attempt != nil {
		c.attempt.cancel()
		c.attempt = nil
	}
}

// nextDeadline returns when Prepare must be called even without a socket event or a wake-up. Zero means never.
func (c *client) nextDeadline() time.Time {
	switch a := c.attempt; {
	case c.pendingFailure != nil && c.traffic.Settled():
		return c.now
	case c.needsAttempt():
		return cmp.Or(c.nextAttempt(), c.now)
	case a == nil:
	case a.fetching.Running() && c.writeHeld && c.renewalGoesFirst():
		return a.began.Add(min(credentialsWait, c.mechanismTimeout))
	case a.fetching.Running():
		return a.began.Add(c.mechanismTimeout)
	case c.conv == nil && c.mayConverse():
		return c.now
	}
	return time.Time{}
}

// next, holding and paused implement frameSource for the conversation of a renewal.
func (c *client) next() ([]byte, error) {
	if reply, ok := c.traffic.TakeReply(c.now); ok {
		c.attempt.answered = true
		return reply, nil
	}
	return nil, cmp.Or(c.inputErr, transport.ErrWouldBlock)
}

func (c *client) holding() bool { return c.traffic.HasReply() || c.inputErr != nil }

func (c *client) paused() bool { return !c.traffic.HasRoom() }
