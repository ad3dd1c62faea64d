package oauth

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/klink/klink/certs"
	"github.com/klink/klink/config"
)

// transportFor returns the HTTP transport for the issuer's endpoint, with the endpoint's own stores if it has any. The
// stores for brokers do not apply to the endpoint, in either dialect.
func transportFor(s config.Settings) (transport, error) {
	options := jaasOptions(s, "ssl.")
	take := func(name string) string {
		defer delete(options, name)
		return options[name]
	}
	store := func(name, content string) certs.Source {
		return certs.Source{
			Path: take(name + ".location"), Content: []byte(take(content)), Password: take(name + ".password"),
		}
	}
	settings := certs.Config{
		TrustStore:  store("truststore", "truststore.certificates"),
		KeyStore:    store("keystore", "keystore.key"),
		Chain:       certs.Source{Content: []byte(take("keystore.certificate.chain"))},
		KeyPassword: take("key.password"),
	}
	// These options can be ignored. klink detects a store's type from its content, and Java's protocol only sets the
	// highest version.
	for _, harmless := range []string{"truststore.type", "keystore.type", "protocol"} {
		take(harmless)
	}
	if len(options) > 0 {
		return transport{}, s.Errorf(jaasKey, "has an ssl. option that klink cannot apply to the issuer's endpoint: "+
			"it takes only those of the key store and the trust store")
	}
	if settings.KeyStore.Path != "" {
		if err := s.CheckLocalSecret(jaasKey, "a key store for the token endpoint"); err != nil {
			return transport{}, err
		}
	}
	key := s.Pick("https.ca.location", "https.ca.pem")
	switch value := s.Get(key); {
	case value == "":
		key, settings.TrustStore = jaasKey, orDefaultTrust(s, settings.TrustStore)
	case value == "probe":
		key = jaasKey
	case key == "https.ca.pem":
		settings.TrustStore = certs.Source{Content: []byte(value)}
	default:
		settings.TrustStore = certs.Source{Path: value}
	}
	opened, err := openTransport(settings)
	if err != nil {
		return transport{}, s.Errorf(key, "%w", err)
	}
	return opened, nil
}

func orDefaultTrust(s config.Settings, store certs.Source) certs.Source {
	if store.Path == "" && len(store.Content) == 0 && store.Password == "" {
		return s.DefaultTrustStore()
	}
	return store
}

func openTransport(settings certs.Config) (transport, error) {
	stores, err := certs.Open(settings)
	if err == nil {
		return transport{stores: stores, proxy: http.ProxyFromEnvironment}, nil
	}
	// Keep the paths out of the error. A stray backslash may have joined the next line, with a secret, to a path.
	reason := err.Error()
	for _, path := range []string{settings.TrustStore.Path, settings.KeyStore.Path} {
		if path != "" {
			reason = strings.ReplaceAll(reason, path, "file")
		}
	}
	return transport{}, fmt.Errorf("a store for the issuer's endpoint cannot be opened: %s", reason)
}

// transport makes each request on a new connection, with what the stores hold at the time.
type transport struct {
	stores *certs.Stores
	// proxy is nil for requests that must not use one.
	proxy func(*http.Request) (*url.URL, error)
	// anyName turns off the check of the endpoint's name. Its chain is still verified.
	anyName bool
	// omitAccept leaves out the header Accept, which some providers refuse.
	omitAccept bool
}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	material, _ := t.stores.Current() // A file that is being replaced leaves the last good material.
	settings := &tls.Config{RootCAs: material.Roots, Certificates: material.Identities}
	if t.anyName {
		settings.InsecureSkipVerify = true
		settings.VerifyConnection = func(state tls.ConnectionState) error {
			return verifyChain(state.PeerCertificates, material.Roots)
		}
	}
	if t.omitAccept {
		request = request.Clone(request.Context())
		request.Header.Del("Accept")
	}
	return (&http.Transport{Proxy: t.proxy, DisableKeepAlives: true, TLSClientConfig: settings}).RoundTrip(request)
}

// verifyChain verifies a chain without checking the name, and returns the error that crypto/tls would. crypto/tls never
// passes a client an empty chain.
func verifyChain(chain []*x509.Certificate, roots *x509.CertPool) error {
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
	for _, issuer := range chain[1:] {
		options.Intermediates.AddCert(issuer)
	}
	if _, err := chain[0].Verify(options); err != nil {
		return &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: err}
	}
	return nil
}
