package oauth

import (
	"slices"
	"strings"

	"github.com/klink/klink/config"
)

const (
	javaPackage     = "org.apache.kafka.common.security.oauthbearer."
	loginModule     = javaPackage + "OAuthBearerLoginModule"
	unsignedHandler = javaPackage + "internals.unsecured.OAuthBearerUnsecuredLoginCallbackHandler"

	instead      = ": supply the tokens from code, with oauth.OptionWithSource, or through a file: URL"
	javaCode     = "names Java code, which klink cannot run" + instead
	noAssertions = "klink sends a client secret, and no assertions" + instead
)

// restricted are the keys of which klink can honour only some values, or none.
var restricted = []struct {
	key, reason string
	honoured    []string
}{
	{handlerKey, javaCode, classes("OAuthBearerLoginCallbackHandler", "secured.OAuthBearerLoginCallbackHandler",
		strings.TrimPrefix(unsignedHandler, javaPackage))},
	{"sasl.client.callback.handler.class", javaCode, classes("internals.OAuthBearerSaslClientCallbackHandler")},
	{prefix + "jwt.retriever.class", javaCode, classes("DefaultJwtRetriever", "ClientCredentialsJwtRetriever", "FileJwtRetriever")},
	{prefix + "jwt.validator.class", "klink checks a token's expiry, and leaves the rest to the broker",
		classes("DefaultJwtValidator", "ClientJwtValidator")},
	{methodKey, "must be default or oidc", []string{"default", "oidc"}},
	{prefix + "grant.type", noAssertions, []string{"client_credentials"}},
	{prefix + "metadata.authentication.type", "klink asks no cloud's metadata service" + instead, []string{"none"}},
	{prefix + "assertion.file", noAssertions, nil},
	{prefix + "assertion.claim.iss", noAssertions, nil},
	{prefix + "assertion.private.key.file", noAssertions, nil},
	{prefix + "assertion.private.key.pem", noAssertions, nil},
	{prefix + "assertion.template.file", noAssertions, nil},
	{prefix + "assertion.jwt.template.file", noAssertions, nil},
}

func classes(names ...string) []string {
	for i, name := range names {
		names[i] = javaPackage + name
	}
	return names
}

func refuseUnsupported(s config.Settings) error {
	for _, r := range restricted {
		value := s.Get(r.key)
		if value != "" && !slices.ContainsFunc(r.honoured, func(known string) bool { return strings.EqualFold(known, value) }) {
			return s.Errorf(r.key, "%s", r.reason)
		}
	}
	if module := s.JAASModule(); module != "" && module != loginModule {
		return s.Errorf(jaasKey, "OAUTHBEARER needs the login module %s", loginModule)
	}
	if key := prefix + "jwks.endpoint.url"; s.Get(key) != "" {
		s.Warnf(key, "is unused: only the broker verifies a token's signature")
	}
	return nil
}
