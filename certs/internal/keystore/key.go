package keystore

import (
	"crypto"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"math/big"

	"github.com/klink/klink/certs/internal/keystore/pbe"
)

// maxRSABits is Java's limit. crypto/x509 has none, and the cost of its checks grows with the cube of the size.
const maxRSABits = 16384

var (
	errKeyType = errors.New("it is damaged, or is not RSA, Ed25519, or ECDSA on a named NIST curve")
	errKeySize = fmt.Errorf("it is an RSA key of more than %d bits, which is the limit", maxRSABits)
)

// encryptedKey is the EncryptedPrivateKeyInfo of RFC 5958.
type encryptedKey struct {
	Scheme     pkix.AlgorithmIdentifier
	Ciphertext []byte
}

// parseKey goes by content, since files are often relabelled by hand.
func parseKey(der []byte) (crypto.Signer, error) {
	if isOversizedRSA(der) {
		return nil, errKeySize
	}
	if key, err := x509.ParsePKCS8PrivateKey(der); err == nil {
		if signer, ok := key.(crypto.Signer); ok {
			return signer, nil
		}
	}
	if key, err := x509.ParsePKCS1PrivateKey(der); err == nil {
		return key, nil
	}
	if key, err := x509.ParseECPrivateKey(der); err == nil {
		return key, nil
	}
	return nil, errKeyType
}

// isOversizedRSA reads PKCS#1, bare or inside PKCS#8.
func isOversizedRSA(der []byte) bool {
	var wrapped struct {
		Version   int
		Algorithm pkix.AlgorithmIdentifier
		Key       []byte
	}
	if _, err := asn1.Unmarshal(der, &wrapped); err == nil {
		der = wrapped.Key
	}
	var key struct{ Version, N, E, D, P, Q *big.Int }
	_, err := asn1.Unmarshal(der, &key)
	return err == nil && max(key.N.BitLen(), key.P.BitLen(), key.Q.BitLen()) > maxRSABits
}

// parseDecrypted knows that a wrong password can pass the check of the padding.
func parseDecrypted(der []byte) (crypto.Signer, error) {
	if _, err := pbe.Unmarshal[[]asn1.RawValue](der); err != nil {
		return nil, pbe.ErrWrongPassword
	}
	return parseKey(der)
}

func plainKey(der []byte) func(string) (crypto.Signer, error) {
	return func(string) (crypto.Signer, error) { return parseKey(der) }
}

func (s *Store) encryptedPKCS8(der []byte) func(string) (crypto.Signer, error) {
	return s.shroudedKey(der, convertKey)
}

// shroudedKey opens encrypted PKCS#8. The remedy is for a cipher that it does not know.
func (s *Store) shroudedKey(der []byte, remedy string) func(string) (crypto.Signer, error) {
	return func(password string) (crypto.Signer, error) {
		key, err := pbe.Unmarshal[encryptedKey](der)
		if err != nil {
			return nil, err
		}
		plain, err := s.budget.Decrypt(key.Scheme, key.Ciphertext, password)
		if errors.Is(err, pbe.ErrUnknownCipher) {
			return nil, fmt.Errorf("%w: %s", err, remedy)
		}
		if err != nil {
			return nil, err
		}
		return parseDecrypted(plain)
	}
}
