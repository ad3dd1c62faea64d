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
	// freshShare is the part of a token's life after which it is replaced. It is also the earliest point at which a
	// session renews (re-authenticates), so a renewal gets a new token.
	freshShare = 0.75
	// unknownLife is how long a token without a known expiry counts as fresh.
	unknownLife = time.Minute
	// minLifeLeft is the life that a token must have left to reach the broker before it expires. Kafka accepts a login
	// with a token that has just expired, and then closes the link.
	minLifeLeft = 100 * time.Millisecond
	// minExtension is how much a renewal must extend a session to be worth a login.
	minExtension = time.Second
	// optionalWait is how long a fetch may delay a link that can continue without a new token.
	optionalWait = time.Second
	// retryWindow is how long a login repeats a fetch that fails. Kafka's client retries for 10 s. The default set-up
	// timeout is also 10 s, and it would end the link before the login could report the source's error.
	retryWindow = 9 * time.Second
	// finalWindow is the last part of a session. A renewal that is postponed in it may not be tried again before the
	// session ends, so that renewal waits for the fetch.
	finalWindow = 3 * time.Second

	// After a fetch that brings no new token, the pause doubles from minBackoff up to maxBackoff, as in Kafka.
	minBackoff = 100 * time.Millisecond
	maxBackoff = 10 * time.Second
)

// cache shares one token between links. Only a login or a renewal starts a fetch: the cache has no timer, and it has a
// goroutine only during a fetch.
//
// get, revision and refused lock mu. The other methods must be called with mu held.
type cache struct {
	source Source
	// refreshAfter is [Config.RefreshAfter].
	refreshAfter time.Duration

	mu        sync.Mutex
	current   token
	fetchedAt time.Time
	// staleAt is when freshShare of the token's life has passed. refetchAt is when a new token is due. It equals
	// staleAt, unless refreshAfter or a server's refusal makes it earlier.
	staleAt, refetchAt time.Time

	// fetching is closed when the fetch in progress ends. It is nil if there is none.
	fetching chan struct{}
	// askedAt is when the latest fetch began. During a run of failed fetches, it is when the first of them began.
	askedAt time.Time
	// failure is the error of the last fetch that has ended.
	failure error
	// backoff is the last pause between fetches, before jitter. notBefore is the earliest time for the next fetch.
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
	case c.usable(now, sessionExpiry):
		return c.current.bearer, nil
	case c.failure != nil:
		return "", linkerr.From(c.failure, linkerr.CredentialsUnavailable)
	default:
		return "", linkerr.Errorf(linkerr.CredentialsUnavailable,
			"the token ends at %s, and its source has given no newer one",
			c.current.expiry.UTC().Format(time.RFC3339))
	}
}

// refresh starts a fetch if one is due, or joins the fetch in progress. It repeats a fetch that fails for a
// transient reason. It waits no longer than waitLimit allows. It returns only the context's error: a fetch's
// error is in c.failure.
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

// wantsFetch reports whether a fetch is due. A local source is asked at every login.
func (c *cache) wantsFetch(now, sessionExpiry time.Time) bool {
	return c.source.local || !now.Before(c.refetchAt) ||
		!c.current.outlasts(now.Add(minLifeLeft)) || !c.extendsSession(sessionExpiry)
}

// extendsSession reports whether the current token would extend a session that ends at sessionExpiry.
func (c *cache) extendsSession(sessionExpiry time.Time) bool {
	return c.current.outlasts(sessionExpiry.Add(minExtension))
}

// usable reports whether to send the current token. A token that is about to expire is never sent. A token that is
// fresh, or that extends the session, is otherwise always sent.
//
// That leaves a renewal with a stale token that does not extend the session. A healthy source may return the same
// token until shortly before it expires, as oauth2.ReuseTokenSource does, so the renewal sends that token. If the
// source is failing or fixed, the renewal fails instead. The session then continues, and the failure is reported
// while there is time to fix it.
func (c *cache) usable(now, sessionExpiry time.Time) bool {
	healthy := !c.source.fixed && c.failure == nil && c.current.outlasts(now.Add(minExtension+minLifeLeft))
	return c.current.outlasts(now.Add(minLifeLeft)) &&
		(healthy || c.extendsSession(sessionExpiry) || now.Before(c.staleAt))
}

// waitLimit returns when a link stops waiting for a new token. It returns zero, for no limit, if the link cannot
// continue without one.
func (c *cache) waitLimit(now, sessionExpiry time.Time) time.Time {
	hasToken := c.usable(now.Add(optionalWait), sessionExpiry) && c.extendsSession(sessionExpiry)
	if hasToken || sessionExpiry.Sub(now) > finalWindow {
		return c.askedAt.Add(optionalWait)
	}
	return time.Time{}
}

// wait blocks until done is closed, limit has come, or ctx has ended. It releases c.mu meanwhile. A zero
// limit means no limit.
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

// startFetch starts a fetch that no link can cancel. So if a link stops waiting for a slow fetch, the next link still
// gets the token. Each source has its own timeout.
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

// finishFetch stores the result of a fetch, and sets the earliest time for the next fetch.
func (c *cache) finishFetch(fetched token, err error, now time.Time) {
	if err == nil && !fetched.outlasts(now.Add(minLifeLeft)) {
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
	pause := c.backoff - rand.N(c.backoff/5) // Up to 20% of jitter keeps many clients from fetching together.
	// Some sources have a new token only in the last seconds of the old one. So pause for at most a quarter of the old
	// token's remaining life.
	if left := c.current.expiry.Sub(now); left > 0 {
		pause = min(pause, max(left/4, minBackoff))
	}
	// Make one last attempt at the end of the retry window.
	if left := c.askedAt.Add(retryWindow).Sub(now); left > 0 && c.failure != nil {
		pause = min(pause, left)
	}
	c.notBefore = now.Add(pause)
}

// revision asks a local source, such as a token file, again. It does not ask a remote source, which could issue a
// new token at each call.
func (c *cache) revision(ctx context.Context) uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.source.local {
		_ = c.refresh(ctx, time.Time{}) // If the context ends, the last token is used.
	}
	return rotation.Revision(c.current.bearer)
}

// refused schedules an early replacement of a token that a server has refused, because it may have been
// revoked. The token is kept until it is maxBackoff old. Otherwise a server that refuses every token would
// cause a fetch at every login.
func (c *cache) refused(bearer string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if soon := c.fetchedAt.Add(maxBackoff); bearer == c.current.bearer && soon.Before(c.refetchAt) {
		c.refetchAt = soon
	}
}
