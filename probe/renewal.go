package probe

import (
	"context"
	"fmt"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/linkerr"
)

// Renewal is the outcome of [Options.Renew] on one link.
type Renewal string

// The outcomes. Only RenewalFailed fails a link.
const (
	// Renewed means that the broker granted a new session. The link's Peer.SASL has the time that it took.
	Renewed Renewal = "renewed"
	// RenewalFailed means that the renewal failed. The link's Failure says why.
	RenewalFailed Renewal = "failed"
	// RenewalNoEnd means that no renewal was tried, because the session never expires.
	RenewalNoEnd Renewal = "no-end"
	// RenewalNoSASL means that no renewal was tried, because the link does not use SASL.
	RenewalNoSASL Renewal = "no-sasl"
)

// renewal returns the outcome of the renewal on a link that has ended, and the failure to report for the link. The
// argument is the failure with which the link ended, or nil.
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
	failed.Stage = linkerr.StageSASL
	failed.Err = fmt.Errorf("the login worked, and its renewal did not: %w", failure.Err)
	return RenewalFailed, &failed
}

// startRenewal bypasses the gate, because the link's credentials have been accepted already. It saves any error for the
// report, because the link itself would only postpone the renewal.
func (l *loginGate) startRenewal(ctx context.Context, link authenticator.Link) (authenticator.Exchange, error) {
	exchange, err := l.Mechanism.Start(ctx, link)
	l.update(func() { l.renewalErrors[link.Addr] = err })
	return exchange, err
}

// whyPostponed explains why a link continued without renewing its session.
func (l *loginGate) whyPostponed(addr string) *linkerr.Error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.renewalErrors[addr]; err != nil {
		return linkerr.From(err, linkerr.CredentialsUnavailable)
	}
	failure := linkerr.Errorf(linkerr.Protocol,
		"the broker limits the session's lifetime, but did not accept a re-authentication")
	failure.Hint = "look for a proxy that does not pass renewals on: links will be cut when their sessions end"
	return failure
}
