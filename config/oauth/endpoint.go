package oauth

import (
	"cmp"
	"crypto/tls"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"github.com/klink/klink/authenticator/oauthbearer"
	"github.com/klink/klink/certs"
	"github.com/klink/klink/config"
)

// halfTimeout stands in for the connect timeout or the read timeout. Their sum bounds a request.
const halfTimeout = 15 * time.Second

func sourceAt(s config.Settings, address string) (oauthbearer.Source, error) {
	switch scheme, _, _ := strings.Cut(strings.ToLower(address), ":"); scheme {
	case "file":
		return fileAt(s, address)
	case "http", "https":
	default:
		return oauthbearer.Source{}, s.Errorf(urlKey, "must start with https:// for an endpoint, or with file: for a token file, and have no quotes")
	}
	idKey := s.Pick(prefix+"client.credentials.client.id", prefix+"client.id")
	secretKey := s.Pick(prefix+"client.credentials.client.secret", prefix+"client.secret")
	clientID, secret := getOrOption(s, idKey, "clientId"), getOrOption(s, secretKey, "clientSecret")
	switch {
	case clientID == "":
		return oauthbearer.Source{}, s.Errorf(idKey, "is not set, and the token endpoint needs it")
	case secret == "":
		return oauthbearer.Source{}, s.Errorf(secretKey, "is not set, and the token endpoint needs it")
	}
	transport, err := transportFor(s)
	return oauthbearer.ClientCredentials(oauthbearer.Endpoint{
		URL:       address,
		Scope:     getOrOption(s, prefix+"scope", "scope"),
		Unescaped: !s.Bool(prefix+"header.urlencode", false),
		Timeout:   s.Milliseconds("sasl.login.connect.timeout.ms", halfTimeout) + s.Milliseconds("sasl.login.read.timeout.ms", halfTimeout),
		Transport: transport,
	}, clientID, secret), err
}

func fileAt(s config.Settings, address string) (oauthbearer.Source, error) {
	if err := s.CheckLocalSecret(urlKey, "a token file"); err != nil {
		return oauthbearer.Source{}, err
	}
	parsed, err := url.Parse(address)
	switch {
	case err != nil || strings.ContainsAny(address, "#?"):
		return oauthbearer.Source{}, s.Errorf(urlKey, "is not the URL of a file: write file:/path, with %%25, %%23 and %%3F for %%, # and ?")
	case parsed.Host != "" && parsed.Host != "localhost":
		return oauthbearer.Source{}, s.Errorf(urlKey, "names a file on another host: write file:/path or file:///path")
	}
	path := cmp.Or(parsed.Path, parsed.Opaque)
	// Only Windows has volumes. Its file:///C:/token has a slash too many.
	if rest := strings.TrimPrefix(path, "/"); filepath.VolumeName(rest) != "" {
		path = rest
	}
	return oauthbearer.File(path), nil
}

// transportFor uses the endpoint's own stores, if it has any. In neither dialect do the brokers' stores apply to it.
func transportFor(s config.Settings) (http.RoundTripper, error) {
	options := jaasOptions(s, "ssl.")
	take := func(name string) string {
		defer delete(options, name)
		return options[name]
	}
	settings := certs.Config{
		TrustStore:  certs.Source{Path: take("truststore.location"), Content: []byte(take("truststore.certificates")), Password: take("truststore.password")},
		KeyStore:    certs.Source{Path: take("keystore.location"), Content: []byte(take("keystore.key")), Password: take("keystore.password")},
		Chain:       certs.Source{Content: []byte(take("keystore.certificate.chain"))},
		KeyPassword: take("key.password"),
	}
	// The content shows a store's type, and Java's protocol is only a ceiling.
	for _, harmless := range []string{"truststore.type", "keystore.type", "protocol"} {
		take(harmless)
	}
	if len(options) > 0 {
		return nil, s.Errorf(jaasKey, "has an ssl. option that klink cannot apply to the token endpoint: it takes only those of the key store and the trust store")
	}
	if settings.KeyStore.Path != "" {
		if err := s.CheckLocalSecret(jaasKey, "a key store for the token endpoint"); err != nil {
			return nil, err
		}
	}
	key := s.Pick("https.ca.location", "https.ca.pem")
	switch value := s.Get(key); {
	case value == "" && settings.TrustStore.Path == "" && len(settings.TrustStore.Content) == 0 && settings.TrustStore.Password == "":
		key, settings.TrustStore = jaasKey, s.DefaultTrustStore()
	case value == "" || value == "probe":
		key = jaasKey
	case key == "https.ca.pem":
		settings.TrustStore = certs.Source{Content: []byte(value)}
	default:
		settings.TrustStore = certs.Source{Path: value}
	}
	stores, err := certs.Open(settings)
	if err == nil {
		return following{stores}, nil
	}
	// A path that has swallowed the next line may hold the secret.
	reason := err.Error()
	for _, path := range []string{settings.TrustStore.Path, settings.KeyStore.Path} {
		if path != "" {
			reason = strings.ReplaceAll(reason, path, "file")
		}
	}
	return nil, s.Errorf(key, "a store for the token endpoint cannot be opened: %s", reason)
}

// following makes each request on a new connection, with what the stores hold at the time.
type following struct {
	stores *certs.Stores
}

func (f following) RoundTrip(request *http.Request) (*http.Response, error) {
	material, _ := f.stores.Current() // A file that is being replaced leaves the last good material.
	transport := &http.Transport{
		Proxy:             http.ProxyFromEnvironment,
		DisableKeepAlives: true,
		TLSClientConfig:   &tls.Config{RootCAs: material.Roots, Certificates: material.Identities},
	}
	return transport.RoundTrip(request)
}
