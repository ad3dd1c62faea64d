package pbe

import (
	"crypto/hmac"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/x509/pkix"
	"hash"
)

const oidPBMAC1 = "1.2.840.113549.1.5.14"

var digests = map[string]func() hash.Hash{
	"1.2.840.113549.2.5":     md5.New,
	"1.3.14.3.2.26":          sha1.New,
	"2.16.840.1.101.3.4.2.1": sha256.New,
	"2.16.840.1.101.3.4.2.2": sha512.New384,
	"2.16.840.1.101.3.4.2.3": sha512.New,
	"2.16.840.1.101.3.4.2.4": sha256.New224,
	"2.16.840.1.101.3.4.2.5": sha512.New512_224,
	"2.16.840.1.101.3.4.2.6": sha512.New512_256,
}

// MAC is the MacData of RFC 7292.
type MAC struct {
	Digest struct {
		Algorithm pkix.AlgorithmIdentifier
		Value     []byte
	}
	Salt       []byte
	Iterations int `asn1:"optional,default:1"`
}

// Verify checks the MAC of content. It returns [ErrWrongPassword] if the MAC does not match.
func (b *Budget) Verify(mac MAC, content []byte, password string) error {
	algorithm := mac.Digest.Algorithm
	if algorithm.Algorithm.String() == oidPBMAC1 {
		keyed, err := b.keyPBMAC1(algorithm, password)
		if err != nil {
			return err
		}
		return mac.check(keyed, content)
	}
	newHash, ok := digests[algorithm.Algorithm.String()]
	if !ok {
		return unknown(algorithm)
	}
	for _, encoded := range pkcs12Passwords(password) {
		if err := b.spend(mac.Iterations); err != nil {
			return err
		}
		kdf := pkcs12KDF{newHash, encoded, mac.Salt, mac.Iterations}
		if mac.check(hmac.New(newHash, kdf.derive(forMAC, newHash().Size())), content) == nil {
			return nil
		}
	}
	return ErrWrongPassword
}

func (m MAC) check(keyed hash.Hash, content []byte) error {
	keyed.Write(content)
	if !hmac.Equal(keyed.Sum(nil), m.Digest.Value) {
		return ErrWrongPassword
	}
	return nil
}

func (b *Budget) keyPBMAC1(algorithm pkix.AlgorithmIdentifier, password string) (hash.Hash, error) {
	params, err := Unmarshal[struct{ KDF, MAC pkix.AlgorithmIdentifier }](algorithm.Parameters.FullBytes)
	if err != nil {
		return nil, err
	}
	newHash, ok := hmacs[params.MAC.Algorithm.String()]
	if !ok {
		return nil, unknown(params.MAC)
	}
	key, err := b.pbkdf2(params.KDF, password, 0)
	if err != nil {
		return nil, err
	}
	return hmac.New(newHash, key), nil
}
