package oauthbearer

import (
	"bytes"
	"cmp"
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/klink/klink/certs"
)

const defaultAssertionLifetime = 5 * time.Minute

// Algorithm is how an assertion is signed.
type Algorithm string

// The algorithms of Kafka's clients.
const (
	// RS256 needs an RSA key.
	RS256 Algorithm = "RS256"
	// ES256 needs an ECDSA key on P-256.
	ES256 Algorithm = "ES256"
)

// Assertion describes the JWTs that [SignedAssertion] makes (RFC 7523, section 3).
type Assertion struct {
	// Key is the source of the private key. [certs.ReadKey] reads it.
	Key certs.Source
	// Algorithm signs the assertion. The default is [RS256].
	Algorithm Algorithm
	// Issuer, Subject and Audience are the claims iss, sub and aud. An empty one is left out.
	Issuer, Subject, Audience string
	// Lifetime is how long after its signing an assertion expires. Zero means 5 minutes.
	Lifetime time.Duration
	// Backdate is how long before its signing an assertion is valid. It allows for a provider whose clock is behind.
	Backdate time.Duration
	// OmitID leaves out the random claim jti. Some providers require that claim.
	OmitID bool
	// TemplateFile is the path of a JSON file with the objects "header" and "payload". Their members, such as "kid",
	// are added to the JWT. The template cannot change alg, typ, iat, nbf or exp. It can set jti only with OmitID.
	TemplateFile string
	// PreferTemplate makes the template's iss, sub and aud override the fields above, as in Kafka's Java client.
	PreferTemplate bool
}

// SignedAssertion returns a credential that signs a new assertion for each request. It reads the key and the template
// each time, so that their files can be rotated. SignedAssertion also signs one assertion as a test, and returns an
// error if that fails.
func SignedAssertion(assertion Assertion) (Credential, error) {
	assertion.Key.Content = bytes.Clone(assertion.Key.Content)
	assertion.Algorithm = cmp.Or(assertion.Algorithm, RS256)
	assertion.Lifetime = cmp.Or(assertion.Lifetime, defaultAssertionLifetime)
	switch {
	case assertion.Algorithm != RS256 && assertion.Algorithm != ES256:
		return nil, errors.New("an assertion's algorithm must be RS256 or ES256")
	case assertion.Lifetime < time.Second || assertion.Backdate < 0:
		return nil, errors.New("an assertion's Lifetime must be at least a second, and its Backdate not negative")
	}
	if _, err := assertion.sign(time.Now()); err != nil {
		return nil, err
	}
	return func(context.Context) (string, error) { return assertion.sign(time.Now()) }, nil
}

func (a Assertion) sign(now time.Time) (string, error) {
	key, err := certs.ReadKey(a.Key)
	if err == nil {
		err = a.Algorithm.checkKey(key)
	}
	if err != nil {
		return "", fmt.Errorf("the private key: %w", err)
	}
	template, err := readTemplate(a.TemplateFile)
	if err != nil {
		return "", fmt.Errorf("the template: %w", err)
	}
	options := &jose.SignerOptions{}
	for name, value := range template.Header {
		if name != "alg" {
			options.WithHeader(jose.HeaderKey(name), value)
		}
	}
	signingKey := jose.SigningKey{Algorithm: jose.SignatureAlgorithm(a.Algorithm), Key: key}
	signer, err := jose.NewSigner(signingKey, options.WithType("JWT"))
	if err != nil {
		return "", err
	}
	payload, err := json.Marshal(a.claims(template, now))
	if err != nil {
		return "", err
	}
	signed, err := signer.Sign(payload)
	if err != nil {
		return "", err
	}
	return signed.CompactSerialize()
}

func (a Algorithm) checkKey(key crypto.Signer) error {
	var suited Algorithm
	switch key := key.(type) {
	case *rsa.PrivateKey:
		suited = RS256
	case *ecdsa.PrivateKey:
		if key.Curve == elliptic.P256() {
			suited = ES256
		}
	}
	switch suited {
	case a:
		return nil
	case "":
		return errors.New("it must be an RSA key for RS256, or an ECDSA key on P-256 for ES256")
	}
	return fmt.Errorf("it is a key for %s, and the algorithm is %s", suited, a)
}

func (a Assertion) claims(template assertionTemplate, now time.Time) map[string]any {
	claims := map[string]any{}
	for name, value := range template.Payload {
		claims[name] = value
	}
	for name, value := range map[string]string{"iss": a.Issuer, "sub": a.Subject, "aud": a.Audience} {
		if value != "" && (claims[name] == nil || !a.PreferTemplate) {
			claims[name] = value
		}
	}
	claims["iat"], claims["nbf"], claims["exp"] = now.Unix(), now.Add(-a.Backdate).Unix(), now.Add(a.Lifetime).Unix()
	if !a.OmitID {
		claims["jti"] = randomUUID()
	}
	return claims
}

// randomUUID returns a UUID of version 4 (RFC 9562), which is what Kafka's clients put in jti.
func randomUUID() string {
	var id [16]byte
	_, _ = rand.Read(id[:]) // It never fails.
	id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
}

// assertionTemplate keeps its values as written, so that a large number loses no digits.
type assertionTemplate struct {
	Header  map[string]json.RawMessage `json:"header"`
	Payload map[string]json.RawMessage `json:"payload"`
}

func readTemplate(path string) (template assertionTemplate, err error) {
	if path == "" {
		return template, nil
	}
	content, err := readText(path)
	if err != nil {
		return template, err
	}
	// The parser's error would quote the file, which may be a key that was given in the wrong place.
	if json.Unmarshal([]byte(content), &template) != nil {
		return template, errors.New(`it is not JSON of the form {"header": {…}, "payload": {…}}`)
	}
	return template, nil
}
