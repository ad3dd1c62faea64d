package oauth

import (
	"strings"
	"time"

	"github.com/klink/klink/authenticator/oauthbearer"
	"github.com/klink/klink/config"
)

// halfTimeout is the default of both the connect timeout and the read timeout. Their sum limits a request.
const halfTimeout = 15 * time.Second

func sourceAt(s config.Settings, address string) (oauthbearer.Source, error) {
	switch scheme, _, _ := strings.Cut(strings.ToLower(address), ":"); {
	case scheme == "file" && wantsJWTBearer(s):
		return oauthbearer.Source{}, s.Errorf(urlKey, "names a token file, and the jwt-bearer grant needs an endpoint")
	case scheme == "file":
		return fileAt(s, address)
	case scheme != "http" && scheme != "https":
		return oauthbearer.Source{}, s.Errorf(urlKey,
			"must start with https:// for an endpoint, or with file: for a token file, and have no quotes")
	}
	if err := checkLocalEndpoint(s, urlKey, address); err != nil {
		return oauthbearer.Source{}, err
	}
	transport, err := transportFor(s)
	if err != nil {
		return oauthbearer.Source{}, err
	}
	return grantAt(s, oauthbearer.Endpoint{URL: address, Timeout: requestTimeout(s), Transport: transport})
}

// checkLocalEndpoint counts an endpoint without TLS, which must be on loopback, as a secret of this machine. Such an
// endpoint may give the machine's own token to any request, as Google's local auth server does.
func checkLocalEndpoint(s config.Settings, key, address string) error {
	if !strings.HasPrefix(strings.ToLower(address), "http:") {
		return nil
	}
	return s.CheckLocalSecret(key, "a token endpoint without https")
}

func requestTimeout(s config.Settings) time.Duration {
	return s.Milliseconds("sasl.login.connect.timeout.ms", halfTimeout) +
		s.Milliseconds("sasl.login.read.timeout.ms", halfTimeout)
}

func wantsJWTBearer(s config.Settings) bool {
	return strings.EqualFold(s.Get(grantKey), jwtBearerGrant) ||
		strings.EqualFold(s.Get(retrieverKey), javaPackage+jwtBearerRetriever)
}

// grantAt chooses the grant as Kafka's clients do.
func grantAt(s config.Settings, endpoint oauthbearer.Endpoint) (oauthbearer.Source, error) {
	if wantsJWTBearer(s) {
		endpoint.Scope = s.Get(scopeKey) // Java reads no JAAS option for this grant.
		assertion, err := assertionFrom(s)
		return oauthbearer.JWTBearer(endpoint, assertion), err
	}
	idKey := s.Pick(prefix+"client.credentials.client.id", prefix+"client.id")
	secretKey := s.Pick(prefix+"client.credentials.client.secret", prefix+"client.secret")
	clientID := getOrOption(s, idKey, "clientId")
	endpoint.Scope = getOrOption(s, scopeKey, "scope")
	// Java prefers a client assertion to a secret. librdkafka has no client assertions, and so sends the secret.
	secretWins := s.Dialect() == config.Librdkafka && s.Get(secretKey) != ""
	if !secretWins && (s.Get(assertionFileKey) != "" || s.Get(issuerKey) != "") {
		assertion, err := assertionFrom(s)
		return oauthbearer.ClientAssertion(endpoint, clientID, assertion), err
	}
	secret := getOrOption(s, secretKey, "clientSecret")
	switch {
	case secret == "" && s.Get(s.Pick(keyFileKey, keyPEMKey)) != "":
		return oauthbearer.Source{}, s.Errorf(issuerKey,
			"is not set: set it to sign a client assertion with the private key, or choose the jwt-bearer grant")
	case clientID == "":
		return oauthbearer.Source{}, s.Errorf(idKey, "is not set, and the token endpoint needs it")
	case secret == "":
		return oauthbearer.Source{}, s.Errorf(secretKey, "is not set, and the token endpoint needs it or an assertion")
	}
	endpoint.Unescaped = !s.Bool(prefix+"header.urlencode", false)
	return oauthbearer.ClientCredentials(endpoint, clientID, secret), nil
}

func fileAt(s config.Settings, address string) (oauthbearer.Source, error) {
	if err := s.CheckLocalSecret(urlKey, "a token file"); err != nil {
		return oauthbearer.Source{}, err
	}
	path, err := pathOfFileURL(s, urlKey, address)
	return oauthbearer.File(path), err
}
