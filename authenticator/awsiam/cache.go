package awsiam

import (
	"context"
	"sync"
	"time"

	"github.com/klink/klink/internal/rotation"
	"github.com/klink/klink/linkerr"
)

const (
	// Credentials are fetched again at this age. Credentials without an expiry are fetched sooner, because they may
	// come from a file that a tool rewrites.
	maxAge              = 10 * time.Minute
	maxAgeWithoutExpiry = time.Minute
	// expiryWindow is how long before their expiry credentials are fetched again. MSK refuses credentials that are
	// about to expire, with "Session too short".
	expiryWindow = 5 * time.Minute
	// minExtension is how much a renewal (re-authentication) must extend a session to be worth a login.
	minExtension = time.Second
	// optionalWait is how long a fetch may delay a link that has usable credentials.
	optionalWait = time.Second
	// fetchPause is the minimum time between two fetches. fetchTimeout limits one fetch.
	fetchPause   = time.Second
	fetchTimeout = 30 * time.Second
)

// cache shares credentials between links. Only a login starts a fetch: the cache has no timer, and it has a goroutine
// only during a fetch.
//
// The SDK's own cache is not enough. It reads a shared file only once, it does not know when a session ends, and it
// drops valid credentials when a refresh fails.
type cache struct {
	fetch func(ctx context.Context, region string) (signer, *linkerr.Error)

	mu      sync.Mutex
	current signer
	staleAt time.Time
	// fetching is closed when the fetch in progress ends. It is nil if there is none.
	fetching chan struct{}
	// began is when the latest fetch began. notBefore is the earliest time for the next fetch.
	began, notBefore time.Time
	// failure is the error of the last fetch that has ended.
	failure *linkerr.Error
}

// get returns the credentials for a login, or for the renewal of a session that ends at sessionExpiry. region is the
// cluster's region, or "" if it is not known.
func (c *cache) get(ctx context.Context, region string, sessionExpiry time.Time) (signer, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if now := time.Now(); !now.Before(c.staleAt) || !c.usable(sessionExpiry) {
		if c.fetching == nil && !now.Before(c.notBefore) {
			c.startFetch(region)
		}
		if err := c.awaitFetch(ctx, c.usable(sessionExpiry)); err != nil {
			return signer{}, linkerr.Errorf(linkerr.CredentialsUnavailable,
				"the AWS credentials were still being fetched: %w", err)
		}
	}
	switch {
	case c.usable(sessionExpiry):
		return c.current, nil
	case c.failure != nil: // A renewal reports the failure, and its session continues.
		return signer{}, c.failure
	case c.outlasts(time.Now()): // The source is healthy, and has no newer credentials yet.
		return c.current, nil
	}
	return signer{}, expired(c.current.credentials.Expires)
}

// outlasts reports whether there are credentials that are still valid at moment.
func (c *cache) outlasts(moment time.Time) bool {
	credentials := c.current.credentials
	return credentials.HasKeys() && (!credentials.CanExpire || credentials.Expires.After(moment))
}

// usable reports whether the current credentials are valid now, and would extend the session.
func (c *cache) usable(sessionExpiry time.Time) bool {
	return c.outlasts(time.Now()) && c.outlasts(sessionExpiry.Add(minExtension))
}

// awaitFetch waits for the fetch in progress, if there is one, and releases c.mu meanwhile. If optional is set, it
// waits only until the fetch has run for optionalWait. It returns only the context's error.
func (c *cache) awaitFetch(ctx context.Context, optional bool) error {
	done := c.fetching
	if done == nil {
		return nil
	}
	var timeout <-chan time.Time
	if optional {
		timeout = time.After(time.Until(c.began.Add(optionalWait)))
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
// gets the result. The caller holds c.mu.
func (c *cache) startFetch(region string) {
	done := make(chan struct{})
	c.fetching, c.began = done, time.Now()
	go func() {
		ctx, cancel := context.WithTimeout(context.Background(), fetchTimeout)
		defer cancel()
		fetched, failure := c.fetch(ctx, region)
		c.mu.Lock()
		defer c.mu.Unlock()
		defer close(done)
		now := time.Now()
		c.fetching, c.failure, c.notBefore = nil, failure, now.Add(fetchPause)
		switch credentials := fetched.credentials; {
		case failure != nil:
		case !credentials.CanExpire:
			c.current, c.staleAt = fetched, now.Add(maxAgeWithoutExpiry)
		case credentials.Expires.After(now):
			c.current, c.staleAt = fetched, now.Add(min(maxAge, credentials.Expires.Sub(now)-expiryWindow))
		default:
			c.failure = expired(credentials.Expires)
		}
	}()
}

func expired(at time.Time) *linkerr.Error {
	return linkerr.Errorf(linkerr.CredentialsUnavailable,
		"the AWS credentials expired at %s, by this machine's clock", at.UTC().Format(time.RFC3339))
}

func (c *cache) lastFailure() *linkerr.Error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.failure
}

// revision does not fetch, because STS would issue new keys at each call.
func (c *cache) revision() uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return rotation.Revision(c.current.credentials.AccessKeyID, c.current.credentials.SecretAccessKey)
}
