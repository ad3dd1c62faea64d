package saslsession

import (
	"context"
	"time"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/linkerr"
)

func (c *Client) renewing() bool { return !c.renewalBegan.IsZero() }

// FetchCredentials starts the mechanism for the renewal of a session that ends at expiry. It may block. It does not
// modify c, so it may overlap with any other call, and can be abandoned if it never returns.
func (c *Client) FetchCredentials(ctx context.Context, expiry time.Time) (exchange authenticator.Exchange, err error) {
	link := c.link
	link.SessionExpiry = expiry
	err = catchPanic(func() (err error) {
		exchange, err = c.mechanism.Start(ctx, link)
		return err
	})
	if err != nil {
		return nil, linkerr.From(err, linkerr.CredentialsUnavailable).At("", linkerr.StageSASL)
	}
	return exchange, nil
}

// Renew starts a renewal (re-authentication, KIP-368). All its requests use correlationID. It does not block.
func (c *Client) Renew(exchange authenticator.Exchange, correlationID int32, began time.Time) Action {
	c.exchange, c.correlationID, c.renewalBegan, c.rounds = exchange, correlationID, began, 0
	return c.report(c.askForHandshake(), nil)
}

// tooSoon handles ILLEGAL_SASL_STATE (34), which is Kafka's reply to a renewal that comes too soon after the last. The
// session continues unchanged.
func (c *Client) tooSoon() Action {
	c.state, c.exchange, c.renewalBegan = loggedIn, nil, time.Time{}
	return Action{Done: true}
}
