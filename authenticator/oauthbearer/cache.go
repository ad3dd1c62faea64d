package oauthbearer

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/klink/klink/internal/rotation"
	"github.com/klink/klink/linkerr"
)

const (
	// freshShare of a token's life passes before it is replaced. Sessions renew from this point on.
	freshShare = 0.75
	// unknownLife is how long a token that does not tell its expiry counts as fresh.
	unknownLife = time.Minute
	// leastLife is what a token must have left to reach the broker in time. Kafka lets one that has just
	// expired log in, and then cuts the link off.
	leastLife = 100 * time.Millisecond
	// leastGain is how much longer a renewal must make a session to be worth a login.
	leastGain = time.Second
	// optionalWait is how long a fetch may delay a link that can do without it.
	optionalWait = time.Second
	// retryWindow is how long a login repeats a fetch that fails. Kafka's client takes 10 s. That is also the
	// default set-up timeout, which would then end the link before it could report the source's error.
	retryWindow = 9 * time.Second
	// lastChance is the end of a session in which a renewal that is put off may not get another turn.
	lastChance = 3 * time.Second

	// The pause after a fetch that brings no new token doubles between these two, as in Kafka.
	minBackoff = 100 * time.Millisecond
	maxBackoff = 10 * time.Second
)

// cache shares one token between links. Logins and renewals drive it: it has no timer, and a goroutine only
// during a fetch.
type cache struct {
	source Source
	// refreshAfter is [Config.RefreshAfter].
	refreshAfter time.Duration

	mu        sync.Mutex
	current   token
	fetchedAt time.Time
	// staleAt is when little of the token's life is left. refetchAt is earlier once a server has refused the token,
	// or because of refreshAfter.
	staleAt, refetchAt time.Time

	// fetching is closed when the fetch in progress ends. It is nil if there is none.
	fetching chan struct{}
	// askedAt is when the latest fetch began. While fetches fail one after another, it is when the first began.
	askedAt time.Time
	// failure is the error of the last fetch that has ended.
	failure error
	// backoff is the last pause between fetches, and notBefore is its end.
	backoff   time.Duration
	notBefore time.Time
}

// get returns the token for a login, or for the renewal of a session that ends at sessionExpiry.
func (c *cache) get(ctx context.Context, sessionExpiry time.Time) (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.refresh(ctx, sessionExpiry); err != nil {
		return "", linkerr.Errorf(linkerr.CredentialsUnavailable, "the token was still being fetched: %w", err)
	}
	now := time.Now()
	switch {
	case c.serves(now, sessionExpiry):
		return c.current.bearer, nil
	case c.failure != nil:
		return "", linkerr.From(c.failure, linkerr.CredentialsUnavailable)
	default:
		return "", linkerr.Errorf(linkerr.CredentialsUnavailable, "the token ends at %s, and its source has given no newer one",
			c.current.expiry.UTC().Format(time.RFC3339))
	}
}

// refresh starts or joins a fetch if one is due, and repeats one that fails for a transient reason. It waits
// as long as the link should. Its error is the context's.
func (c *cache) refresh(ctx context.Context, sessionExpiry time.Time) error {
	for now := time.Now(); c.wantsFetch(now, sessionExpiry); now = time.Now() {
		if c.fetching == nil && !now.Before(c.notBefore) {
			c.startFetch(now)
		}
		limit := c.waitLimit(now, sessionExpiry)
		if joined := c.fetching; joined != nil {
			if err := c.wait(ctx, joined, limit); err != nil || c.fetching == joined {
				return err
			}
		}
		if !c.retrying() || !limit.IsZero() && limit.Before(c.notBefore) {
			return nil
		}
		if err := c.wait(ctx, nil, c.notBefore); err != nil {
			return err
		}
	}
	return nil
}

// retrying reports whether the last fetch has failed, and links should wait for the next.
func (c *cache) retrying() bool {
	return isTransient(c.failure) && !c.notBefore.After(c.askedAt.Add(retryWindow))
}

func (c *cache) wantsFetch(now, sessionExpiry time.Time) bool {
	return c.source.local || !now.Before(c.refetchAt) || !c.current.outlasts(now.Add(leastLife)) || !c.prolongs(sessionExpiry)
}

func (c *cache) prolongs(sessionExpiry time.Time) bool {
	return c.current.outlasts(sessionExpiry.Add(leastGain))
}

// serves reports whether to send the current token.
//
// A healthy source may give the same token until shortly before it expires, as oauth2.ReuseTokenSource does. A
// renewal then sends that token, although the session gets no longer. If the source is failing or fixed, the
// renewal fails instead: the session goes on, and the failure is reported while there is time to fix it.
func (c *cache) serves(now, sessionExpiry time.Time) bool {
	healthy := !c.source.fixed && c.failure == nil && c.current.outlasts(now.Add(leastGain+leastLife))
	return c.current.outlasts(now.Add(leastLife)) && (healthy || c.prolongs(sessionExpiry) || now.Before(c.staleAt))
}

// waitLimit returns when a link stops waiting for a new token, or zero if it cannot do without one.
func (c *cache) waitLimit(now, sessionExpiry time.Time) time.Time {
	hasToken := c.serves(now.Add(optionalWait), sessionExpiry) && c.prolongs(sessionExpiry)
	if hasToken || sessionExpiry.Sub(now) > lastChance {
		return c.askedAt.Add(optionalWait)
	}
	return time.Time{}
}

// wait releases the lock until done is closed, limit has come, or ctx has ended. A zero limit is none.
func (c *cache) wait(ctx context.Context, done <-chan struct{}, limit time.Time) error {
	var timeout <-chan time.Time
	if !limit.IsZero() {
		timeout = time.After(time.Until(limit))
	}
	c.mu.Unlock()
	defer c.mu.Lock()
	select {
	case <-done:
	case <-timeout:
	case <-ctx.Done():
	}
	return ctx.Err()
}

// startFetch starts a fetch that no link can cancel, so a slow one still gives its token to the next link.
// Each source limits its own time.
func (c *cache) startFetch(now time.Time) {
	switch {
	case c.failure == nil:
		c.askedAt = now
	case now.Sub(c.notBefore) > maxBackoff: // The last failure is too old to say that the source is still down.
		c.askedAt, c.backoff = now, 0
	}
	done := make(chan struct{})
	c.fetching = done
	go func() {
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		fetched, err := guarded(ctx, c.source.fetch)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.finishFetch(fetched, err, time.Now())
		c.fetching = nil
		close(done)
	}()
}

func (c *cache) finishFetch(fetched token, err error, now time.Time) {
	if err == nil && !fetched.outlasts(now.Add(leastLife)) {
		err = fmt.Errorf("the token expired at %s, by this machine's clock", fetched.expiry.UTC().Format(time.RFC3339))
	}
	if err != nil && c.failure == nil {
		c.backoff = 0 // It may have grown while a healthy source gave the same token.
	}
	c.failure = err
	progress := err == nil && (fetched.expiry.IsZero() || fetched.expiry.After(c.current.expiry))
	if progress || err == nil && fetched.bearer != c.current.bearer {
		c.current, c.fetchedAt, c.staleAt = fetched, now, now.Add(unknownLife)
		if !fetched.expiry.IsZero() {
			c.staleAt = now.Add(time.Duration(freshShare * float64(fetched.expiry.Sub(now))))
		}
		c.refetchAt = c.staleAt
		if latest := now.Add(c.refreshAfter); c.refreshAfter > 0 && latest.Before(c.refetchAt) {
			c.refetchAt = latest
		}
	}
	switch {
	case c.source.local:
	case progress:
		c.backoff, c.notBefore = 0, now.Add(minBackoff)
	default:
		c.backOff(now)
	}
}

func (c *cache) backOff(now time.Time) {
	c.backoff = min(max(2*c.backoff, minBackoff), maxBackoff)
	pause := c.backoff - rand.N(c.backoff/5)
	// Some sources have a new token only in the last seconds of the old one: do not sleep through those.
	if left := c.current.expiry.Sub(now); left > 0 {
		pause = min(pause, max(left/4, minBackoff))
	}
	if left := c.askedAt.Add(retryWindow).Sub(now); left > 0 && c.failure != nil {
		pause = min(pause, left)
	}
	c.notBefore = now.Add(pause)
}

// revision reads a token file again. It asks no other source, which could issue a new token at each call.
func (c *cache) revision(ctx context.Context) uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.source.local {
		_ = c.refresh(ctx, time.Time{}) // If the context ends, the last token counts.
	}
	return rotation.Revision(c.current.bearer)
}

// refused has a token replaced early, as it may have been revoked. Not at once: the next may be refused too.
func (c *cache) refused(bearer string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if soon := c.fetchedAt.Add(maxBackoff); bearer == c.current.bearer && soon.Before(c.refetchAt) {
		c.refetchAt = soon
	}
}
