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
	errNotKey  = errors.New("it is damaged, or is not a private key")
	errKeySize = fmt.Errorf("it is an RSA key of more than %d bits, which is the limit", maxRSABits)
)

// pkcs8Key is the PrivateKeyInfo of RFC 5958.
type pkcs8Key struct {
	Version   int
	Algorithm pkix.AlgorithmIdentifier
	Key       []byte
}

// encryptedKey is the EncryptedPrivateKeyInfo of RFC 5958.
type encryptedKey struct {
	Scheme     pkix.AlgorithmIdentifier
	Ciphertext []byte
}

// parseKey tries each encoding, and ignores the PEM label, because people often edit labels by hand.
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
	if name := unusableKeyType(der); name != "" {
		return nil, fmt.Errorf("its type is %s, which Go's TLS cannot use: "+
			"get a certificate for a new key of type RSA, Ed25519, or ECDSA on P-256, P-384 or P-521", name)
	}
	return nil, errNotKey
}

// isOversizedRSA reports whether der is an RSA key above maxRSABits. It reads PKCS#1, alone or inside PKCS#8.
func isOversizedRSA(der []byte) bool {
	var wrapped pkcs8Key
	if _, err := asn1.Unmarshal(der, &wrapped); err == nil {
		der = wrapped.Key
	}
	var key struct{ Version, N, E, D, P, Q *big.Int }
	_, err := asn1.Unmarshal(der, &key)
	return err == nil && max(key.N.BitLen(), key.P.BitLen(), key.Q.BitLen()) > maxRSABits
}

func plainKey(der []byte) func(string) (crypto.Signer, error) {
	return func(string) (crypto.Signer, error) { return parseKey(der) }
}

func (s *Store) encryptedPKCS8(der []byte) func(string) (crypto.Signer, error) {
	return s.shroudedKey(der, convertKey)
}

// shroudedKey returns a function that decrypts an encrypted PKCS#8 key, which PKCS#12 calls "shrouded". If the cipher
// is unknown, the error includes remedy.
func (s *Store) shroudedKey(der []byte, remedy string) func(string) (crypto.Signer, error) {
	return func(password string) (crypto.Signer, error) {
		key, err := pbe.UnmarshalBER[encryptedKey](der)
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
		return parseKey(plain)
	}
}
