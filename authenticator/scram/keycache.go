package scram

import (
	"context"
	"fmt"
	"slices"
	"sync"

	xdg "github.com/xdg-go/scram"

	"github.com/klink/klink/linkerr"
)

// maxCachedKeys leaves room for many clusters and rotations; the brokers of one cluster share a salt.
const maxCachedKeys = 64

// keyCache derives each key once, and forgets the least recently used when it is full.
//
// An xdg.Client caches keys too, but without bound, and its concurrent first logins each derive their own.
// So every key gets an xdg.Client to itself, which no login sees before the key is in it.
type keyCache struct {
	mu   sync.Mutex
	keys []*derivedKey // The most recently used is last.
}

type keyInputs struct {
	user, password string
	factors        xdg.KeyFactors
}

type derivedKey struct {
	inputs keyInputs
	ready  chan struct{} // Closed once holder and err are set.
	holder *xdg.Client
	err    error

	nonceMu sync.Mutex // The holder has one nonce generator for all its conversations.
}

// get derives on the first caller's goroutine, so that no work outlives every login. The others wait.
func (c *keyCache) get(ctx context.Context, newHash xdg.HashGeneratorFcn, inputs keyInputs) (*derivedKey, error) {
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

func (k *derivedKey) derive(newHash xdg.HashGeneratorFcn) {
	defer close(k.ready)
	k.holder, _, k.err = deriveKeys(newHash, k.inputs)
}

// resume returns a conversation that holds the key and stands just after a first message with this nonce.
// The real first message has to leave before the salt, and so the key, is known.
func (k *derivedKey) resume(nonce string) (*xdg.ClientConversation, error) {
	k.nonceMu.Lock()
	defer k.nonceMu.Unlock()
	conversation := k.holder.WithNonceGenerator(func() string { return nonce }).NewConversation()
	if _, err := conversation.Step(""); err != nil {
		return nil, fmt.Errorf("open the SCRAM conversation: %w", err)
	}
	return conversation, nil
}

// deriveKeys runs PBKDF2. It returns the result as a client holds it, and as a server stores it.
func deriveKeys(newHash xdg.HashGeneratorFcn, inputs keyInputs) (*xdg.Client, xdg.StoredCredentials, error) {
	var stored xdg.StoredCredentials
	holder, err := newHash.NewClientUnprepped(inputs.user, inputs.password, "")
	if err == nil {
		stored, err = holder.GetStoredCredentialsWithError(inputs.factors)
	}
	if err != nil {
		return nil, stored, linkerr.Errorf(linkerr.Config, "derive the SCRAM key: %w", err)
	}
	return holder, stored, nil
}
