package saslsession

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/klink/klink/linkerr"
)

const (
	// renewalSpacing is the least time between two renewals that Kafka takes.
	renewalSpacing = time.Second
	// leastMargin is left before the end of a session, or else half of it. A broker checks a request when it
	// gets to it, which is after it has answered the ones before.
	leastMargin = 5 * time.Second
	// clockSlack is how much earlier than we think a session may end: its reply took time to reach us.
	clockSlack = 100 * time.Millisecond
)

func (c *Client) renewing() bool { return !c.renewalBegan.IsZero() }

// Renew opens a renewal (KIP-368), whose requests all have correlationID. It fetches credentials, so it may block.
func (c *Client) Renew(ctx context.Context, correlationID int32, now time.Time) Turn {
	c.renewalBegan, c.correlationID, c.rounds = now, correlationID, 0
	link := c.link
	link.SessionExpiry = c.expiry
	err := guarded(func() (err error) {
		c.exchange, err = c.mechanism.Start(ctx, link)
		return err
	})
	if err == nil {
		return c.report(c.askToRenew(), nil)
	}
	// Nothing has been sent, so the session can go on while there is time to try again.
	if turn, ok := c.postpone(now); ok {
		turn.setback = linkerr.From(err, linkerr.CredentialsUnavailable)
		return c.report(turn, nil)
	}
	return c.report(Turn{}, err)
}

func (c *Client) askToRenew() Turn {
	turn := c.askForHandshake()
	turn.NotBefore = c.nextRenewalAllowed
	return turn
}

// tooSoon handles error 34, with which Kafka refuses a renewal and keeps the link.
func (c *Client) tooSoon(now time.Time) (Turn, error) {
	if turn, ok := c.postpone(now); ok {
		return turn, nil
	}
	if now.After(c.expiry.Add(renewalSpacing)) {
		return Turn{}, linkerr.Errorf(linkerr.SessionExpired, "the server refused every renewal")
	}
	return c.askToRenew(), nil
}

func (c *Client) postpone(now time.Time) (Turn, bool) {
	retryAt := now.Add(renewalSpacing)
	if !retryAt.Before(c.expiry.Add(-clockSlack)) {
		return Turn{}, false
	}
	c.state, c.exchange, c.renewalBegan = loggedIn, nil, time.Time{}
	return Turn{Done: true, Expiry: c.expiry, RenewAt: retryAt, postponed: true}, true
}

// NextRenewal is for the last turn of a renewal, which the driver has got at now. It returns when the next is
// due, and whether one request may go first even so: however short a session, renewals must not loop.
func (t Turn) NextRenewal(now time.Time) (due time.Time, owed bool) {
	if !t.postponed {
		return t.RenewAt, true
	}
	// The attempt may have taken long to fail, even past the end of the session.
	return now.Add(min(renewalSpacing, t.Expiry.Sub(now)-clockSlack)), false
}

// renewalPoint picks when a session that was granted by now is due. It counts from the request, since the reply
// may have been slow to come or to be read. The jitter spreads links that logged in together.
func (c *Client) renewalPoint(now time.Time) time.Time {
	lifetime := c.login.Lifetime
	margin := max(time.Duration((0.15+0.1*rand.Float64())*float64(lifetime)), min(leastMargin, lifetime/2))
	point := c.askedAt.Add(lifetime - margin)
	if c.renewAfter > 0 {
		// Coming due before a renewal is allowed would hold requests back for nothing.
		if early := now.Add(max(c.renewAfter, c.nextRenewalAllowed.Sub(now))); early.Before(point) {
			return early
		}
	}
	return point
}

// ExplainClose returns err, or what it stands for after the end of a session: Kafka says that with a bare close.
func ExplainClose(err error, expiry, now time.Time) error {
	if expiry.IsZero() || now.Before(expiry.Add(-clockSlack)) || linkerr.From(err, linkerr.Closed).Cause != linkerr.Closed {
		return err
	}
	return linkerr.Errorf(linkerr.SessionExpired, "the server closed the link after the end of its session: %w", err)
}
