package oauth

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/certs"
	"github.com/klink/klink/config"
)

const (
	someURL   = urlKey + "=https://login.invalid/\n"
	jwtBearer = grantKey + "=" + jwtBearerGrant + "\n"
	es256     = algorithmKey + "=es256\n"
)

// newKey returns an ECDSA key on P-256, with a certificate.
func newKey(t *testing.T) []byte {
	ca, err := certs.NewAuthority("issuer")
	require.NoError(t, err)
	identity, err := ca.Issue(certs.Leaf{CommonName: "client"})
	require.NoError(t, err)
	encoded, err := certs.EncodePEM(identity)
	require.NoError(t, err)
	return encoded
}

func inlineKey(t *testing.T) string {
	return keyPEMKey + "=" + strings.ReplaceAll(string(newKey(t)), "\n", `\n`) + "\n"
}

func TestAssertionSettingThatCannotBeHonouredNamesItsKey(t *testing.T) {
	key := keyFileKey + "=" + write(t, newKey(t)) + "\n"
	notJSON := javaTemplateKey + "=" + write(t, []byte("hunter2"))
	for text, want := range map[string]string{
		jwtBearer:                          keyFileKey + ": is not set",
		issuerKey + "=me":                  keyFileKey + ": is not set",
		key:                                issuerKey + ": is not set",
		jwtBearer + urlKey + "=file:/a":    "needs an endpoint",
		jwtBearer + key:                    keyFileKey + ": the private key: it is a key for ES256",
		jwtBearer + algorithmKey + "=none": algorithmKey + ": must be",
		jwtBearer + keyFileKey + "=/missing/hunter2":        keyFileKey + ": the private key",
		jwtBearer + keyPEMKey + "=hunter2":                  keyPEMKey + ": the private key",
		jwtBearer + assertionPrefix + "claim.exp.seconds=0": "claim.exp.seconds: must be",
		jwtBearer + assertionPrefix + "claim.nbf.seconds=x": "claim.nbf.seconds: must be",
		jwtBearer + key + es256 + notJSON:                   javaTemplateKey + ": the template",
	} {
		assert.Contains(t, refusal(t, someURL+text), want)
	}
}

func TestIgnoredCredentialsGetAWarning(t *testing.T) {
	file := assertionFileKey + "=/a\n"
	for text, loser := range map[string]string{
		file + prefix + "client.credentials.client.secret=s": "client.secret: is unused",
		file + keyFileKey + "=/a":                            keyFileKey + ": is unused",
		file + oidc:                                          assertionFileKey + ": is unused",
	} {
		warnings := load(t, someURL+text).Warnings
		require.Len(t, warnings, 1, text)
		assert.Contains(t, warnings[0], loser)
	}
}

// Loading fetches nothing, so no endpoint is contacted.
func TestWithoutProvidersRefusesEachAmbientCredential(t *testing.T) {
	signing := someURL + jwtBearer + es256
	for _, text := range []string{
		someURL + assertionFileKey + "=/a",
		someURL + jwtBearer + assertionFileKey + "=/a",
		signing + keyFileKey + "=" + write(t, newKey(t)),
		signing + inlineKey(t) + javaTemplateKey + "=" + write(t, []byte("{}")),
		signing + inlineKey(t) + assertionPrefix + "jwt.template.file=" + write(t, []byte("{}")),
		azure + urlKey + "=http://127.0.0.1:1/",
		urlKey + "=http://127.0.0.1:1/\n" + oidc,
		urlKey + "=HTTP://localhost:1/\n" + jwtBearer + es256 + inlineKey(t),
		strimzi(`oauth.token.endpoint.uri="http://localhost:1/" oauth.client.id="id" oauth.client.secret="hunter2"`),
		strimzi(`oauth.access.token.location="/a"`),
		strimzi(strimziClient + `oauth.refresh.token.location="/a"`),
		strimzi(strimziClient + `oauth.client.assertion.location="/a"`),
	} {
		load(t, text)
		assert.Contains(t, refusal(t, text, config.WithoutProviders()), "no secret of this machine", text)
	}
	load(t, signing+inlineKey(t), config.WithoutProviders())
}
