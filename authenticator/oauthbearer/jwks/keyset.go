package jwks

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rsa"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/go-jose/go-jose/v4"

	"github.com/klink/klink/internal/text"
)

const (
	// maxKeys bounds a key set. Large issuers publish about ten.
	maxKeys = 1000
	// maxTries bounds the signature checks for one token. Several keys are tried mainly for a token without a key id.
	maxTries = 8
	// minRSABits is the minimum in RFC 7518, section 3.3.
	minRSABits = 2048
)

var (
	rsaAlgorithms = []jose.SignatureAlgorithm{jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512}
	// algorithms has no HMAC: anyone could make one with a published key.
	algorithms = slices.Concat(rsaAlgorithms, []jose.SignatureAlgorithm{jose.ES256, jose.ES384, jose.ES512, jose.EdDSA})

	curveAlgorithms = map[elliptic.Curve]jose.SignatureAlgorithm{
		elliptic.P256(): jose.ES256, elliptic.P384(): jose.ES384, elliptic.P521(): jose.ES512,
	}

	errUnknownKey   = errors.New("the token's key is not among the issuer's keys for signatures")
	errBadSignature = errors.New("the token's signature does not match the key that it names")
)

// keySet has the public keys for signatures that an issuer has published.
type keySet []jose.JSONWebKey

// parseKeySet leaves out the keys that it cannot use, as RFC 7517, section 5 asks. An empty set is valid: it is how an
// issuer withdraws its last key.
func parseKeySet(data []byte) (keySet, error) {
	var document struct {
		Keys []json.RawMessage `json:"keys"`
	}
	if json.Unmarshal([]byte(text.Decode(data)), &document) != nil || document.Keys == nil {
		return nil, errors.New(`it is not JSON with a list of "keys"`)
	}
	if len(document.Keys) > maxKeys {
		return nil, fmt.Errorf("it has %d keys, and the limit is %d", len(document.Keys), maxKeys)
	}
	var keys keySet
	for _, encoded := range document.Keys {
		var key jose.JSONWebKey
		var usage struct {
			Operations []string `json:"key_ops"`
		}
		if key.UnmarshalJSON(encoded) != nil || json.Unmarshal(encoded, &usage) != nil {
			continue
		}
		verifies := usage.Operations == nil || slices.Contains(usage.Operations, "verify")
		if verifies && (key.Use == "" || key.Use == "sig") && len(algorithmsOf(key)) > 0 {
			keys = append(keys, key)
		}
	}
	return keys, nil
}

// algorithmsOf returns the algorithms that a key may verify. A private or a symmetric key has none, since whoever
// has read the key set could sign with it.
func algorithmsOf(key jose.JSONWebKey) []jose.SignatureAlgorithm {
	var ofType []jose.SignatureAlgorithm
	switch public := key.Key.(type) {
	case *rsa.PublicKey:
		if public.N.BitLen() >= minRSABits {
			ofType = rsaAlgorithms
		}
	case *ecdsa.PublicKey:
		ofType = append(ofType, curveAlgorithms[public.Curve])
	case ed25519.PublicKey:
		ofType = append(ofType, jose.EdDSA)
	}
	switch named := jose.SignatureAlgorithm(key.Algorithm); {
	case named == "":
		return ofType
	case slices.Contains(ofType, named):
		return []jose.SignatureAlgorithm{named}
	}
	return nil
}

// verify checks a token's signature. It returns errUnknownKey if a newer key set might verify the token. It never uses
// a key from the token's own header.
func (keys keySet) verify(token *jose.JSONWebSignature) error {
	header, failure, tries := token.Signatures[0].Protected, errUnknownKey, 0
	for _, key := range keys {
		if header.KeyID != "" {
			if key.KeyID != header.KeyID {
				continue
			}
			failure = errBadSignature
		}
		if tries < maxTries && slices.Contains(algorithmsOf(key), jose.SignatureAlgorithm(header.Algorithm)) {
			tries++
			if _, err := token.Verify(key.Key); err == nil {
				return nil
			}
		}
	}
	return failure
}
