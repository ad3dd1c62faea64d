package keystore

import (
	"bytes"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
)

// maxChain is twice the longest that Java accepts by default.
const maxChain = 20

// Why a store gives no identity.
var (
	ErrNoKey         = errors.New("it has no private key")
	ErrNoCertificate = errors.New("no certificate matches it")
)

// Identities decrypts the keys, and finds the chain of each in from, which may be s. It leaves out a key that
// cannot be used, with a warning, unless that leaves none.
func (s *Store) Identities(password string, from *Store) ([]tls.Certificate, error) {
	if len(s.keys) == 0 {
		return nil, ErrNoKey
	}
	var identities []tls.Certificate
	var failures []error
	for _, sealed := range s.keys {
		identity, err := from.identity(sealed, password)
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", sealed.name, err))
			continue
		}
		identities = append(identities, identity)
	}
	if len(identities) == 0 {
		return nil, failures[0]
	}
	for _, failure := range failures {
		s.warn("left out %v", failure)
	}
	return identities, nil
}

// OnlyKey decrypts the key of a store that has exactly one.
func (s *Store) OnlyKey(password string) (crypto.Signer, error) {
	switch {
	case len(s.keys) == 0:
		return nil, ErrNoKey
	case len(s.keys) > 1:
		return nil, fmt.Errorf("it has %d private keys, and must have only one", len(s.keys))
	}
	key, err := s.keys[0].open(password)
	return key, blame(err, password)
}

func (s *Store) identity(sealed sealedKey, password string) (tls.Certificate, error) {
	key, err := sealed.open(password)
	if err != nil {
		return tls.Certificate{}, blame(err, password)
	}
	own := s.certificateOf(key)
	if own == nil {
		return tls.Certificate{}, ErrNoCertificate
	}
	identity := tls.Certificate{PrivateKey: key, Leaf: own}
	for _, link := range s.chainOf(own) {
		identity.Certificate = append(identity.Certificate, link.Raw)
	}
	return identity, nil
}

// certificateOf prefers a key entry's own certificate to an older one that is kept as trusted.
func (s *Store) certificateOf(key crypto.Signer) *x509.Certificate {
	public, ok := key.Public().(interface{ Equal(crypto.PublicKey) bool })
	var first *x509.Certificate
	for _, c := range s.certificates {
		switch {
		case !ok || !public.Equal(c.PublicKey):
		case c.role == leaf:
			return c.Certificate
		case first == nil:
			first = c.Certificate
		}
	}
	return first
}

// chainOf follows issuers by name, whatever their order in the file. It takes all of one name, as a CA may
// be cross-signed.
func (s *Store) chainOf(own *x509.Certificate) []*x509.Certificate {
	chain := []*x509.Certificate{own}
	for i := 0; i < len(chain); i++ {
		for _, c := range s.certificates {
			issues := bytes.Equal(c.RawSubject, chain[i].RawIssuer) && (c.role != leaf || c.IsCA)
			if issues && len(chain) < maxChain && !slices.ContainsFunc(chain, c.Equal) {
				chain = append(chain, c.Certificate)
			}
		}
	}
	return chain
}
