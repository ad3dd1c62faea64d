// Package pbe implements the password-based encryption of PKCS#8, PKCS#12, JKS and JCEKS. It only decrypts and
// verifies, and it limits the work that a file can ask for.
package pbe

import (
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"

	"github.com/klink/klink/certs/internal/keystore/ber"
)

// MaxIterations limits the iterations of key derivation for a whole store. Tools use 2,048 to 600,000 for each key.
const MaxIterations = 10_000_000

// These errors say why content cannot be decrypted.
var (
	ErrWrongPassword = errors.New("the password is wrong")
	ErrUnknownCipher = errors.New("unknown cipher")
	ErrMalformed     = ber.ErrMalformed
	ErrTooCostly     = fmt.Errorf(
		"asks for more than %d iterations of key derivation, which is the limit", MaxIterations)
)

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

// UnmarshalBER is [Unmarshal] for a value that may be in BER.
func UnmarshalBER[T any](data []byte) (T, error) {
	der, rest, err := ber.ToDER(data)
	if err != nil || len(rest) > 0 {
		return *new(T), ErrMalformed
	}
	return Unmarshal[T](der)
}

// Decrypt returns the plaintext, which is an ASN.1 SEQUENCE, in DER.
func (b *Budget) Decrypt(scheme pkix.AlgorithmIdentifier, ciphertext []byte, password string) ([]byte, error) {
	oid, params := scheme.Algorithm.String(), scheme.Parameters.FullBytes
	if chosen, ok := pkcs12Schemes[oid]; ok {
		return b.decryptPKCS12(chosen, params, ciphertext, password)
	}
	if chosen, ok := pbes1Schemes[oid]; ok {
		return b.decryptPBES1(chosen, params, ciphertext, password)
	}
	switch oid {
	case oidPBES2:
		return b.decryptPBES2(params, ciphertext, password)
	case oidJCEKS:
		return b.decryptJCEKS(params, ciphertext, password)
	case oidJKS:
		return decryptJKS(ciphertext, password)
	default:
		return nil, unknown(scheme)
	}
}

// saltAndCount is the parameters of each scheme that is older than PBES2.
type saltAndCount struct {
	Salt       []byte
	Iterations int
}

// sequence returns decrypted bytes as DER, or [ErrWrongPassword] if they are not one SEQUENCE. The padding alone cannot
// detect a wrong password: RC4 has no padding, and about one wrong password in 256 gives valid padding.
func sequence(plaintext []byte) ([]byte, error) {
	value, err := UnmarshalBER[asn1.RawValue](plaintext)
	if err != nil || value.Class != asn1.ClassUniversal || value.Tag != asn1.TagSequence || !value.IsCompound {
		return nil, ErrWrongPassword
	}
	return value.FullBytes, nil
}

func unknown(algorithm pkix.AlgorithmIdentifier) error {
	return fmt.Errorf("%w %.64s", ErrUnknownCipher, algorithm.Algorithm.String())
}
