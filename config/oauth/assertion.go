package oauth

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/klink/klink/authenticator/oauthbearer"
	"github.com/klink/klink/certs"
	"github.com/klink/klink/config"
)

const (
	assertionPrefix  = prefix + "assertion."
	assertionFileKey = assertionPrefix + "file"
	algorithmKey     = assertionPrefix + "algorithm"
	issuerKey        = assertionPrefix + "claim.iss"
	keyFileKey       = assertionPrefix + "private.key.file"
	keyPEMKey        = assertionPrefix + "private.key.pem"
	javaTemplateKey  = assertionPrefix + "template.file"
)

// assertionFrom returns the assertion of the settings. As in Java, an assertion file wins over a key to sign one with.
func assertionFrom(s config.Settings) (oauthbearer.Credential, error) {
	if path := s.Get(assertionFileKey); path != "" {
		return oauthbearer.FileCredential(path), s.CheckLocalSecret(assertionFileKey, "an assertion file")
	}
	assertion, err := claimsFrom(s)
	if err != nil {
		return nil, err
	}
	key := s.Pick(keyFileKey, keyPEMKey)
	if assertion.Key, err = privateKey(s, key); err != nil {
		return nil, err
	}
	// Sign once without the template first, so that an error points at the right setting: the private key or the
	// template.
	signed, err := oauthbearer.SignedAssertion(assertion)
	if err != nil {
		return nil, s.Errorf(key, "%w", err)
	}
	key = s.Pick(javaTemplateKey, assertionPrefix+"jwt.template.file")
	if assertion.TemplateFile = s.Get(key); assertion.TemplateFile == "" {
		return signed, nil
	}
	// A template counts as a secret, because its content is sent to the endpoint.
	if err := s.CheckLocalSecret(key, "a template file"); err != nil {
		return nil, err
	}
	assertion.PreferTemplate = key == javaTemplateKey
	if signed, err = oauthbearer.SignedAssertion(assertion); err != nil {
		return nil, s.Errorf(key, "%w", err)
	}
	return signed, nil
}

func privateKey(s config.Settings, key string) (certs.Source, error) {
	value, passphrase := s.Get(key), s.Get(assertionPrefix+"private.key.passphrase")
	switch {
	case value == "":
		return certs.Source{}, s.Errorf(keyFileKey, "is not set: an assertion needs it, or else %s", assertionFileKey)
	case key == keyPEMKey:
		return certs.Source{Content: []byte(value), Password: passphrase}, nil
	}
	return certs.Source{Path: value, Password: passphrase}, s.CheckLocalSecret(key, "the file of a private key")
}

// claimsFrom returns an assertion that lacks only its key and its template. Both dialects have the same defaults.
func claimsFrom(s config.Settings) (oauthbearer.Assertion, error) {
	algorithm := oauthbearer.Algorithm(strings.ToUpper(s.Get(algorithmKey)))
	if algorithm != "" && algorithm != oauthbearer.RS256 && algorithm != oauthbearer.ES256 {
		return oauthbearer.Assertion{}, s.Errorf(algorithmKey, "must be RS256 or ES256")
	}
	lifetime, lifetimeErr := secondsAt(s, assertionPrefix+"claim.exp.seconds", "300", 1)
	backdate, backdateErr := secondsAt(s, assertionPrefix+"claim.nbf.seconds", "60", 0)
	return oauthbearer.Assertion{
		Algorithm: algorithm,
		Issuer:    s.Get(issuerKey),
		Subject:   s.Get(assertionPrefix + "claim.sub"),
		Audience:  s.Get(assertionPrefix + "claim.aud"),
		Lifetime:  lifetime,
		Backdate:  backdate,
		OmitID:    !s.Bool(assertionPrefix+"claim.jti.include", false),
	}, cmp.Or(lifetimeErr, backdateErr)
}

func secondsAt(s config.Settings, key, fallback string, least int64) (time.Duration, error) {
	count, err := strconv.ParseInt(cmp.Or(s.Get(key), fallback), 10, 32)
	if err != nil || count < least {
		return 0, s.Errorf(key, "must be a whole number of seconds, at least %d", least)
	}
	return time.Duration(count) * time.Second, nil
}
