package scram

import (
	"context"
	"slices"
	"sync"
)

// maxCachedKeys leaves room for many clusters and rotations; the brokers of one cluster share a salt.
const maxCachedKeys = 64

// keyCache derives each key once, and forgets the least recently used when it is full.
type keyCache struct {
	mu   sync.Mutex
	keys []*derivedKey // The most recently used is last.
}

type derivedKey struct {
	inputs keyInputs
	ready  chan struct{} // Closed once keys and err are set.
	keys   keySet
	err    error
}

// get derives on the first caller's goroutine, so that no work outlives every login. The others wait.
func (c *keyCache) get(ctx context.Context, newHash hashFunc, inputs keyInputs) (*derivedKey, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	key, isNew := c.reserve(inputs)
	if isNew {
		key.derive(newHash)
		return key, key.err
	}
	select {
	case <-key.ready:
		return key, key.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (c *keyCache) reserve(inputs keyInputs) (key *derivedKey, isNew bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := slices.IndexFunc(c.keys, func(k *derivedKey) bool { return k.inputs == inputs }); i >= 0 {
		key = c.keys[i]
		c.keys = append(slices.Delete(c.keys, i, i+1), key)
		return key, false
	}
	if len(c.keys) == maxCachedKeys {
		c.keys = slices.Delete(c.keys, 0, 1)
	}
	key = &derivedKey{inputs: inputs, ready: make(chan struct{})}
	c.keys = append(c.keys, key)
	return key, true
}

func (k *derivedKey) derive(newHash hashFunc) {
	defer close(k.ready)
	k.keys, k.err = deriveKeys(newHash, k.inputs)
}
