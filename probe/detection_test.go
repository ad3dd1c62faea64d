package probe_test

import (
	"bytes"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink"
	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/plain"
	"github.com/klink/klink/authenticator/scram"
	"github.com/klink/klink/certs"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/internal/testkit/tlstest"
	"github.com/klink/klink/klinktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/probe"
)

func TestEachWrongProtocolIsAFindingWithItsSetting(t *testing.T) {
	leaktest.Check(t)
	const speaksTLS, notTLS, withSASL, noSASL = linkerr.PeerSpeaksTLS, linkerr.PeerNotTLS, linkerr.PeerRequiresSASL,
		linkerr.PeerWithoutSASL
	// A row for each listener, a column for each client.
	for i, row := range [][]linkerr.Cause{
		{"", notTLS, noSASL, notTLS},
		{speaksTLS, "", speaksTLS, noSASL},
		{withSASL, notTLS, "", notTLS},
		{speaksTLS, withSASL, speaksTLS, ""},
	} {
		server := start(t, klinktest.Options{Protocol: protocols[i]})
		for j, cause := range row {
			if i == j {
				continue
			}
			config := klink.Config{Brokers: []string{server.Addr()}}
			if strings.HasSuffix(string(protocols[j]), "SSL") {
				config.TLS = &tls.Config{InsecureSkipVerify: true}
			}
			if strings.HasPrefix(string(protocols[j]), "SASL") {
				config.SASL = plain.New("user", "password")
			}
			link := failing(t, config, probe.Options{}, cause).Links[0]
			assert.False(t, link.Failure.Retriable, "%v", link.Failure)
			assert.Contains(t, link.Changes, probe.Change{Key: "security.protocol", Value: string(protocols[i])},
				"%v", link.Failure)
		}
	}
}

func TestAllThatIsMissingIsListedAtOnce(t *testing.T) {
	leaktest.Check(t)
	server := start(t, klinktest.Options{Protocol: klinktest.SSL, RequireClientCert: true})
	link := failing(t, klink.Config{Brokers: []string{server.Addr()}, TLS: &tls.Config{}}, probe.Options{},
		linkerr.UnknownCA).Links[0]
	require.Len(t, link.Changes, 2)
	assert.Equal(t, "ssl.truststore.location", link.Changes[0].Key)
	assert.Equal(t, "ssl.keystore.location", link.Changes[1].Key)
}

func TestATrustStoreIsNotTakenForAnIdentity(t *testing.T) {
	leaktest.Check(t)
	server := start(t, klinktest.Options{Protocol: klinktest.SSL, RequireClientCert: true})
	ca, err := certs.NewAuthority("another CA")
	require.NoError(t, err)
	other, err := ca.Issue(certs.Leaf{CommonName: "foreign"})
	require.NoError(t, err)
	stores, err := certs.Open(certs.Config{TrustStore: certs.Source{Content: other.Certificate[0]}})
	require.NoError(t, err)
	config := klink.Config{Brokers: []string{server.Addr()}, TLS: &tls.Config{}, Stores: stores}
	link := failing(t, config, probe.Options{}, linkerr.UnknownCA).Links[0]
	require.Len(t, link.Changes, 2)
	assert.Equal(t, "ssl.keystore.location", link.Changes[1].Key)
}

func TestAMissingLoginBehindAClientCertificateHasItsSetting(t *testing.T) {
	leaktest.Check(t)
	config := start(t, klinktest.Options{Protocol: klinktest.SASLSSL, RequireClientCert: true}).Config()
	config.SASL = nil
	link := failing(t, config, probe.Options{}, linkerr.PeerRequiresSASL).Links[0]
	assert.Equal(t, []probe.Change{{Key: "security.protocol", Value: "SASL_SSL"}}, link.Changes)
}

func TestAListenerThatIgnoresTLSIsDetectedBeforeTheTimeout(t *testing.T) {
	leaktest.Check(t)
	addr, _ := port(t, fakeBroker{}.serve)
	link := failing(t, klink.Config{Brokers: []string{addr}, TLS: &tls.Config{}}, brief, linkerr.PeerNotTLS).Links[0]
	assert.Equal(t, []probe.Change{{Key: "security.protocol", Value: "PLAINTEXT"}}, link.Changes)
}

func TestAGuessThatIsWrongIsWithdrawn(t *testing.T) {
	leaktest.Check(t)
	server := start(t, klinktest.Options{})
	var connections atomic.Int32
	for want, handle := range map[string]func(net.Conn){
		"closes every connection": func(net.Conn) {},
		"speaks our protocol": func(conn net.Conn) {
			if connections.Add(1) > 1 {
				relay(conn, server.Addr(), io.Discard)
			}
		},
	} {
		config := server.Config()
		config.Brokers[0], _ = port(t, handle)
		report := failing(t, config, probe.Options{}, linkerr.Closed)
		assert.ErrorContains(t, report.Err(), want)
		assert.Empty(t, report.Links[0].Changes)
	}
}

func TestAnotherServiceIsNotKafkaWithTLSOrWithout(t *testing.T) {
	leaktest.Check(t)
	addr, _ := port(t, func(conn net.Conn) {
		_, _ = io.WriteString(conn, "SSH-2.0-Test\r\n")
		silent(conn)
	})
	for _, security := range []*tls.Config{nil, {}} {
		assert.Empty(t, failing(t, klink.Config{Brokers: []string{addr}, TLS: security}, probe.Options{},
			linkerr.PeerNotKafka).Links[0].Changes)
	}
}

// The listener drops the first connection, which is the user's own. It asks each later connection for
// every kind of credential.
func TestProtocolDetectionSendsNoCredentials(t *testing.T) {
	leaktest.Check(t)
	ca, err := certs.NewAuthority("CA")
	require.NoError(t, err)
	identity, err := ca.Issue(certs.Leaf{CommonName: "either", Hosts: []string{"127.0.0.1"}})
	require.NoError(t, err)
	server := start(t, klinktest.Options{Protocol: klinktest.SASLPlaintext})
	user, password := server.Credentials()

	for _, protocol := range []string{"SASL_PLAINTEXT", "SASL_SSL"} {
		var connections, certificates atomic.Int32
		var mu sync.Mutex
		var wire bytes.Buffer
		addr, stop := port(t, func(conn net.Conn) {
			if connections.Add(1) == 1 {
				return
			}
			if protocol == "SASL_SSL" {
				conn = tls.Server(conn,
					&tls.Config{Certificates: []tls.Certificate{identity}, ClientAuth: tls.RequestClientCert,
						VerifyConnection: func(state tls.ConnectionState) error {
							certificates.Add(int32(len(state.PeerCertificates)))
							return nil
						}})
			}
			var sent bytes.Buffer
			relay(conn, server.Addr(), &sent)
			mu.Lock()
			defer mu.Unlock()
			wire.Write(sent.Bytes())
		})
		config := klink.Config{Brokers: []string{addr}, SASL: plain.New(user, password), AllowCleartext: true,
			TLS: &tls.Config{RootCAs: ca.Pool(), Certificates: []tls.Certificate{identity}}}
		link := probe.Run(t.Context(), config, probe.Options{}).Links[0]
		stop()

		require.NotNil(t, link.Listener)
		assert.Equal(t, protocol, link.Listener.Protocol)
		assert.Contains(t, wire.String(), "PLAIN", "the tap sees the SaslHandshake")
		assert.NotContains(t, wire.String(), user)
		assert.NotContains(t, wire.String(), password)
		assert.Zero(t, certificates.Load())
	}
}

// Go's HTTP server, as in Traefik, answers nothing until it has read the end of a line.
func TestAnIngressWithItsDefaultCertificateIsAnHTTPServer(t *testing.T) {
	leaktest.Check(t)
	ca := tlstest.NewCA(t, "ingress CA")
	for name, test := range map[string]struct {
		host     string
		security *tls.Config
	}{
		"unknown CA": {"127.0.0.1", &tls.Config{}},
		"wrong name": {"ingress.test", &tls.Config{RootCAs: ca.Pool()}},
		"trusted":    {"127.0.0.1", &tls.Config{RootCAs: ca.Pool()}},
		"no TLS":     {"127.0.0.1", nil},
	} {
		ingress := httptest.NewUnstartedServer(http.NotFoundHandler())
		ingress.Config.ErrorLog = log.New(io.Discard, "", 0)
		ingress.TLS = &tls.Config{
			Certificates: ca.Identity(certs.Leaf{CommonName: "default", Hosts: []string{test.host}}),
		}
		ingress.StartTLS()
		t.Cleanup(ingress.Close)
		config := klink.Config{Brokers: []string{ingress.Listener.Addr().String()}, TLS: test.security}
		link := failing(t, config, probe.Options{}, linkerr.PeerNotKafka).Links[0]
		assert.ErrorContains(t, link.Failure, "an HTTP server, not Kafka", name)
		assert.Empty(t, link.Changes, name)
	}
}

func TestAListenerThatListsNoMechanismStillWantsALogin(t *testing.T) {
	addr, _ := port(t, fakeBroker{unlisted: true}.serve)
	report := failing(t, klink.Config{Brokers: []string{addr}}, probe.Options{}, linkerr.PeerRequiresSASL)
	assert.ErrorContains(t, report.Err(), "the listener speaks SASL_PLAINTEXT")
}

func TestAPeerThatRefusesApiVersionsGetsNoGuessAtItsProtocol(t *testing.T) {
	addr, _ := port(t, fakeBroker{versionsError: 35}.serve)
	for _, login := range []authenticator.Mechanism{nil, scram.SHA256("alice", "secret")} {
		report := failing(t, klink.Config{Brokers: []string{addr}, SASL: login}, probe.Options{}, linkerr.Protocol)
		assert.ErrorContains(t, report.Err(), "ApiVersions v0 with error 35")
		assert.Empty(t, report.Links[0].Changes)
	}
}
