package oauthbearer

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"math/big"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/certs"
)

func newSigningKey(t *testing.T, curve elliptic.Curve) (*ecdsa.PrivateKey, string) {
	key, err := ecdsa.GenerateKey(curve, rand.Reader)
	require.NoError(t, err)
	der, err := x509.MarshalPKCS8PrivateKey(crypto.Signer(key))
	require.NoError(t, err)
	return key, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
}

// openAssertion verifies an ES256 assertion without the library that signed it.
func openAssertion(t *testing.T, credential Credential, key *ecdsa.PrivateKey) (header, payload string) {
	jwt, err := credential(t.Context())
	require.NoError(t, err)
	var parts [][]byte
	for part := range strings.SplitSeq(jwt, ".") {
		data, err := base64.RawURLEncoding.DecodeString(part)
		require.NoError(t, err)
		parts = append(parts, data)
	}
	digest := sha256.Sum256([]byte(jwt[:strings.LastIndex(jwt, ".")]))
	r, s := new(big.Int).SetBytes(parts[2][:32]), new(big.Int).SetBytes(parts[2][32:])
	require.True(t, ecdsa.Verify(&key.PublicKey, digest[:], r, s))
	return string(parts[0]), string(parts[1])
}

func TestAssertionReloadsItsKeyAndTemplateFiles(t *testing.T) {
	first, firstPEM := newSigningKey(t, elliptic.P256())
	second, secondPEM := newSigningKey(t, elliptic.P256())
	keyFile, templateFile := newFile(t, firstPEM), newFile(t, "{}")
	synctest.Test(t, func(t *testing.T) {
		credential, err := SignedAssertion(Assertion{
			Key: certs.Source{Path: keyFile}, Algorithm: ES256, Issuer: "me", TemplateFile: templateFile, OmitID: true,
		})
		require.NoError(t, err)
		header, payload := openAssertion(t, credential, first)
		assert.JSONEq(t, `{"alg":"ES256","typ":"JWT"}`, header)
		assert.JSONEq(t, `{"iss":"me","iat":946684800,"nbf":946684800,"exp":946685100}`, payload)

		time.Sleep(time.Second)
		writeFile(t, keyFile, secondPEM)
		writeFile(t, templateFile,
			"\ufeff"+`{"header":{"kid":"2","alg":"none"},"payload":{"iss":"x","exp":1,"n":9007199254740993}}`)
		header, payload = openAssertion(t, credential, second)
		assert.JSONEq(t, `{"alg":"ES256","typ":"JWT","kid":"2"}`, header)
		assert.JSONEq(t, `{"iss":"me","iat":946684801,"nbf":946684801,"exp":946685101,"n":9007199254740993}`, payload)
		assert.Contains(t, payload, "9007199254740993", "JSONEq rounds it")
	})
}

func TestEachAssertionHasItsOwnID(t *testing.T) {
	key, keyPEM := newSigningKey(t, elliptic.P256())
	synctest.Test(t, func(t *testing.T) {
		credential, err := SignedAssertion(Assertion{Key: certs.Source{Content: []byte(keyPEM)}, Algorithm: ES256})
		require.NoError(t, err)
		_, first := openAssertion(t, credential, key)
		_, second := openAssertion(t, credential, key)
		assert.Contains(t, first, `"jti":`)
		assert.NotEqual(t, first, second)
	})
}

func TestAssertionThatCannotBeSignedIsRefusedAtOnce(t *testing.T) {
	_, keyPEM := newSigningKey(t, elliptic.P256())
	_, largePEM := newSigningKey(t, elliptic.P384())
	key := certs.Source{Content: []byte(keyPEM), Password: "hunter2"}
	for want, assertion := range map[string]Assertion{
		"and the algorithm is RS256":   {Key: key},
		"ECDSA key on P-256":           {Key: certs.Source{Content: []byte(largePEM)}, Algorithm: ES256},
		"must be RS256 or ES256":       {Key: key, Algorithm: "none"},
		"at least a second":            {Key: key, Algorithm: ES256, Lifetime: -time.Second},
		"the private key: it is empty": {},
		"the template: it is not JSON": {Key: key, Algorithm: ES256, TemplateFile: newFile(t, "hunter2")},
	} {
		_, err := SignedAssertion(assertion)
		assert.ErrorContains(t, err, want)
		assert.NotRegexp(t, "hunter2|BEGIN", fmt.Sprintf("%v %+v %#v", err, assertion, assertion))
	}
}
