package pbe

import (
	"crypto/md5"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
)

var dekInfoCiphers = map[string]encryption{
	"DES-CBC":      singleDES,
	"DES-EDE-CBC":  twoKeyTripleDES,
	"DES-EDE3-CBC": tripleDES,
	"AES-128-CBC":  aesCBC(16),
	"AES-192-CBC":  aesCBC(24),
	"AES-256-CBC":  aesCBC(32),
	"RC2-CBC":      inCBC(16, newRC2),
	"RC2-64-CBC":   inCBC(8, newRC2),
	"RC2-40-CBC":   inCBC(5, newRC2),
	"BF-CBC":       blowfishCBC,
	"CAST5-CBC":    cast5CBC,
}

// DecryptDEKInfo decrypts a key in OpenSSL's traditional PEM encryption (RFC 1423). dekInfo is the value of its
// DEK-Info header.
func DecryptDEKInfo(dekInfo string, ciphertext []byte, password string) ([]byte, error) {
	const saltSize = 8
	name, digits, _ := strings.Cut(dekInfo, ",")
	chosen, ok := dekInfoCiphers[strings.ToUpper(name)]
	if !ok {
		return nil, fmt.Errorf("%w %.64s", ErrUnknownCipher, name)
	}
	iv, err := hex.DecodeString(digits)
	if err != nil || len(iv) < saltSize {
		return nil, ErrMalformed
	}
	// This is OpenSSL's EVP_BytesToKey, with MD5 and one iteration.
	var key, last []byte
	for len(key) < chosen.keySize {
		digest := md5.Sum(slices.Concat(last, []byte(password), iv[:saltSize]))
		key, last = append(key, digest[:]...), digest[:]
	}
	return chosen.decrypt(key[:chosen.keySize], iv, ciphertext)
}
