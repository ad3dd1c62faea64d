package jwttest

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"strings"
	"time"
)

// Case is a token, with the verdict that klink must give.
type Case struct {
	Name, Token string
	// Refusal is a part of klink's reason. It is empty if the token is valid, and then the token is alice's.
	Refusal string
}

const (
	badAlgorithm = "algorithm is none of"
	badSignature = "signature does not match"
	badTypes     = "types of RFC 7519"
	noSubject    = `no text in the claim "sub"`
	notJWT       = "not a signed JWT"
	unknownKey   = "not among the issuer's keys"
)

// Cases returns a key set, and tokens to verify with it under [Issuer] and [Audience].
func Cases() (keySet string, cases []Case) {
	rsaKey := Key{"rsa", "RS256", must(rsa.GenerateKey(rand.Reader, 2048))}
	as := func(id, algorithm string) Key { return Key{id, algorithm, rsaKey.Signer} }
	ec, other, private := NewKey("ec"), NewKey("ec"), NewKey("private")
	p384 := Key{"p384", "ES384", must(ecdsa.GenerateKey(elliptic.P384(), rand.Reader))}
	p521 := Key{"p521", "ES512", must(ecdsa.GenerateKey(elliptic.P521(), rand.Reader))}
	ed := Key{"ed", "EdDSA", ed25519.NewKeyFromSeed([]byte(rand.Text() + rand.Text())[:ed25519.SeedSize])}
	short := Key{"short", "RS256", must(rsa.GenerateKey(rand.Reader, 1024))}
	shared := []byte(rand.Text() + rand.Text())
	keySet = Set(
		Object{"kid": "future", "kty": "NEW"}, rsaKey.JWK(), ec.JWK(), p384.JWK(), p521.JWK(), ed.JWK(), short.JWK(),
		rsaKey.JWK().With(Object{"kid": "pinned", "alg": "RS256", "use": "sig"}),
		rsaKey.JWK().With(Object{"kid": "enc", "use": "enc"}),
		rsaKey.JWK().With(Object{"kid": "wrap", "key_ops": []string{"wrapKey"}}),
		private.JWK().With(Object{"d": Encode(must(private.Signer.(*ecdsa.PrivateKey).Bytes()))}),
		Object{"kid": "oct", "kty": "oct", "k": Encode(shared)},
	)

	good, now := Claims(), time.Now().Unix()
	with := func(changes Object) string { return ec.Sign(good.With(changes)) }
	headed := func(key Key, changes Object) string { return key.SignText(key.Header().With(changes), good.String()) }
	der := must(x509.MarshalPKIXPublicKey(rsaKey.Signer.Public()))
	parts, rootParts := strings.Split(with(nil), "."), strings.Split(with(Object{"sub": "root"}), ".")
	return keySet, []Case{
		{"RS256", rsaKey.Sign(good), ""},
		{"RS512", as("rsa", "RS512").Sign(good), ""},
		{"PS256", as("rsa", "PS256").Sign(good), ""},
		{"ES256", ec.Sign(good), ""},
		{"ES384", p384.Sign(good), ""},
		{"ES512", p521.Sign(good), ""},
		{"EdDSA", ed.Sign(good), ""},
		{"the key's own algorithm", as("pinned", "RS256").Sign(good), ""},
		{"no kid", headed(p384, Object{"kid": nil}), ""},
		{"one of several audiences", with(Object{"aud": []string{"web", Audience}}), ""},
		{"nbf within the skew", with(Object{"nbf": now + 20}), ""},
		{"iat in the future", with(Object{"iat": now + 3600}), ""},
		{"a fraction in exp", with(Object{"exp": float64(now) + 3600.5}), ""},
		{"a scope twice", with(Object{"scope": []string{"a", "a"}}), ""},

		{"alg none", Unsigned(Object{"alg": "none", "kid": "rsa"}, good.String()), badAlgorithm},
		{"alg NONE", Unsigned(Object{"alg": "NONE"}, good.String()), badAlgorithm},
		{"no alg", headed(ec, Object{"alg": nil}), badAlgorithm},
		{"HMAC with the public key in DER", HMAC("rsa", der, good), badAlgorithm},
		{"HMAC with the public key in PEM",
			HMAC("rsa", pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der}), good), badAlgorithm},
		{"HMAC with a published secret", HMAC("oct", shared, good), badAlgorithm},
		{"an empty signature", Unsigned(ec.Header(), good.String()), badSignature},
		{"a signature of zeros", Unsigned(ec.Header(), good.String()) + Encode(make([]byte, 64)), badSignature},
		{"changed claims", parts[0] + "." + rootParts[1] + "." + parts[2], badSignature},
		{"another key with that kid", other.Sign(good), badSignature},
		{"a key in the header", headed(other, Object{"jwk": other.JWK()}), badSignature},
		{"a key in the header, and no kid", headed(other, Object{"jwk": other.JWK(), "kid": nil}), unknownKey},
		{"another algorithm than the key's", as("pinned", "PS256").Sign(good), badSignature},
		{"an algorithm of another key type", headed(ec, Object{"kid": "rsa"}), badSignature},
		{"an algorithm of another curve", Key{"p384", "ES256", p384.Signer}.Sign(good), badSignature},
		{"an unknown critical header", headed(ec, Object{"crit": []string{"x"}, "x": 1}), badSignature},
		{"an unknown kid", NewKey("new").Sign(good), unknownKey},
		{"a key for encryption", as("enc", "RS256").Sign(good), unknownKey},
		{"a key for wrapping", as("wrap", "RS256").Sign(good), unknownKey},
		{"RSA of 1024 bits", short.Sign(good), unknownKey},
		{"a published private key", private.Sign(good), unknownKey},

		{"another issuer", with(Object{"iss": Issuer + "/"}), "issuer is"},
		{"no issuer", with(Object{"iss": nil}), "issuer is"},
		{"ISS for iss", with(Object{"iss": nil, "ISS": Issuer}), "issuer is"},
		{"another audience", with(Object{"aud": []string{"web", "Kafka"}}), "audience is"},
		{"no audience", with(Object{"aud": nil}), "audience is"},
		{"expired", with(Object{"exp": now - 3600, "iat": now - 7200}), "has expired"},
		{"expired within the skew", with(Object{"exp": now - 1, "iat": now - 7200}), "has expired"},
		{"nbf past the skew", with(Object{"nbf": now + 3600}), "not valid yet"},
		{"no exp", with(Object{"exp": nil}), "no exp"},
		{"exp as text", with(Object{"exp": "9999999999"}), badTypes},
		{"no iat", with(Object{"iat": nil}), "no iat"},
		{"a negative iat", with(Object{"iat": -5}), "no iat"},
		{"no sub", with(Object{"sub": nil}), noSubject},
		{"a blank sub", with(Object{"sub": " "}), noSubject},
		{"a number for sub", with(Object{"sub": 7}), badTypes},
		{"sub twice", ec.SignText(ec.Header(), `{"sub":"root",`+good.String()[1:]), badTypes},
		{"claims that are no object", ec.SignText(ec.Header(), "[]"), badTypes},
		{"over 64 KiB", with(Object{"padding": strings.Repeat("a", 50000)}), "the limit is 65536"},
		{"two parts", parts[0] + "." + parts[1], notJWT},
		{"opaque", "abcdef", notJWT},
	}
}
