package proxy_test

import (
	"context"
	"crypto/tls"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink"
	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/plain"
	"github.com/klink/klink/certs"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/internal/testkit/tlstest"
	"github.com/klink/klink/klinktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/proxy"
)

const password = "pass-word"

func users(names ...string) []authenticator.ServerMechanism {
	passwords := map[string]string{}
	for _, name := range names {
		passwords[name] = password
	}
	return []authenticator.ServerMechanism{plain.Server(plain.Users(passwords))}
}

// securedBroker is a SASL_SSL broker that answers a heartbeat with the principal that it sees.
func securedBroker(t *testing.T, session time.Duration) (as func(user string) klink.Config) {
	server, err := klinktest.Start(klinktest.Options{
		OwnMechanisms: users("proxy", "team-a", "team-b"), SessionLifetime: session, FailureDelay: -1,
		Handler: func(_ context.Context, request klinktest.Request) ([]byte, error) {
			return append(correlationOf(request.Payload), request.Peer.Principal...), nil
		},
	})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, server.Close()) })
	return func(user string) klink.Config {
		config := server.Config()
		if user != "" {
			config.SASL = plain.New(user, password)
		}
		return config
	}
}

func (c client) principal() string {
	c.t.Helper()
	c.send(heartbeat(1))
	_, body := c.receive()
	return string(body)
}

func login(user string) klink.Config {
	return klink.Config{SASL: plain.New(user, password), AllowCleartext: true}
}

func TestASidecarLendsItsLoginAndRenewsItUnseen(t *testing.T) {
	leaktest.Check(t)
	r := start(t, proxy.Config{Brokers: securedBroker(t, 1500*time.Millisecond)("proxy")})
	client := r.bootstrap()
	for r.Stats().Renewals == 0 {
		require.Equal(t, "proxy", client.principal())
	}
	assert.Equal(t, "proxy", client.principal())
	assert.Empty(t, r.Stats().Failures)
}

func TestAClientCannotReplaceTheProxysLogin(t *testing.T) {
	leaktest.Check(t)
	r := start(t, proxy.Config{Brokers: securedBroker(t, time.Hour)("proxy")})
	_, err := tryDial(t, r.Addr().String(), login("team-a"))
	assert.ErrorIs(t, err, linkerr.PeerWithoutSASL)
}

func TestARefusedLoginIsLoggedOnceWithItsFix(t *testing.T) {
	leaktest.Check(t)
	r := start(t, proxy.Config{Brokers: securedBroker(t, 0)("stranger")})
	for range 5 {
		client := r.bootstrap()
		client.send(heartbeat(1))
		client.requireClosed()
	}
	eventually(t, func() bool { return errors.Is(r.Ready(), linkerr.BadCredentials) }, "readiness gives the cause")
	assert.Equal(t, 1, strings.Count(r.logged(), "level=WARN"))
	assert.Regexp(t, `cause=bad-credentials .* fix="check the user name`, r.logged())
	assert.NotContains(t, r.logged(), password)
}

func TestAClientsOwnLoginPassesThrough(t *testing.T) {
	leaktest.Check(t)
	r := start(t, proxy.Config{Brokers: securedBroker(t, 0)("")})
	r.awaitReady()
	bootstrap := dial(t, r.Addr().String(), login("team-a"))
	assert.Equal(t, "team-a", bootstrap.principal())
	assert.Equal(t, "team-b", dial(t, bootstrap.brokers()[1], login("team-b")).principal())
	_, err := tryDial(t, r.Addr().String(), login("stranger"))
	assert.ErrorIs(t, err, linkerr.BadCredentials)

	old := r.bootstrap()
	old.call(&kmsg.SASLHandshakeRequest{Version: 0, Mechanism: "PLAIN"})
	old.send([]byte("\x00team-b\x00" + password))
	token, err := readFrame(old)
	require.NoError(t, err)
	assert.Empty(t, token)
	assert.Equal(t, bootstrap.brokers(), old.brokers(), "replies are rewritten after raw tokens too")
	assert.NotContains(t, r.logged(), "WARN")

	without := r.bootstrap()
	without.send(heartbeat(1))
	without.requireClosed()
	r.awaitLog("cause=peer-requires-sasl")
}

func TestADeniedRequestCannotPassAsARawToken(t *testing.T) {
	leaktest.Check(t)
	r := start(t, proxy.Config{Brokers: securedBroker(t, 0)(""), Deny: []string{"Heartbeat"}})
	old := r.bootstrap()
	old.call(&kmsg.SASLHandshakeRequest{Version: 0, Mechanism: "PLAIN"})
	old.send([]byte("\x00team-b\x00" + password))
	_, err := readFrame(old)
	require.NoError(t, err)
	old.send(heartbeat(1))
	old.requireClosed()
}

func TestEachListedPrincipalHasItsOwnIdentity(t *testing.T) {
	leaktest.Check(t)
	as := securedBroker(t, 0)
	config := proxy.Config{
		Brokers: as("proxy"),
		Clients: klink.ServerConfig{SASL: users("alice", "bob", "mallory"), AllowCleartext: true, FailureDelay: -1},
	}
	assert.Equal(t, "proxy", dial(t, start(t, config).Addr().String(), login("mallory")).principal())

	config.As = map[string]klink.Config{"alice": as("team-a"), "bob": as("team-b")}
	r := start(t, config)
	assert.Equal(t, "team-a", dial(t, r.Addr().String(), login("alice")).principal())
	assert.Equal(t, "team-b", dial(t, r.Addr().String(), login("bob")).principal())
	_, err := tryDial(t, r.Addr().String(), login("mallory"))
	assert.ErrorIs(t, err, linkerr.BadCredentials)
	assert.ErrorContains(t, err, `no identity for the principal "mallory"`)
}

func TestACertificatesPrincipalHasItsOwnIdentity(t *testing.T) {
	leaktest.Check(t)
	as, ca := securedBroker(t, 0), tlstest.NewCA(t, "CA")
	clientTLS, serverTLS := ca.Configs(tls.VersionTLS13)
	serverTLS.ClientAuth = tls.RequireAndVerifyClientCert
	r := start(t, proxy.Config{
		Brokers: as("proxy"), Clients: klink.ServerConfig{TLS: serverTLS},
		As: map[string]klink.Config{"CN=alice": as("team-a")},
	})
	showing := func(name string) client {
		config := clientTLS.Clone()
		config.Certificates = ca.Identity(certs.Leaf{CommonName: name})
		return dialByName(r, tlstest.Host, config)
	}
	assert.Equal(t, "team-a", showing("alice").principal())
	unlisted := showing("mallory")
	_ = writeFrame(unlisted, heartbeat(1)) // The link may have closed already.
	unlisted.requireClosed()
	r.awaitLog("CN=mallory")
}

func TestAClientThatLogsInGetsTheVersionsThatAllBrokersShare(t *testing.T) {
	leaktest.Check(t)
	c := newCluster(t, 1, 2)
	c.broker(2).newestFetch.Store(11)
	r := start(t, proxy.Config{
		Brokers: c.config(1),
		Clients: klink.ServerConfig{SASL: users("alice"), AllowCleartext: true},
		Deny:    []string{"20"},
	})
	newest := map[int16]int16{}
	for _, api := range r.bootstrap().call(&kmsg.ApiVersionsRequest{}).(*kmsg.ApiVersionsResponse).ApiKeys {
		newest[api.ApiKey] = api.MaxVersion
	}
	assert.Equal(t, map[int16]int16{1: 11, 3: 12, 17: 1, 18: 4, 36: 2}, newest)
}

func TestAClientsRenewalWaitsForItsEarlierReplies(t *testing.T) {
	leaktest.Check(t)
	c := newCluster(t, 1)
	r := start(t, proxy.Config{
		Brokers: c.config(1),
		Clients: klink.ServerConfig{SASL: users("alice"), AllowCleartext: true, SessionLifetime: time.Hour},
	})
	handshake := encode(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"}, 2)
	token := encode(&kmsg.SASLAuthenticateRequest{Version: 1, SASLAuthBytes: []byte("\x00alice\x00" + password)}, 3)
	client := r.bootstrap()
	client.send(handshake, token, heartbeat(1), handshake, token, heartbeat(4))
	for _, want := range []int32{2, 3, 1, 2, 3, 4} {
		id, _ := client.receive()
		require.Equal(t, want, id)
	}
}

// These are refused before a port is opened, so no test here listens beyond loopback.
func TestCredentialsAreNotLentToStrangers(t *testing.T) {
	leaktest.Check(t)
	ca := tlstest.NewCA(t, "CA")
	identity := ca.Identity(certs.Leaf{CommonName: "proxy"})
	pem, err := certs.EncodePEM(identity[0])
	require.NoError(t, err)
	stores, err := certs.Open(certs.Config{KeyStore: certs.Source{Content: pem}})
	require.NoError(t, err)
	_, optionalCertificate := ca.Configs(tls.VersionTLS13)
	optionalCertificate.ClientAuth = tls.VerifyClientCertIfGiven
	supply := func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &identity[0], nil }

	for _, brokers := range []klink.Config{
		login("proxy"),
		{TLS: &tls.Config{Certificates: identity}},
		{TLS: &tls.Config{GetClientCertificate: supply}},
		{TLS: &tls.Config{}, Stores: stores},
	} {
		brokers.Brokers = []string{"127.0.0.1:1"}
		for _, listen := range []string{":0", "0.0.0.0:0", "[::]:0", "192.0.2.1:0"} {
			for _, clients := range []klink.ServerConfig{{}, {TLS: optionalCertificate}} {
				_, err := proxy.Listen(proxy.Config{Brokers: brokers, Clients: clients, Listen: listen})
				assert.ErrorIs(t, err, proxy.ErrAnonymous)
			}
		}
	}
}

func TestSettingsThatCannotWorkAreNamed(t *testing.T) {
	leaktest.Check(t)
	_, serverTLS := tlstest.NewCA(t, "CA").Configs(tls.VersionTLS13)
	withTLS, withLogin := klink.ServerConfig{TLS: serverTLS}, klink.ServerConfig{SASL: users("alice")}
	for message, config := range map[string]proxy.Config{
		"the address to listen on":     {Listen: "9092"},
		"without a port":               {Advertise: "kafka:9092"},
		"is not a range":               {Ports: proxy.PortRange{From: 9, To: 8}},
		"include the port to listen":   {Ports: proxy.PortRange{From: 9092, To: 9099}},
		"needs TLS":                    {SNI: "b{id}.test"},
		"with one {id}":                {SNI: "b{id}{id}.test", Clients: withTLS},
		`"10.0.0.{id}" must be a host`: {SNI: "10.0.0.{id}", Clients: withTLS},
		"no ports beside it":           {SNI: "b{id}.test", Clients: withTLS, Ports: proxy.PortRange{From: 1, To: 2}},
		"need clients that log in":     {As: map[string]klink.Config{"alice": {}}, Clients: withTLS},
		"empty principal":              {As: map[string]klink.Config{"": {}}, Clients: withLogin},
		"has the protocol SASL_PLAIN":  {As: map[string]klink.Config{"alice": login("a")}, Clients: withLogin},
		"the APIs to deny":             {Deny: []string{"DeleteEverything"}},
		"SessionLifetime needs SASL":   {Clients: klink.ServerConfig{SessionLifetime: time.Hour}},
	} {
		config.Brokers.Brokers = []string{"127.0.0.1:1"}
		_, err := proxy.Listen(config)
		assert.ErrorIs(t, err, linkerr.Config, message)
		assert.ErrorContains(t, err, message)
	}
	_, err := proxy.Listen(proxy.Config{})
	assert.ErrorContains(t, err, "no bootstrap server")
}

func TestAKeyStoreThatAReloadAddsIsNotLentToStrangers(t *testing.T) {
	leaktest.Check(t)
	server, err := klinktest.Start(klinktest.Options{Protocol: klinktest.SSL, RequestClientCert: true})
	require.NoError(t, err)
	defer server.Close()
	identity, err := server.CA().Issue(certs.Leaf{CommonName: "proxy"})
	require.NoError(t, err)
	pem, err := certs.EncodePEM(identity)
	require.NoError(t, err)
	var hasKey atomic.Bool
	stores, err := certs.OpenFrom(func() (config certs.Config, _ error) {
		config.TrustStore.Content = server.CA().PEM()
		if hasKey.Load() {
			config.KeyStore.Content = pem
		}
		return config, nil
	})
	require.NoError(t, err)

	brokers := klink.Config{Brokers: []string{server.Addr()}, TLS: &tls.Config{}, Stores: stores}
	r := start(t, proxy.Config{Brokers: brokers}, (*proxy.Proxy).TreatAsExposed)
	assert.Len(t, r.bootstrap().brokers(), 1)
	hasKey.Store(true)
	client := r.bootstrap()
	client.send(encode(&kmsg.MetadataRequest{}, 1))
	client.requireClosed()
	assert.Contains(t, r.logged(), "refused a client")
}
