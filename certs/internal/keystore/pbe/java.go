package pbe

import (
	"bytes"
	"crypto/md5"
	"crypto/sha1"
	"crypto/subtle"
	"slices"
)

// The schemes with which Java's own stores protect a key.
const (
	oidJKS   = "1.3.6.1.4.1.42.2.17.1.1"
	oidJCEKS = "1.3.6.1.4.1.42.2.19.1"
)

// JKSDigestSize is the size of the digest that ends a JKS or JCEKS store.
const JKSDigestSize = sha1.Size

// VerifyJKS checks the digest of a JKS or JCEKS store, given all the bytes before it.
func VerifyJKS(digest, content []byte, password string) error {
	const fixedSalt = "Mighty Aphrodite"
	return checkSHA1(digest, utf16BE(password), []byte(fixedSalt), content)
}

func checkSHA1(digest []byte, parts ...[]byte) error {
	if want := sha1.Sum(slices.Concat(parts...)); subtle.ConstantTimeCompare(want[:], digest) != 1 {
		return ErrWrongPassword
	}
	return nil
}

// decryptJKS decrypts a JKS key. sealed has three parts: a salt, the key XORed with a chain of SHA-1 digests, and a
// digest of the password and the key.
func decryptJKS(sealed []byte, password string) ([]byte, error) {
	if len(sealed) < 2*sha1.Size {
		return nil, ErrMalformed
	}
	secret, end := utf16BE(password), len(sealed)-sha1.Size
	stream, key := [sha1.Size]byte(sealed), bytes.Clone(sealed[sha1.Size:end])
	for block := range slices.Chunk(key, sha1.Size) {
		stream = sha1.Sum(slices.Concat(secret, stream[:]))
		subtle.XORBytes(block, block, stream[:])
	}
	if err := checkSHA1(sealed[end:], secret, key); err != nil {
		return nil, err
	}
	return sequence(key)
}

// decryptJCEKS decrypts Java's PBEWithMD5AndTripleDES. Each half of the salt yields half of the bytes that make up the
// key and the IV.
func (b *Budget) decryptJCEKS(der, ciphertext []byte, password string) ([]byte, error) {
	const half = 4
	params, err := Unmarshal[saltAndCount](der)
	if err != nil || len(params.Salt) != 2*half {
		return nil, ErrMalformed
	}
	if err := b.spend(params.Iterations); err != nil {
		return nil, err
	}
	first, second := bytes.Clone(params.Salt[:half]), params.Salt[half:]
	if bytes.Equal(first, second) {
		slices.Reverse(first)
	}
	var derived []byte
	h, secret := md5.New(), []byte(password)
	for _, salt := range [][]byte{first, second} {
		digest := bytes.Clone(salt)
		for range params.Iterations {
			h.Reset()
			h.Write(digest)
			h.Write(secret)
			digest = h.Sum(digest[:0])
		}
		derived = append(derived, digest...)
	}
	return tripleDES.decrypt(derived[:tripleDES.keySize], derived[tripleDES.keySize:], ciphertext)
}
