//go:build unix

package integration

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"net"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink"
	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/plain"
	"github.com/klink/klink/certs"
	"github.com/klink/klink/integration/broker"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/probe"
)

// probeListener runs with the default timeout, past which every cause would be "timeout".
func probeListener(t *testing.T, b *broker.Broker, config klink.Config, listener string) probe.Link {
	t.Helper()
	config.Brokers = []string{b.Addr(listener)}
	report := probe.Run(t.Context(), config, probe.Options{})
	require.Len(t, report.Links, 1)
	return report.Links[0]
}

func changeOf(link probe.Link, key string) string {
	for _, change := range link.Changes {
		if change.Key == key {
			return change.Value
		}
	}
	return ""
}

func TestProbeOnEveryPairOfProtocols(t *testing.T) {
	b := setUp(t)
	alice := login(broker.SCRAMSHA512, broker.Alice)
	clients := []klink.Config{{}, {TLS: b.MutualTLS()}, {SASL: alice}, {TLS: b.MutualTLS(), SASL: alice}}
	const speaksTLS, notTLS = linkerr.PeerSpeaksTLS, linkerr.PeerNotTLS
	const withSASL, noSASL = linkerr.PeerRequiresSASL, linkerr.PeerWithoutSASL
	for _, test := range []struct {
		listener, setting string
		causes            [4]linkerr.Cause
	}{
		{broker.Plaintext, "PLAINTEXT", [...]linkerr.Cause{"", notTLS, noSASL, notTLS}},
		{tls12Listener, "SSL", [...]linkerr.Cause{speaksTLS, "", speaksTLS, noSASL}},
		{broker.SASLPlaintext, "SASL_PLAINTEXT", [...]linkerr.Cause{withSASL, notTLS, "", notTLS}},
		{broker.SASLSSL, "SASL_SSL", [...]linkerr.Cause{speaksTLS, withSASL, speaksTLS, ""}},
		// This listener requires a client certificate, so the probe's diagnostic connections cannot get past TLS.
		{broker.SSL, "SSL", [...]linkerr.Cause{speaksTLS, "", speaksTLS, noSASL}},
	} {
		for i, config := range clients {
			t.Run(config.Protocol()+" to "+test.listener, func(t *testing.T) {
				link := probeListener(t, b, config, test.listener)
				if test.causes[i] == "" {
					require.Nil(t, link.Failure)
					assert.Equal(t, 1, link.Cluster.Brokers)
					assert.True(t, link.Advertised)
					return
				}
				require.ErrorIs(t, link.Failure, test.causes[i])
				assert.False(t, link.Failure.Retriable, "%v", link.Failure)
				assert.NotContains(t, link.Failure.Hint, "guess")
				if test.listener == broker.SSL && config.TLS == nil {
					assert.Equal(t, "<one of SSL, SASL_SSL>", changeOf(link, "security.protocol"))
					assert.NotEmpty(t, changeOf(link, "ssl.keystore.location"))
					return
				}
				assert.Equal(t, test.setting, changeOf(link, "security.protocol"))
			})
		}
	}
}

func TestProbeNamesEachTLSAndSASLCause(t *testing.T) {
	b := setUp(t)
	foreignCA, err := certs.NewAuthority("foreign CA")
	require.NoError(t, err)
	foreign, err := foreignCA.Issue(certs.Leaf{CommonName: "stranger"})
	require.NoError(t, err)
	expired, err := b.CA.Issue(certs.Leaf{CommonName: "late", NotAfter: time.Now().Add(-time.Hour)})
	require.NoError(t, err)
	showing := func(identity tls.Certificate) *tls.Config {
		return &tls.Config{RootCAs: b.CA.Pool(), Certificates: []tls.Certificate{identity}}
	}
	// A CA that may sign only for other names makes the broker's certificate invalid.
	constrained := *b.CA.Certificate()
	constrained.PermittedDNSDomains = []string{"other.test"}
	constrained.Extensions = append(slices.Clip(constrained.Extensions), pkix.Extension{Id: []int{2, 5, 29, 30}})
	narrow := x509.NewCertPool()
	narrow.AddCert(&constrained)
	alice := login(broker.SCRAMSHA512, broker.Alice)

	for _, test := range []struct {
		cause    linkerr.Cause
		listener string
		tls      *tls.Config
		sasl     authenticator.Mechanism
		change   string
	}{
		{linkerr.UnknownCA, broker.SASLSSL, &tls.Config{RootCAs: foreignCA.Pool()}, alice, "ssl.truststore.location"},
		{linkerr.NameMismatch, broker.SASLSSL, &tls.Config{RootCAs: b.CA.Pool(), ServerName: "other.test"}, alice, ""},
		{linkerr.CertExpired, expiredListener, b.TLS(), nil, ""},
		{linkerr.CertInvalid, broker.SASLSSL, &tls.Config{RootCAs: narrow}, alice, ""},
		{linkerr.ClientCertRequired, broker.SSL, b.TLS(), nil, "ssl.keystore.location"},
		{linkerr.ClientCertRequired, strictListener, b.TLS(), alice, "ssl.keystore.location"},
		{linkerr.ClientCertRefused, broker.SSL, showing(foreign), nil, "ssl.keystore.location"},
		{linkerr.ClientCertRefused, strictListener, showing(expired), alice, "ssl.keystore.location"},
		{
			linkerr.MechanismUnsupported, strictListener, b.MutualTLS(),
			login(broker.Plain, broker.Alice), "sasl.mechanism",
		},
		{linkerr.BadCredentials, broker.SASLSSL, b.TLS(), plain.New(broker.Alice.Name, "wrong"), "sasl.jaas.config"},
		{
			linkerr.BadCredentials, broker.SASLSSL, b.TLS(),
			login(broker.SCRAMSHA512, broker.SHA256Only), "sasl.jaas.config",
		},
		{linkerr.CredentialsUnavailable, broker.SASLSSL, b.TLS(), emptyVault{alice}, ""},
		{linkerr.ServerUnverified, broker.SASLSSL, b.TLS(), forgedProof{alice}, ""},
	} {
		t.Run(string(test.cause)+" at "+test.listener, func(t *testing.T) {
			eachTLSVersion(t, func(t *testing.T, version uint16) {
				link := probeListener(t, b, klink.Config{TLS: only(version, test.tls), SASL: test.sasl}, test.listener)
				require.ErrorIs(t, link.Failure, test.cause)
				assert.Equal(t, link.Failure.Stage, link.Timings[len(link.Timings)-1].Stage)
				if test.change == "" {
					assert.Empty(t, link.Changes)
				} else if assert.Len(t, link.Changes, 1) {
					assert.Equal(t, test.change, link.Changes[0].Key)
				}
			})
		})
	}
}

type emptyVault struct{ authenticator.Mechanism }

func (emptyVault) Start(context.Context, authenticator.Link) (authenticator.Exchange, error) {
	return nil, errors.New("the vault has no such secret")
}

// forgedProof spoils the broker's SCRAM signature, since a real broker always gets that right.
type forgedProof struct{ authenticator.Mechanism }

func (f forgedProof) Start(ctx context.Context, link authenticator.Link) (authenticator.Exchange, error) {
	exchange, err := f.Mechanism.Start(ctx, link)
	return authenticator.ExchangeFunc(func(ctx context.Context, challenge []byte) ([]byte, bool, error) {
		if bytes.HasPrefix(challenge, []byte("v=")) {
			challenge = slices.Concat([]byte("v=AAAAAAAA"), challenge[10:])
		}
		return exchange.Step(ctx, challenge)
	}), err
}

func TestProbeNamesTheTLSSettingThatHasNoOverlap(t *testing.T) {
	b := setUp(t)
	link := probeListener(t, b, klink.Config{TLS: only(tls.VersionTLS13, b.TLS())}, tls12Listener)
	require.ErrorIs(t, link.Failure, linkerr.TLSNoOverlap)
	assert.Equal(t, "TLSv1.2", changeOf(link, "ssl.enabled.protocols"))

	// The broker's key is not RSA.
	config := only(tls.VersionTLS12, b.TLS())
	config.CipherSuites = []uint16{tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256}
	link = probeListener(t, b, klink.Config{TLS: config}, tls12Listener)
	require.ErrorIs(t, link.Failure, linkerr.TLSNoOverlap)
	assert.Contains(t, changeOf(link, "ssl.cipher.suites"), "TLS_ECDHE_ECDSA_")
}

func TestProbeStillGuessesAtALoginBehindAClientCertificate(t *testing.T) {
	b := setUp(t)
	link := probeListener(t, b, klink.Config{TLS: b.MutualTLS()}, strictListener)
	require.ErrorIs(t, link.Failure, linkerr.PeerRequiresSASL)
	assert.Contains(t, link.Failure.Hint, "a guess")
}

// byAlias makes the names one.test to three.test lead to a listener, and no other name resolve.
func byAlias(config klink.Config, addr string) klink.Config {
	_, port, _ := net.SplitHostPort(addr)
	config.Brokers = []string{"one.test:1", "two.test:1", "three.test:1"}
	config.Resolve = func(_ context.Context, name string) ([]netip.AddrPort, error) {
		if name == addr {
			return nil, errors.New("no such host")
		}
		return []netip.AddrPort{netip.MustParseAddrPort("127.0.0.1:" + port)}, nil
	}
	return config
}

func TestProbeReportsAnAdvertisedNameThatDoesNotResolve(t *testing.T) {
	b := setUp(t)
	report := probe.Run(t.Context(), byAlias(klink.Config{}, b.Addr(broker.Plaintext)), probe.Options{})
	require.ErrorIs(t, report.Err(), linkerr.DNS)
	assert.Equal(t, b.Addr(broker.Plaintext), report.Failure.Addr)
	assert.Contains(t, report.Failure.Hint, "advertised.listeners")
}

func TestProbeCostsOneFailedLoginByTheBrokersCount(t *testing.T) {
	b := setUp(t)
	before := countsNow(t, b, broker.SASLPlaintext)
	config := klink.Config{SASL: plain.New(broker.Alice.Name, "wrong"), AllowCleartext: true}
	report := probe.Run(t.Context(), byAlias(config, b.Addr(broker.SASLPlaintext)), probe.Options{})
	require.ErrorIs(t, report.Err(), linkerr.BadCredentials)
	assert.Len(t, report.Links, 3)
	after, err := b.AwaitCounts(testContext(t), broker.SASLPlaintext, func(c broker.Counts) bool {
		return c.Since(before).FailedLogins > 0
	})
	require.NoError(t, err)
	assert.Equal(t, 1, after.Since(before).FailedLogins)
}
