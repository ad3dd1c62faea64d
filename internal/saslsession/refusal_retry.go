package saslsession

import (
	"context"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/internal/rotation"
	"github.com/klink/klink/linkerr"
)

// Track returns the mechanism to give to the clients of one stack. If its credentials can change, those
// clients share a [rotation.Tracker].
func Track(mechanism authenticator.Mechanism) authenticator.Mechanism {
	if rotating, ok := mechanism.(authenticator.Rotating); ok {
		return tracked{mechanism, rotation.NewTracker(rotating.Revision)}
	}
	return mechanism
}

type tracked struct {
	authenticator.Mechanism
	tracker *rotation.Tracker
}

// Start does not send credentials that the broker has just refused. This slows the attempts down for every
// caller, also for a Kafka client that dials again by itself.
func (t tracked) Start(ctx context.Context, link authenticator.Link) (authenticator.Exchange, error) {
	if link.SessionExpiry.IsZero() {
		if refusal := t.tracker.Begin(ctx, link.Addr); refusal != nil {
			return nil, refusal
		}
	}
	return t.Mechanism.Start(ctx, link)
}

func (t tracked) Advice() string {
	if adviser, ok := t.Mechanism.(authenticator.Adviser); ok {
		return adviser.Advice()
	}
	return ""
}

// tracker is nil if the credentials cannot change.
func (c *Client) tracker() *rotation.Tracker {
	mechanism, _ := c.mechanism.(tracked)
	return mechanism.tracker
}

// allowRetry returns failure as a retriable error if a new link may succeed in spite of it.
func (c *Client) allowRetry(failure *linkerr.Error) *linkerr.Error {
	switch {
	case failure.Retriable:
	case failure.Cause == linkerr.BadCredentials && c.renewing():
		// A link is bound to its first principal, so a new one may log in where this one cannot renew.
		failure.Retriable = true
	case failure.Cause == linkerr.BadCredentials, failure.Cause == linkerr.CredentialsUnavailable, failure.Cause == linkerr.Config:
		// The second cause is a token endpoint that refuses a secret. The third is an empty password, as
		// from a file that is being written.
		return c.tracker().Refused(c.link.Addr, failure)
	}
	return failure
}
