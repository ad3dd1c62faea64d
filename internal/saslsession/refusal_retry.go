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

// Start fails if the broker has just refused the same credentials, and the pause after that is not over. This slows
// down the attempts of every caller, including a Kafka client that reconnects by itself. A renewal is not paused.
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

// tracker returns nil if the credentials cannot change.
func (c *Client) tracker() *rotation.Tracker {
	mechanism, _ := c.mechanism.(tracked)
	return mechanism.tracker
}

// allowRetry returns failure as a retriable error if a new link may succeed in spite of it.
func (c *Client) allowRetry(failure *linkerr.Error) *linkerr.Error {
	switch {
	case failure.Retriable:
	case failure.Cause == linkerr.BadCredentials && c.renewing():
		// A link is bound to its first principal, so a new link may be able to log in although this one cannot renew.
		failure.Retriable = true
	case failure.Cause == linkerr.BadCredentials, failure.Cause == linkerr.CredentialsUnavailable,
		failure.Cause == linkerr.Config:
		// A rotation can cause CredentialsUnavailable when a token endpoint refuses a secret. It can cause Config when
		// the password is empty because its file is being written.
		return c.tracker().Refused(c.link.Addr, failure)
	}
	return failure
}
