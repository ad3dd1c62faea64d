package jwks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/klink/klink/internal/saslsession/backend"
	"github.com/klink/klink/linkerr"
)

const (
	// fetchPause is the minimum time between two fetches, so that tokens with unknown keys cannot flood the issuer.
	fetchPause = 5 * time.Second
	// fetchTimeout is below the 10 s that a login has by default, so that the login can still use the last good keys.
	fetchTimeout = 5 * time.Second
	// fileRefresh is short because a file is cheap to read.
	fileRefresh = time.Second
)

// cache has the last good key set. Logins start its fetches, one at a time.
type cache struct {
	// fetch is a function so that fmt cannot print the URL, whose query may be a secret.
	fetch        func(context.Context) (keySet, error)
	refreshAfter time.Duration
	onFailure    func(error)

	mu    sync.Mutex
	state cacheState
	// fetching is closed when the fetch in progress ends. It is nil if there is none.
	fetching chan struct{}
}

type cacheState struct {
	keys keySet
	// fetched is when keys arrived. tried is when the last fetch ended, and failure is that fetch's error.
	fetched, tried time.Time
	failure        error
}

func newCache(config Config) (*cache, error) {
	c := &cache{refreshAfter: cmp.Or(config.RefreshAfter, defaultRefresh), onFailure: config.OnFailure}
	var err error
	if config.URL != "" {
		c.fetch, err = fromURL(config.URL, config.Transport)
		return c, err
	}
	c.refreshAfter = fileRefresh
	if c.fetch, err = fromFile(config.File); err != nil {
		return nil, err
	}
	if c.state.keys, err = c.fetch(context.Background()); err == nil && len(c.state.keys) == 0 {
		err = errors.New("the file of keys has no public key for signatures: RSA of 2048 bits or more, EC or Ed25519")
	}
	return c, err
}

// verify checks the signature of a token. It fetches the keys if they are old, or if the token's key is not among them.
func (c *cache) verify(ctx context.Context, token *jose.JSONWebSignature) error {
	state := c.current()
	// Old keys may have been withdrawn, so a login normally waits for new ones. If the keys are old although a fetch
	// was tried lately, the issuer is down. The login then uses the old keys, and does not wait for the next fetch.
	old, triedLately := time.Since(state.fetched) >= c.refreshAfter, time.Since(state.tried) < c.refreshAfter
	if triedLately {
		if err := state.keys.verify(token); !errors.Is(err, errUnknownKey) {
			if old {
				c.startFetch()
			}
			return err
		}
	}
	if done := c.startFetch(); done != nil {
		select {
		case <-done:
		case <-ctx.Done():
			return unavailable(fmt.Errorf("the issuer's keys have not arrived: %w", ctx.Err()))
		}
	}
	newer := c.current()
	switch err := newer.keys.verify(token); {
	case !errors.Is(err, errUnknownKey):
		return err
	case newer.failure != nil:
		return newer.failure
	case newer.tried.Equal(state.tried):
		// The key may be newer than the last fetch. Tell the client to try again, because it would not retry a refusal.
		return unavailable(errors.New("the token's key is unknown, and it is too soon to fetch the keys again"))
	}
	return errUnknownKey
}

func unavailable(err error) error {
	failure := linkerr.New(linkerr.CredentialsUnavailable, err)
	failure.Hint = "clients try again; if it lasts, check the URL or the file of the issuer's keys"
	return failure
}

func (c *cache) current() cacheState {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.state
}

// startFetch starts a fetch, or joins the one in progress. It returns a channel that is closed when the fetch ends,
// or nil if it is too soon to fetch. A fetch has its own goroutine, so that a client which disconnects cannot
// cancel it for the others.
func (c *cache) startFetch() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.fetching == nil && time.Since(c.state.tried) >= min(fetchPause, c.refreshAfter) {
		c.fetching = make(chan struct{})
		go c.refresh()
	}
	return c.fetching
}

func (c *cache) refresh() {
	ctx, cancel := context.WithTimeout(context.Background(), fetchTimeout)
	defer cancel()
	var keys keySet
	err := backend.Call("the fetch of keys", func() (err error) {
		keys, err = c.fetch(ctx)
		return err
	})
	state := c.current() // Only this goroutine changes it.
	if state.tried = time.Now(); err == nil {
		state.keys, state.fetched, state.failure = keys, state.tried, nil
	} else {
		if state.failure == nil && c.onFailure != nil {
			// A panic in the user's function must not end the process.
			_ = backend.Call("OnFailure", func() error {
				c.onFailure(unavailable(err))
				return nil
			})
		}
		state.failure = unavailable(err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.fetching)
	c.state, c.fetching = state, nil
}
