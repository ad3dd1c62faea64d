package probe

import (
	"context"
	"fmt"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/linkerr"
)

// Renewal is what came of [Options.Renew] on one link.
type Renewal string

// The outcomes. Only RenewalFailed fails a link.
const (
	// Renewed means that the broker granted a new session. The link's Peer.SASL has the time that it took.
	Renewed Renewal = "renewed"
	// RenewalFailed means that the link's Failure is the renewal's.
	RenewalFailed Renewal = "failed"
	// RenewalNoEnd means that none was tried, since the session has no end.
	RenewalNoEnd Renewal = "no-end"
	// RenewalNoSASL means that none was tried, since the link has no session.
	RenewalNoSASL Renewal = "no-sasl"
)

// renewal returns the outcome on a link that has ended with failure or nil, and the failure in that light.
func (c *check) renewal(failure *linkerr.Error) (Renewal, *linkerr.Error) {
	switch login := c.link.Peer.SASL; {
	case !c.run.options.Renew || c.readyAt.IsZero():
		return "", failure
	case login == nil:
		return RenewalNoSASL, failure
	case login.Renewals > 0:
		return Renewed, failure
	case login.Lifetime == 0:
		return RenewalNoEnd, failure
	}
	if failure == nil {
		failure = c.run.logins.whyPostponed(c.link.Addr)
	}
	failed := *failure
	failed.Stage, failed.Err = linkerr.StageSASL, fmt.Errorf("the login worked, and its renewal did not: %w", failure.Err)
	return RenewalFailed, &failed
}

// startRenewal passes the gate by, since the link's credentials are proven. It keeps an error, which the link
// would only answer by trying later.
func (l *logins) startRenewal(ctx context.Context, link authenticator.Link) (authenticator.Exchange, error) {
	exchange, err := l.Mechanism.Start(ctx, link)
	l.update(func() { l.unrenewed[link.Addr] = err })
	return exchange, err
}

// whyPostponed explains a link that went on without its renewal.
func (l *logins) whyPostponed(addr string) *linkerr.Error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.unrenewed[addr]; err != nil {
		return linkerr.From(err, linkerr.CredentialsUnavailable)
	}
	failure := linkerr.Errorf(linkerr.Protocol, "the broker gave the session an end, and yet did not take a second login")
	failure.Hint = "look for a proxy that does not pass renewals on: links will be cut when their sessions end"
	return failure
}
