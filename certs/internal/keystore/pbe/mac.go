package pbe

import (
	"crypto/hmac"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/x509/pkix"
	"hash"
)

const oidPBMAC1 = "1.2.840.113549.1.5.14"

var digests = map[string]func() hash.Hash{
	"1.3.14.3.2.26":          sha1.New,
	"2.16.840.1.101.3.4.2.1": sha256.New,
	"2.16.840.1.101.3.4.2.2": sha512.New384,
	"2.16.840.1.101.3.4.2.3": sha512.New,
	"2.16.840.1.101.3.4.2.4": sha256.New224,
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

// Verify checks that content was sealed with password.
func (b *Budget) Verify(mac MAC, content []byte, password string) error {
	keyed, err := b.keyMAC(mac, password)
	if err != nil {
		return err
	}
	keyed.Write(content)
	if !hmac.Equal(keyed.Sum(nil), mac.Digest.Value) {
		return ErrWrongPassword
	}
	return nil
}

func (b *Budget) keyMAC(mac MAC, password string) (hash.Hash, error) {
	algorithm := mac.Digest.Algorithm
	if algorithm.Algorithm.String() == oidPBMAC1 {
		return b.keyPBMAC1(algorithm, password)
	}
	newHash, ok := digests[algorithm.Algorithm.String()]
	if !ok {
		return nil, unknown(algorithm)
	}
	if err := b.spend(mac.Iterations); err != nil {
		return nil, err
	}
	kdf := pkcs12KDF{newHash, bmpString(password), mac.Salt, mac.Iterations}
	return hmac.New(newHash, kdf.derive(forMAC, newHash().Size())), nil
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
