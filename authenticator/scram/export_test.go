package scram

import (
	"context"
	"hash"

	"github.com/klink/klink/authenticator"
)

const MaxCachedKeys = maxCachedKeys

var DeriveCredential = deriveCredential

func WithClientNonce(mechanism authenticator.Mechanism, nonce string) authenticator.Mechanism {
	c, _ := mechanism.(client)
	c.newNonce = func() string { return nonce }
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
	c, _ := mechanism.(client)
	keys := c.keys
	c.keys = func(ctx context.Context, newHash hashFunc, inputs keyInputs) (*derivedKey, error) {
		return keys(ctx, func() hash.Hash { return watchedHash{newHash(), derived} }, inputs)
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
