package oauthbearer

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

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
	// patience is how long a fetch may delay a link that can do without it.
	patience = time.Second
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

	mu        sync.Mutex
	current   token
	fetchedAt time.Time
	// staleAt is when little of the token's life is left; refetchAt is earlier once a server has refused it.
	staleAt, refetchAt time.Time

	flight    *flight
	failure   error
	backoff   time.Duration
	notBefore time.Time
}

// flight is a fetch in progress.
type flight struct {
	began   time.Time
	done    chan struct{}
	cancel  context.CancelFunc
	waiters int
	// abandoned is set if it ended by being cancelled, which says nothing about the source.
	abandoned bool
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

// refresh starts or joins a fetch if one is due, and waits as long as the link should. Its error is the context's.
func (c *cache) refresh(ctx context.Context, sessionExpiry time.Time) error {
	for now := time.Now(); c.wantsFetch(now, sessionExpiry); now = time.Now() {
		if c.flight == nil {
			if now.Before(c.notBefore) {
				return nil
			}
			c.takeOff(now)
		}
		joined := c.flight
		if err := c.await(ctx, c.giveUp(now, sessionExpiry)); err != nil || !joined.abandoned {
			return err
		}
	}
	return nil
}

func (c *cache) wantsFetch(now, sessionExpiry time.Time) bool {
	return c.source.local || !now.Before(c.refetchAt) || !c.current.outlasts(now.Add(leastLife)) || !c.prolongs(sessionExpiry)
}

func (c *cache) prolongs(sessionExpiry time.Time) bool {
	return c.current.outlasts(sessionExpiry.Add(leastGain))
}

// serves turns down a renewal with a nearly dead token, which would only lead to ever shorter sessions; the
// session then goes on and asks again. A renewal that is forced early, as by a probe, may gain nothing.
func (c *cache) serves(now, sessionExpiry time.Time) bool {
	return c.current.outlasts(now.Add(leastLife)) && (c.prolongs(sessionExpiry) || now.Before(c.staleAt))
}

// giveUp returns a channel that ends the wait for a fetch, or nil if the link cannot do without it.
func (c *cache) giveUp(now, sessionExpiry time.Time) <-chan time.Time {
	canGoOn := c.serves(now.Add(patience), sessionExpiry) || sessionExpiry.Sub(now) > lastChance
	switch {
	case !canGoOn:
		return nil
	case c.backoff > 0 && c.failure != nil:
		return time.After(0) // The source is down, and is not expected to answer.
	default:
		return time.After(c.flight.began.Add(patience).Sub(now))
	}
}

// await releases the lock while it waits. A fetch is cancelled once the last link that waits for it has closed.
func (c *cache) await(ctx context.Context, giveUp <-chan time.Time) error {
	f := c.flight
	f.waiters++
	c.mu.Unlock()
	select {
	case <-f.done:
	case <-giveUp:
	case <-ctx.Done():
	}
	c.mu.Lock()
	if f.waiters--; f.waiters == 0 && ctx.Err() != nil {
		f.cancel()
	}
	return ctx.Err()
}

func (c *cache) takeOff(now time.Time) {
	ctx, cancel := context.WithCancel(context.Background())
	f := &flight{began: now, done: make(chan struct{}), cancel: cancel}
	c.flight = f
	go func() {
		defer cancel()
		fetched, err := guarded(ctx, c.source.fetch)
		c.mu.Lock()
		defer c.mu.Unlock()
		if f.abandoned = ctx.Err() != nil && errors.Is(err, context.Canceled); !f.abandoned {
			c.land(fetched, err, time.Now())
		}
		c.flight = nil
		close(f.done)
	}()
}

func (c *cache) land(fetched token, err error, now time.Time) {
	if err == nil && !fetched.outlasts(now.Add(leastLife)) {
		err = fmt.Errorf("the token expired at %s, by this machine's clock", fetched.expiry.UTC().Format(time.RFC3339))
	}
	c.failure = err
	progress := err == nil && (fetched.expiry.IsZero() || fetched.expiry.After(c.current.expiry))
	if progress || err == nil && fetched.bearer != c.current.bearer {
		c.current, c.fetchedAt, c.staleAt = fetched, now, now.Add(unknownLife)
		if !fetched.expiry.IsZero() {
			c.staleAt = now.Add(time.Duration(freshShare * float64(fetched.expiry.Sub(now))))
		}
		c.refetchAt = c.staleAt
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
	c.notBefore = now.Add(pause)
}

// refused has a token replaced early, as it may have been revoked. Not at once: the next may be refused too.
func (c *cache) refused(bearer string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if soon := c.fetchedAt.Add(maxBackoff); bearer == c.current.bearer && soon.Before(c.refetchAt) {
		c.refetchAt = soon
	}
}
