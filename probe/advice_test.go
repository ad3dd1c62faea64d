package probe_test

import (
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink"
	"github.com/klink/klink/authenticator/plain"
	"github.com/klink/klink/certs"
	"github.com/klink/klink/config"
	"github.com/klink/klink/config/oauth"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/internal/testkit/tlstest"
	"github.com/klink/klink/klinktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/probe"
)

type settings = map[string]string

var protocols = []klinktest.Protocol{klinktest.Plaintext, klinktest.SSL, klinktest.SASLPlaintext, klinktest.SASLSSL}

// user has a file of settings, and knows the values that advice leaves to fill in.
type user struct {
	t       *testing.T
	dialect config.Dialect
	file    settings
	knows   settings
}

func eachDialect(t *testing.T, name string, test func(*user)) {
	// Each file has a key of its dialect alone, as a real one does.
	for dialect, key := range map[config.Dialect]string{config.Java: "send.buffer.bytes=65536",
		config.Librdkafka: "socket.keepalive.enable=true"} {
		t.Run(name+" in "+string(dialect), func(t *testing.T) {
			key, value, _ := strings.Cut(key, "=")
			test(&user{t: t, dialect: dialect, file: settings{key: value}, knows: settings{}})
		})
	}
}

func (u *user) write(content []byte) string {
	path := filepath.Join(u.t.TempDir(), "store.pem")
	require.NoError(u.t, os.WriteFile(path, content, 0o600))
	return path
}

// either returns the settings of the user's dialect.
func (u *user) either(java, librdkafka settings) settings {
	if u.dialect == config.Java {
		return java
	}
	return librdkafka
}

func (u *user) trust(pem []byte) settings {
	return u.either(settings{"ssl.truststore.location": u.write(pem)}, settings{"ssl.ca.location": u.write(pem)})
}

func (u *user) login(name, password string) settings {
	jaas := fmt.Sprintf("org.apache.kafka.common.security.plain.PlainLoginModule required username=%q password=%q;",
		name, password)
	return u.either(settings{"sasl.mechanism": "PLAIN", "sasl.jaas.config": jaas},
		settings{"sasl.mechanisms": "PLAIN", "sasl.username": name, "sasl.password": password})
}

func (u *user) identity(ca *certs.Authority) settings {
	identity, err := ca.Issue(certs.Leaf{CommonName: "client"})
	require.NoError(u.t, err)
	store, err := certs.EncodePEM(identity)
	require.NoError(u.t, err)
	path := u.write(store)
	return u.either(settings{"ssl.keystore.location": path}, settings{
		"ssl.certificate.location": path, "ssl.key.location": path,
	})
}

// meet points the file at server, and gives the user the values that server needs.
func (u *user) meet(server *klinktest.Server) {
	u.file["bootstrap.servers"] = server.Addr()
	maps.Copy(u.knows, u.login(server.Credentials()))
	if ca := server.CA(); ca != nil {
		maps.Copy(u.knows, u.trust(ca.PEM()))
		maps.Copy(u.knows, u.identity(ca))
	}
}

func (u *user) probe() probe.Report {
	loaded, err := config.FromMap(u.file, oauth.Option())
	require.NoError(u.t, err)
	require.EqualValues(u.t, u.dialect, loaded.Dialect)
	return probe.Run(u.t.Context(), loaded, probe.Options{})
}

var suiteToAdd = regexp.MustCompile(`^<only if it is set: its suites, and (\S+)>$`)

// applyAdvice probes, makes the changes that the report lists, and requires that every link then works.
func (u *user) applyAdvice(cause linkerr.Cause) {
	report := u.probe()
	require.ErrorIs(u.t, report.Err(), cause)
	for _, link := range report.Links {
		for _, change := range link.Changes {
			switch suite := suiteToAdd.FindStringSubmatch(change.Value); {
			case suite != nil && u.file[change.Key] != "":
				u.file[change.Key] += "," + suite[1]
			case suite != nil:
			case strings.HasPrefix(change.Value, "<"):
				require.Contains(u.t, u.knows, change.Key)
				u.file[change.Key] = u.knows[change.Key]
			default:
				u.file[change.Key] = change.Value
			}
		}
	}
	require.NoError(u.t, u.probe().Err(), "after %v", report.Links[0].Changes)
}

func TestAdviceForAWrongProtocolConnects(t *testing.T) {
	leaktest.Check(t)
	for _, spoken := range protocols {
		server := start(t, klinktest.Options{Protocol: spoken})
		for _, set := range protocols {
			if set == spoken {
				continue
			}
			eachDialect(t, fmt.Sprint(set, " to ", spoken), func(u *user) {
				u.meet(server)
				u.file["security.protocol"] = string(set)
				if strings.HasPrefix(string(set), "SASL") {
					maps.Copy(u.file, u.login(server.Credentials()))
				}
				if strings.HasSuffix(string(set), "SSL") && server.CA() != nil {
					maps.Copy(u.file, u.trust(server.CA().PEM()))
				}
				failure := u.probe().Failure
				assert.Contains(u.t, failure.Hint, "set security.protocol to "+string(spoken))
				u.applyAdvice(failure.Cause)
			})
		}
	}
}

func TestAdviceForStoresAndLoginsConnects(t *testing.T) {
	leaktest.Check(t)
	server := start(t, klinktest.Options{
		RequireClientCert: true, Mechanisms: []klinktest.Mechanism{klinktest.Plain}, FailureDelay: -1,
	})
	otherCA := tlstest.NewCA(t, "foreign")
	for cause, spoil := range map[linkerr.Cause]func(*user){
		linkerr.UnknownCA:         func(u *user) { maps.Copy(u.file, u.trust(otherCA.PEM())) },
		linkerr.ClientCertRefused: func(u *user) { maps.Copy(u.file, u.identity(otherCA.Authority)) },
		linkerr.ClientCertRequired: func(u *user) {
			for key := range u.identity(otherCA.Authority) {
				delete(u.file, key)
			}
		},
		linkerr.BadCredentials: func(u *user) { maps.Copy(u.file, u.login("nobody", "wrong")) },
		linkerr.MechanismUnsupported: func(u *user) {
			maps.Copy(u.file,
				u.either(settings{"sasl.mechanism": "SCRAM-SHA-256"}, settings{"sasl.mechanisms": "SCRAM-SHA-256"}))
		},
		linkerr.PeerRequiresSASL: func(u *user) { u.file["security.protocol"] = "SSL" },
	} {
		eachDialect(t, string(cause), func(u *user) {
			u.meet(server)
			maps.Copy(u.file, u.knows)
			u.file["security.protocol"] = "SASL_SSL"
			spoil(u)
			u.applyAdvice(cause)
		})
	}
}

// tlsPort serves a broker that advertises none, with a certificate from ca.
func tlsPort(t *testing.T, ca tlstest.CA, security *tls.Config) string {
	security.Certificates = ca.Identity(certs.Leaf{CommonName: "broker", Hosts: []string{"127.0.0.1"}})
	addr, _ := port(t, func(conn net.Conn) { fakeBroker{}.serve(tls.Server(conn, security)) })
	return addr
}

func TestAdviceForVersionsAndSuitesConnects(t *testing.T) {
	leaktest.Check(t)
	ca := tlstest.NewCA(t, "CA")
	const aes256 = "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384"
	for _, suite := range []uint16{
		tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256, tls.TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256,
		tls.TLS_ECDHE_ECDSA_WITH_AES_256_CBC_SHA,
	} {
		strict := tlsPort(t, ca, &tls.Config{MaxVersion: tls.VersionTLS12, CipherSuites: []uint16{suite}})
		for name, servers := range map[string]string{"alone": strict,
			"beside another": strict + "," + tlsPort(t, ca, &tls.Config{})} {
			eachDialect(t, tls.CipherSuiteName(suite)+" "+name, func(u *user) {
				maps.Copy(u.file, u.trust(ca.PEM()))
				u.file["bootstrap.servers"], u.file["security.protocol"] = servers, "SSL"
				maps.Copy(u.file, u.either(settings{"ssl.cipher.suites": aes256}, settings{
					"ssl.cipher.suites": "ECDHE-ECDSA-AES256-GCM-SHA384",
				}))
				u.applyAdvice(linkerr.TLSNoOverlap)
			})
		}
	}

	old := tlsPort(t, ca, &tls.Config{MaxVersion: tls.VersionTLS12})
	for _, servers := range []string{old, old + "," + tlsPort(t, ca, &tls.Config{MinVersion: tls.VersionTLS13})} {
		for key, value := range (settings{"ssl.enabled.protocols": "TLSv1.3",
			"ssl.cipher.suites": "TLS_AES_128_GCM_SHA256,TLS_CHACHA20_POLY1305_SHA256"}) {
			u := &user{
				t: t, dialect: config.Java, file: settings{
					"bootstrap.servers": servers, "security.protocol": "SSL", key: value,
				},
			}
			maps.Copy(u.file, u.trust(ca.PEM()))
			u.applyAdvice(linkerr.TLSNoOverlap)
		}
	}
}

func TestAdviceForASecondCAKeepsTheFirst(t *testing.T) {
	leaktest.Check(t)
	first, second := tlstest.NewCA(t, "first"), tlstest.NewCA(t, "second")
	servers := tlsPort(t, second, &tls.Config{}) + "," + tlsPort(t, first, &tls.Config{})
	eachDialect(t, "two CAs", func(u *user) {
		u.file["bootstrap.servers"], u.file["security.protocol"] = servers, "SSL"
		maps.Copy(u.file, u.trust(first.PEM()))
		assert.Contains(u.t, u.probe().Links[0].Changes[0].Value,
			`the CAs that are trusted now, and the CA "CN=second"`)
		u.knows = u.trust(append(first.PEM(), second.PEM()...))
		u.applyAdvice(linkerr.UnknownCA)
	})
}

func TestAdviceForAClientCertificateThatOneListenerWantsConnects(t *testing.T) {
	leaktest.Check(t)
	ca := tlstest.NewCA(t, "CA")
	servers := tlsPort(t, ca, &tls.Config{ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: ca.Pool()}) +
		"," + tlsPort(t, ca, &tls.Config{})
	eachDialect(t, "one of two", func(u *user) {
		u.file["bootstrap.servers"], u.file["security.protocol"] = servers, "SSL"
		maps.Copy(u.file, u.trust(ca.PEM()))
		u.knows = u.identity(ca.Authority)
		u.applyAdvice(linkerr.ClientCertRequired)
	})
}

func TestAdviceForAnotherKindOfLoginConnects(t *testing.T) {
	leaktest.Check(t)
	server := start(t, klinktest.Options{
		Protocol: klinktest.SASLPlaintext, Mechanisms: []klinktest.Mechanism{klinktest.OAuthBearer}, FailureDelay: -1,
	})
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		encode := base64.RawURLEncoding.EncodeToString
		claims := fmt.Appendf(nil, `{"sub":"alice","exp":%d}`, time.Now().Add(time.Hour).Unix())
		w.Header().Set("Connection", "close")
		_, _ = fmt.Fprintf(w, `{"access_token":"%s.%s."}`, encode([]byte(`{"alg":"none"}`)), encode(claims))
	}))
	t.Cleanup(issuer.Close)
	eachDialect(t, "OAUTHBEARER", func(u *user) {
		u.file["bootstrap.servers"], u.file["security.protocol"] = server.Addr(), "SASL_PLAINTEXT"
		maps.Copy(u.file, u.login(server.Credentials()))
		u.knows = u.either(server.Settings(), settings{
			"sasl.oauthbearer.token.endpoint.url": issuer.URL, "sasl.oauthbearer.client.id": "id",
			"sasl.oauthbearer.client.secret": "secret",
		})
		u.applyAdvice(linkerr.MechanismUnsupported)
	})
}

// The bootstrap server is an alias of a working endpoint, whose advertised address leads to an odd listener.
func TestNoAdviceBreaksALinkThatWorks(t *testing.T) {
	leaktest.Check(t)
	plainOnly := []klinktest.Mechanism{klinktest.Plain}
	for _, test := range []struct {
		cause     linkerr.Cause
		good, odd klinktest.Options
	}{
		{linkerr.PeerNotTLS, klinktest.Options{}, klinktest.Options{Protocol: klinktest.SASLPlaintext}},
		{
			linkerr.PeerSpeaksTLS, klinktest.Options{Protocol: klinktest.Plaintext},
			klinktest.Options{Protocol: klinktest.SSL},
		},
		{linkerr.PeerWithoutSASL, klinktest.Options{}, klinktest.Options{Protocol: klinktest.SSL}},
		{linkerr.PeerRequiresSASL, klinktest.Options{Protocol: klinktest.SSL}, klinktest.Options{}},
		{
			linkerr.PeerRequiresSASL, klinktest.Options{Protocol: klinktest.Plaintext},
			klinktest.Options{Protocol: klinktest.SASLPlaintext},
		},
		{linkerr.MechanismUnsupported, klinktest.Options{}, klinktest.Options{Mechanisms: plainOnly, FailureDelay: -1}},
		{linkerr.BadCredentials, klinktest.Options{}, klinktest.Options{FailureDelay: -1}},
		{
			linkerr.ClientCertRefused, klinktest.Options{RequireClientCert: true},
			klinktest.Options{RequireClientCert: true},
		},
	} {
		good, odd := start(t, test.good), start(t, test.odd)
		hosts := settings{"localhost:1": good.Addr(), "localhost:2": odd.Addr(), good.Addr(): odd.Addr()}
		config := good.Config()
		config.Brokers, config.Resolve = []string{"localhost:1"}, advertising(t, hosts).Resolve
		if config.TLS != nil && odd.CA() != nil {
			config.TLS.RootCAs.AddCert(odd.CA().Certificate())
		}
		link := failing(t, config, probe.Options{}, test.cause).Links[1]
		assert.Empty(t, link.Changes, test.cause)
		assert.Regexp(t, "^the settings work at localhost:1, so keep them: .*advertised.listeners on broker 1",
			link.Failure.Hint)
		assert.NotContains(t, link.Failure.Hint, "security.protocol")

		hosts[good.Addr()] = good.Addr()
		require.NoError(t, probe.Run(t.Context(), config, probe.Options{}).Err(),
			"with the advertised address corrected")

		// A refusal that comes first would keep the other link from its login.
		if test.cause != linkerr.BadCredentials {
			config.Brokers = []string{"localhost:2", "localhost:1"}
			link = failing(t, config, probe.Options{}, test.cause).Links[0]
			assert.Empty(t, link.Changes, test.cause)
			assert.Contains(t, link.Failure.Hint, "this address in bootstrap.servers")
			config.Brokers = config.Brokers[1:]
			assert.NoError(t, probe.Run(t.Context(), config, probe.Options{}).Err(),
				"with the bootstrap list corrected")
		}
	}
}

func TestAnotherPackagesHintIsTranslatedByKey(t *testing.T) {
	leaktest.Check(t)
	server := start(t, klinktest.Options{})
	const java = "see ssl.truststore.location, sasl.jaas.config or sasl.mechanism. " +
		"Not sasl.mechanism.inter.broker.protocol"
	for dialect, want := range map[config.Dialect]string{
		config.Java: java,
		config.Librdkafka: "see ssl.ca.location, sasl.username, sasl.password or sasl.mechanisms. " +
			"Not sasl.mechanism.inter.broker.protocol",
	} {
		loaded := server.Config()
		loaded.Dialect = string(dialect)
		loaded.SASL = &counted{Mechanism: plain.New(server.Credentials()),
			firstErr: &linkerr.Error{Cause: linkerr.CredentialsUnavailable, Hint: java, Err: errors.New("none")}}
		assert.Equal(t, want, failing(t, loaded, probe.Options{}, linkerr.CredentialsUnavailable).Failure.Hint)
	}
}

func TestAWrongClusterProvesNothingAboutTheSettings(t *testing.T) {
	leaktest.Check(t)
	open := start(t, klinktest.Options{Protocol: klinktest.Plaintext, ClusterID: "test"})
	secured := start(t, klinktest.Options{})
	both := klink.Config{Brokers: []string{secured.Addr(), open.Addr()}}
	link := failing(t, both, probe.Options{ExpectClusterID: "klinktest"}, linkerr.PeerSpeaksTLS).Links[0]
	assert.Contains(t, link.Changes, probe.Change{Key: "security.protocol", Value: "SASL_SSL"})
}
