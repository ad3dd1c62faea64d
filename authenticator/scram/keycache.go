package scram

import (
	"context"
	"sync"
	"sync/atomic"

	xdg "github.com/xdg-go/scram"
)

// maxCached limits the passwords of a mechanism, and the salts of each password. It leaves room for many
// clusters and rotations, since the brokers of one cluster share a salt.
const maxCached = 64

// keyCache has a keyring for each pair of user and password. When it is full, it drops all of them.
type keyCache struct {
	mu       sync.Mutex
	keyrings map[[2]string]*keyring
}

// get returns the keyring of a user and password. It replaces a keyring that has too many salts, because the
// library never evicts a key.
func (c *keyCache) get(newHash hashFunc, user, password string) *keyring {
	c.mu.Lock()
	defer c.mu.Unlock()
	id := [2]string{user, password}
	if ring := c.keyrings[id]; ring != nil && ring.salts.Load() <= maxCached {
		return ring
	}
	if c.keyrings == nil || len(c.keyrings) == maxCached {
		c.keyrings = map[[2]string]*keyring{}
	}
	c.keyrings[id] = &keyring{library: libraryClient(newHash, user, password), newHash: newHash}
	return c.keyrings[id]
}

// keyring holds the keys derived from one user's password. The library's client stores them.
type keyring struct {
	library     *xdg.Client
	newHash     hashFunc
	derivations sync.Map     // For each xdg.KeyFactors, a channel that closes once the library has its keys.
	salts       atomic.Int64 // The size of derivations.
}

// hasKeys reports whether keys would return at once.
func (r *keyring) hasKeys(factors xdg.KeyFactors) bool {
	derivation, started := r.derivations.Load(factors)
	if !started {
		return false
	}
	select {
	case <-derivation.(chan struct{}):
		return true
	default:
		return false
	}
}

// keys returns the keys for a salt and an iteration count. The first caller derives them, and concurrent callers wait
// for it. The library alone would derive them in every login that finds no cached key. keys starts no goroutine, so no
// derivation outlives the login that began it.
func (r *keyring) keys(ctx context.Context, factors xdg.KeyFactors) (xdg.StoredCredentials, error) {
	if err := ctx.Err(); err != nil {
		return xdg.StoredCredentials{}, err
	}
	done := make(chan struct{})
	defer close(done)
	if first, started := r.derivations.LoadOrStore(factors, done); started {
		select {
		case <-first.(chan struct{}):
		case <-ctx.Done():
			return xdg.StoredCredentials{}, ctx.Err()
		}
	} else {
		r.salts.Add(1)
	}
	return deriveKeys(r.library, factors)
}
