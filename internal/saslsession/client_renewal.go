package saslsession

import (
	"context"
	"time"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/linkerr"
)

func (c *Client) renewing() bool { return !c.renewalBegan.IsZero() }

// FetchCredentials starts the mechanism for a renewal of a session that ends at expiry. It may block. It changes
// nothing, so a call that never returns can be abandoned, and may overlap with any other.
func (c *Client) FetchCredentials(ctx context.Context, expiry time.Time) (exchange authenticator.Exchange, err error) {
	link := c.link
	link.SessionExpiry = expiry
	err = guarded(func() (err error) {
		exchange, err = c.mechanism.Start(ctx, link)
		return err
	})
	if err != nil {
		return nil, linkerr.From(err, linkerr.CredentialsUnavailable).At("", linkerr.StageSASL)
	}
	return exchange, nil
}

// Renew opens a renewal (re-authentication, KIP-368), whose requests all have correlationID. It does not block.
func (c *Client) Renew(exchange authenticator.Exchange, correlationID int32, began time.Time) Turn {
	c.exchange, c.correlationID, c.renewalBegan, c.rounds = exchange, correlationID, began, 0
	return c.report(c.askForHandshake(), nil)
}

// tooSoon handles error 34, with which Kafka refuses a renewal and keeps the session as it was.
func (c *Client) tooSoon() Turn {
	c.state, c.exchange, c.renewalBegan = loggedIn, nil, time.Time{}
	return Turn{Done: true}
}
