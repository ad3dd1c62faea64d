// Package jwttest makes key sets and signed tokens for tests. It uses the standard library alone, so that the library
// which verifies them has no part in making them.
package jwttest

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/hmac"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	_ "crypto/sha512" // It registers SHA-384 and SHA-512.
	"encoding/base64"
	"encoding/json"
	"maps"
	"math/big"
	"strings"
	"time"
)

// The issuer and the audience of [Claims].
const (
	Issuer   = "https://login.test"
	Audience = "kafka"
)

// Object is a JSON object: a header, claims or a key.
type Object map[string]any

// With returns a copy that has the given members. A nil value removes its member.
func (o Object) With(changes Object) Object {
	changed := maps.Clone(o)
	maps.Copy(changed, changes)
	maps.DeleteFunc(changed, func(_ string, value any) bool { return value == nil })
	return changed
}

func (o Object) String() string { return string(must(json.Marshal(o))) }

// Claims returns the claims of a token for alice that lasts a day.
func Claims() Object {
	now := time.Now().Unix()
	return Object{"iss": Issuer, "aud": Audience, "sub": "alice", "iat": now, "exp": now + 86400}
}

// Key is a private key with its id and its usual algorithm.
type Key struct {
	ID, Algorithm string
	Signer        crypto.Signer
}

// NewKey returns a new key for ES256.
func NewKey(id string) Key {
	return Key{id, "ES256", must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))}
}

// JWK returns the public key, without an algorithm.
func (k Key) JWK() Object {
	switch public := k.Signer.Public().(type) {
	case *rsa.PublicKey:
		exponent := big.NewInt(int64(public.E))
		return Object{"kid": k.ID, "kty": "RSA", "n": Encode(public.N.Bytes()), "e": Encode(exponent.Bytes())}
	case *ecdsa.PublicKey:
		point := must(public.Bytes())[1:]
		x, y := point[:len(point)/2], point[len(point)/2:]
		return Object{"kid": k.ID, "kty": "EC", "crv": public.Params().Name, "x": Encode(x), "y": Encode(y)}
	default:
		return Object{"kid": k.ID, "kty": "OKP", "crv": "Ed25519", "x": Encode(public.(ed25519.PublicKey))}
	}
}

// Set returns a JSON Web Key Set.
func Set(keys ...Object) string { return Object{"keys": append([]Object{}, keys...)}.String() }

// Header returns the header of the key's tokens.
func (k Key) Header() Object { return Object{"alg": k.Algorithm, "kid": k.ID} }

// Sign returns a token with the claims.
func (k Key) Sign(claims Object) string { return k.SignText(k.Header(), claims.String()) }

// SignText signs with the key's own algorithm, whatever the header says.
func (k Key) SignText(header Object, claims string) string {
	input := Unsigned(header, claims)
	return input + Encode(k.signature([]byte(strings.TrimSuffix(input, "."))))
}

func (k Key) signature(input []byte) []byte {
	if k.Algorithm == "EdDSA" {
		return must(k.Signer.Sign(nil, input, crypto.Hash(0)))
	}
	hash := map[string]crypto.Hash{"256": crypto.SHA256, "384": crypto.SHA384, "512": crypto.SHA512}[k.Algorithm[2:]]
	hasher := hash.New()
	hasher.Write(input)
	switch digest := hasher.Sum(nil); k.Algorithm[:2] {
	case "RS":
		return must(k.Signer.Sign(rand.Reader, digest, hash))
	case "PS":
		return must(k.Signer.Sign(rand.Reader, digest, &rsa.PSSOptions{Hash: hash, SaltLength: hash.Size()}))
	default:
		private := k.Signer.(*ecdsa.PrivateKey)
		size := (private.Params().BitSize + 7) / 8
		r, s, _ := ecdsa.Sign(rand.Reader, private, digest) // It fails only for a key that is not valid.
		return append(r.FillBytes(make([]byte, size)), s.FillBytes(make([]byte, size))...)
	}
}

// Unsigned returns a token with an empty signature.
func Unsigned(header Object, claims string) string {
	return Encode([]byte(header.String())) + "." + Encode([]byte(claims)) + "."
}

// HMAC returns a token that is signed with HS256, and names the key id.
func HMAC(id string, secret []byte, claims Object) string {
	input := Unsigned(Object{"alg": "HS256", "kid": id}, claims.String())
	mac := hmac.New(sha256.New, secret)
	mac.Write([]byte(strings.TrimSuffix(input, ".")))
	return input + Encode(mac.Sum(nil))
}

// Encode is the base64url of JWTs.
func Encode(data []byte) string { return base64.RawURLEncoding.EncodeToString(data) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
