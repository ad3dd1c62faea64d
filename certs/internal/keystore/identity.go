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

// maxChain is twice the length of the longest chain that Java accepts by default.
const maxChain = 20

// These errors say why a store has no usable identity.
var (
	ErrNoKey         = errors.New("it has no private key")
	ErrNoCertificate = errors.New("no certificate matches it")
)

// Identities decrypts the keys, and finds the chain of each key in from, which may be s itself. A key that cannot be
// used is left out with a warning. If no key can be used, it returns the error of the first key.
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
	return key, passwordError(err, password)
}

func (s *Store) identity(sealed sealedKey, password string) (tls.Certificate, error) {
	key, err := sealed.open(password)
	if err != nil {
		return tls.Certificate{}, passwordError(err, password)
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

// certificateOf returns the certificate that matches key, or nil. It prefers the certificate of a key entry to an older
// one that is stored as a trusted entry.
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

// chainOf builds the chain of a certificate. It finds issuers by name, whatever their order in the file. It includes
// every issuer with a matching name, because a CA may be cross-signed.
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
