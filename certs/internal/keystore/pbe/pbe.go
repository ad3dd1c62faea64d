// Package pbe opens what a password protects in PKCS#8 and PKCS#12, within a budget of work.
package pbe

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/des"
	"crypto/sha1"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
)

// MaxIterations is for a whole store. Tools use 2,048 to 600,000 for each key.
const MaxIterations = 10_000_000

// Why content stays closed.
var (
	ErrWrongPassword = errors.New("the password is wrong")
	ErrUnknownCipher = errors.New("unknown cipher")
	ErrMalformed     = errors.New("damaged, cut short, or not in DER")
	ErrTooCostly     = fmt.Errorf("asks for more than %d iterations of key derivation, which is the limit", MaxIterations)
)

const oidPBES2 = "1.2.840.113549.1.5.13"

type blockCipher struct {
	keySize int
	create  func(key []byte) (cipher.Block, error)
}

// pkcs12Schemes are those of RFC 7292, appendix C, which Java 8 and OpenSSL 1 write.
var pkcs12Schemes = map[string]blockCipher{
	"1.2.840.113549.1.12.1.3": {24, des.NewTripleDESCipher},
	"1.2.840.113549.1.12.1.5": {16, newRC2},
	"1.2.840.113549.1.12.1.6": {5, newRC2},
}

var pbes2Ciphers = map[string]blockCipher{
	"1.2.840.113549.3.7":      {24, des.NewTripleDESCipher},
	"2.16.840.1.101.3.4.1.2":  {16, aes.NewCipher},
	"2.16.840.1.101.3.4.1.22": {24, aes.NewCipher},
	"2.16.840.1.101.3.4.1.42": {32, aes.NewCipher},
}

// Budget counts the iterations that one store has asked for.
type Budget struct{ spent int }

func (b *Budget) spend(iterations int) error {
	switch {
	case iterations < 1:
		return ErrMalformed
	case iterations > MaxIterations-b.spent:
		return ErrTooCostly
	}
	b.spent += iterations
	return nil
}

// Unmarshal reads one DER value that fills der. Its error quotes nothing of the input.
func Unmarshal[T any](der []byte) (T, error) {
	var value T
	if rest, err := asn1.Unmarshal(der, &value); err != nil || len(rest) > 0 {
		return value, ErrMalformed
	}
	return value, nil
}

// Decrypt returns the plaintext. About one wrong password in 256 gives garbage in place of an error.
func (b *Budget) Decrypt(scheme pkix.AlgorithmIdentifier, ciphertext []byte, password string) ([]byte, error) {
	derive := b.derivePKCS12
	if scheme.Algorithm.String() == oidPBES2 {
		derive = b.derivePBES2
	}
	block, iv, err := derive(scheme, password)
	if err != nil {
		return nil, err
	}
	size := block.BlockSize()
	if len(iv) != size || len(ciphertext) == 0 || len(ciphertext)%size != 0 {
		return nil, ErrMalformed
	}
	padded := make([]byte, len(ciphertext))
	cipher.NewCBCDecrypter(block, iv).CryptBlocks(padded, ciphertext)
	padding := padded[len(padded)-1]
	plaintext, ok := bytes.CutSuffix(padded, bytes.Repeat([]byte{padding}, int(padding)))
	if !ok || padding == 0 || int(padding) > size {
		return nil, ErrWrongPassword
	}
	return plaintext, nil
}

func (b *Budget) derivePKCS12(scheme pkix.AlgorithmIdentifier, password string) (block cipher.Block, iv []byte, err error) {
	chosen, ok := pkcs12Schemes[scheme.Algorithm.String()]
	if !ok {
		return nil, nil, unknown(scheme)
	}
	params, err := Unmarshal[struct {
		Salt       []byte
		Iterations int
	}](scheme.Parameters.FullBytes)
	if err != nil {
		return nil, nil, err
	}
	if err := b.spend(params.Iterations); err != nil {
		return nil, nil, err
	}
	kdf := pkcs12KDF{sha1.New, bmpString(password), params.Salt, params.Iterations}
	block, err = chosen.create(kdf.derive(forKey, chosen.keySize))
	return block, kdf.derive(forIV, des.BlockSize), err
}

func (b *Budget) derivePBES2(scheme pkix.AlgorithmIdentifier, password string) (block cipher.Block, iv []byte, err error) {
	params, err := Unmarshal[struct{ KDF, Cipher pkix.AlgorithmIdentifier }](scheme.Parameters.FullBytes)
	if err != nil {
		return nil, nil, err
	}
	chosen, ok := pbes2Ciphers[params.Cipher.Algorithm.String()]
	if !ok {
		return nil, nil, unknown(params.Cipher)
	}
	key, err := b.pbkdf2(params.KDF, password, chosen.keySize)
	if err != nil {
		return nil, nil, err
	}
	block, err = chosen.create(key)
	return block, params.Cipher.Parameters.Bytes, err
}

func unknown(algorithm pkix.AlgorithmIdentifier) error {
	return fmt.Errorf("%w %.64s", ErrUnknownCipher, algorithm.Algorithm.String())
}
