package pbe

import (
	"crypto/x509/pkix"
)

const (
	oidPBES2 = "1.2.840.113549.1.5.13"
	oidRC2   = "1.2.840.113549.3.2"
)

var pbes2Ciphers = map[string]encryption{
	"1.3.14.3.2.7":            singleDES,
	"1.2.840.113549.3.7":      tripleDES,
	"1.3.6.1.4.1.3029.1.2":    blowfishCBC,
	"1.2.840.113533.7.66.10":  cast5CBC,
	"2.16.840.1.101.3.4.1.2":  aesCBC(16),
	"2.16.840.1.101.3.4.1.22": aesCBC(24),
	"2.16.840.1.101.3.4.1.42": aesCBC(32),
}

// rc2KeySizes maps RC2's "version" (RFC 8018, appendix B.2.3) to the size of the key that OpenSSL uses with it.
var rc2KeySizes = map[int]int{160: 5, 120: 8, 58: 16}

func (b *Budget) decryptPBES2(der, ciphertext []byte, password string) ([]byte, error) {
	params, err := Unmarshal[struct{ KDF, Cipher pkix.AlgorithmIdentifier }](der)
	if err != nil {
		return nil, err
	}
	chosen, iv, err := pbes2Cipher(params.Cipher)
	if err != nil {
		return nil, err
	}
	derive := b.pbkdf2
	if params.KDF.Algorithm.String() == oidScrypt {
		derive = b.scrypt
	}
	key, err := derive(params.KDF, password, chosen.keySize)
	if err != nil {
		return nil, err
	}
	return chosen.decrypt(key, iv, ciphertext)
}

func pbes2Cipher(algorithm pkix.AlgorithmIdentifier) (chosen encryption, iv []byte, err error) {
	if chosen, ok := pbes2Ciphers[algorithm.Algorithm.String()]; ok {
		return chosen, algorithm.Parameters.Bytes, nil
	}
	params, err := Unmarshal[struct {
		Version int
		IV      []byte
	}](algorithm.Parameters.FullBytes)
	keySize, ok := rc2KeySizes[params.Version]
	if algorithm.Algorithm.String() != oidRC2 || err != nil || !ok {
		return encryption{}, nil, unknown(algorithm)
	}
	return inCBC(keySize, newRC2), params.IV, nil
}
