package scram

import (
	"hash"
	"sync"

	"github.com/klink/klink/authenticator"
)

const MaxCached = maxCached

var DeriveCredential = deriveCredential

func clientOf(mechanism authenticator.Mechanism) client {
	if rotating, ok := mechanism.(rotatingClient); ok {
		return rotating.client
	}
	return mechanism.(client)
}

func WithClientNonce(mechanism authenticator.Mechanism, nonce string) authenticator.Mechanism {
	c := clientOf(mechanism)
	get, fixed := c.keyring, new(sync.Map)
	c.keyring = func(newHash hashFunc, user, password string) *keyring {
		ring := get(newHash, user, password)
		if _, done := fixed.LoadOrStore(ring, true); !done { // The library reads its generator without a lock.
			ring.library.WithNonceGenerator(func() string { return nonce })
		}
		return ring
	}
	return c
}

func WithServerNonce(mechanism authenticator.ServerMechanism, nonce string) authenticator.ServerMechanism {
	s, _ := mechanism.(server)
	s.newNonce = func() string { return nonce }
	return s
}

// OnDerive calls derived within each key derivation. It watches the hash rather than the cache, so that it
// also sees a derivation that the SCRAM library makes on its own.
func OnDerive(mechanism authenticator.Mechanism, derived func()) authenticator.Mechanism {
	c := clientOf(mechanism)
	get := c.keyring
	c.keyring = func(newHash hashFunc, user, password string) *keyring {
		return get(func() hash.Hash { return watchedHash{newHash(), derived} }, user, password)
	}
	return c
}

type watchedHash struct {
	hash.Hash
	derived func()
}

func (h watchedHash) Write(data []byte) (int, error) {
	if string(data) == "Client Key" { // RFC 5802 hashes this label once for each derivation.
		h.derived()
	}
	return h.Hash.Write(data)
}
