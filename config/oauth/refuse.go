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

	jwtBearerRetriever = "JwtBearerJwtRetriever"
	jwtBearerGrant     = "urn:ietf:params:oauth:grant-type:jwt-bearer"

	instead  = ": supply the tokens from code, with oauth.OptionWithSource, or through a file: URL"
	javaCode = "names Java code, which klink cannot run" + instead
)

// restricted lists the keys for which klink can honour only some values.
var restricted = []struct {
	key, reason string
	honoured    []string
}{
	{handlerKey, javaCode, append(classes("OAuthBearerLoginCallbackHandler", "secured.OAuthBearerLoginCallbackHandler"),
		unsignedHandler, strimziHandler)},
	{"sasl.client.callback.handler.class", javaCode, classes("internals.OAuthBearerSaslClientCallbackHandler")},
	{retrieverKey, javaCode, classes("DefaultJwtRetriever", "ClientCredentialsJwtRetriever", "FileJwtRetriever",
		jwtBearerRetriever)},
	{prefix + "jwt.validator.class", "klink checks a token's expiry, and leaves the rest to the broker",
		classes("DefaultJwtValidator", "ClientJwtValidator")},
	{methodKey, "must be default or oidc", []string{"default", "oidc"}},
	{grantKey, "must be client_credentials or " + jwtBearerGrant, []string{"client_credentials", jwtBearerGrant}},
	{metadataKey, "must be none or " + azureMetadata + instead, []string{"none", azureMetadata}},
}

func classes(names ...string) []string {
	for i, name := range names {
		names[i] = javaPackage + name
	}
	return names
}

func containsFold(known []string, value string) bool {
	return slices.ContainsFunc(known, func(item string) bool { return strings.EqualFold(item, value) })
}

func refuseUnsupported(s config.Settings) error {
	for _, r := range restricted {
		value := s.Get(r.key)
		if value != "" && !containsFold(r.honoured, value) {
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
