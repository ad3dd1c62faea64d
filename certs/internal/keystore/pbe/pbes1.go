package pbe

import (
	"crypto/des"
	"crypto/md5"
	"crypto/sha1"
	"errors"
	"hash"
)

type pbes1Scheme struct {
	newHash func() hash.Hash
	encryption
}

// pbes1Schemes are those of RFC 8018, section 6.1, without MD2. OpenSSL 1.0 wrote the first by default.
var pbes1Schemes = map[string]pbes1Scheme{
	"1.2.840.113549.1.5.3":  {md5.New, singleDES},
	"1.2.840.113549.1.5.6":  {md5.New, inCBC(8, newRC2)},
	"1.2.840.113549.1.5.10": {sha1.New, singleDES},
	"1.2.840.113549.1.5.11": {sha1.New, inCBC(8, newRC2)},
}

// pkcs12Schemes are those of RFC 7292, appendix C, which Java 8 and OpenSSL 1 write.
var pkcs12Schemes = map[string]encryption{
	"1.2.840.113549.1.12.1.1": {16, decryptRC4},
	"1.2.840.113549.1.12.1.2": {5, decryptRC4},
	"1.2.840.113549.1.12.1.3": tripleDES,
	"1.2.840.113549.1.12.1.4": twoKeyTripleDES,
	"1.2.840.113549.1.12.1.5": inCBC(16, newRC2),
	"1.2.840.113549.1.12.1.6": inCBC(5, newRC2),
}

func (b *Budget) decryptPBES1(scheme pbes1Scheme, der, ciphertext []byte, password string) ([]byte, error) {
	params, err := Unmarshal[saltAndCount](der)
	if err != nil {
		return nil, err
	}
	if err := b.spend(params.Iterations); err != nil {
		return nil, err
	}
	h, digest := scheme.newHash(), append([]byte(password), params.Salt...)
	for range params.Iterations {
		h.Reset()
		h.Write(digest)
		digest = h.Sum(digest[:0])
	}
	return scheme.decrypt(digest[:scheme.keySize], digest[scheme.keySize:][:des.BlockSize], ciphertext)
}

func (b *Budget) decryptPKCS12(scheme encryption, der, ciphertext []byte, password string) ([]byte, error) {
	params, err := Unmarshal[saltAndCount](der)
	if err != nil {
		return nil, err
	}
	for _, encoded := range pkcs12Passwords(password) {
		if err := b.spend(params.Iterations); err != nil {
			return nil, err
		}
		kdf := pkcs12KDF{sha1.New, encoded, params.Salt, params.Iterations}
		key, iv := kdf.derive(forKey, scheme.keySize), kdf.derive(forIV, des.BlockSize)
		plaintext, err := scheme.decrypt(key, iv, ciphertext)
		if !errors.Is(err, ErrWrongPassword) {
			return plaintext, err
		}
	}
	return nil, ErrWrongPassword
}
