//go:build unix

package integration

import (
	"crypto/tls"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink"
	"github.com/klink/klink/certs"
	"github.com/klink/klink/integration/broker"
	"github.com/klink/klink/linkerr"
)

func assertFinal(t *testing.T, failure *linkerr.Error, stage linkerr.Stage) {
	t.Helper()
	assert.Equal(t, stage, failure.Stage, "%v", failure)
	assert.False(t, failure.Retriable, "%v", failure)
}

func TestAWrongPasswordIsBadCredentials(t *testing.T) {
	b := setUp(t)
	impostor := broker.User{Name: broker.Alice.Name, Password: "a-wrong-guess"}
	eachTLSVersion(t, func(t *testing.T, version uint16) {
		for _, mechanism := range broker.Alice.Mechanisms {
			c := newClient(t, klink.Config{TLS: only(version, b.TLS()), SASL: login(mechanism, impostor)})
			failure := c.refused(b.Addr(broker.SASLSSL), linkerr.BadCredentials)
			assertFinal(t, failure, linkerr.StageSASL)
			assert.ErrorContains(t, failure, "the server says: Authentication failed")
			assert.NotContains(t, failure.Error(), impostor.Password)
		}
	})
}

func TestAUserUnderTheOtherHashIsToldTheMechanisms(t *testing.T) {
	b := setUp(t)
	c := newClient(t, klink.Config{TLS: b.TLS(), SASL: login(broker.SCRAMSHA512, broker.SHA256Only)})
	failure := c.refused(b.Addr(broker.SASLSSL), linkerr.BadCredentials)
	assertFinal(t, failure, linkerr.StageSASL)
	assert.Contains(t, failure.Hint, "SCRAM-SHA-256")
}

func TestAMechanismThatIsNotOfferedIsToldThoseThatAre(t *testing.T) {
	b := setUp(t)
	c := newClient(t, klink.Config{TLS: b.MutualTLS(), SASL: login(broker.Plain, broker.Alice)})
	failure := c.refused(b.Addr(strictListener), linkerr.MechanismUnsupported)
	assertFinal(t, failure, linkerr.StageSASL)
	assert.Contains(t, failure.Hint, "SCRAM-SHA-512")
}

func TestABrokerCertificateThatCannotBeTrustedGivesItsCause(t *testing.T) {
	b := setUp(t)
	foreign, err := certs.NewAuthority("foreign CA")
	require.NoError(t, err)
	eachTLSVersion(t, func(t *testing.T, version uint16) {
		for _, test := range []struct {
			cause    linkerr.Cause
			listener string
			tls      *tls.Config
		}{
			{linkerr.UnknownCA, broker.SSL, &tls.Config{RootCAs: foreign.Pool()}},
			{linkerr.CertExpired, expiredListener, b.TLS()},
			{linkerr.NameMismatch, broker.SSL, &tls.Config{RootCAs: b.CA.Pool(), ServerName: "other.test"}},
		} {
			c := newClient(t, klink.Config{TLS: only(version, test.tls)})
			assertFinal(t, c.refused(b.Addr(test.listener), test.cause), linkerr.StageTLS)
		}
	})
}

func TestAClientCertificateThatTheBrokerDoesNotTakeGivesItsCause(t *testing.T) {
	b := setUp(t)
	foreignCA, err := certs.NewAuthority("foreign CA")
	require.NoError(t, err)
	foreign, err := foreignCA.Issue(certs.Leaf{CommonName: "stranger"})
	require.NoError(t, err)
	expired, err := b.CA.Issue(certs.Leaf{CommonName: "late", NotAfter: time.Now().Add(-time.Hour)})
	require.NoError(t, err)
	insist := func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &foreign, nil }

	for name, test := range map[string]struct {
		tls    *tls.Config
		cause  linkerr.Cause
		detail string
	}{
		"missing": {&tls.Config{}, linkerr.ClientCertRequired, "we have none"},
		"foreign withheld": {
			&tls.Config{Certificates: []tls.Certificate{foreign}}, linkerr.ClientCertRefused, "CN=foreign CA",
		},
		"foreign sent": {
			&tls.Config{GetClientCertificate: insist}, linkerr.ClientCertRefused, "refused our certificate",
		},
		"expired sent": {
			&tls.Config{Certificates: []tls.Certificate{expired}}, linkerr.ClientCertRefused, "refused our certificate",
		},
	} {
		test.tls.RootCAs = b.CA.Pool()
		t.Run(name, func(t *testing.T) {
			eachTLSVersion(t, func(t *testing.T, version uint16) {
				// With TLS 1.3, the refusal arrives after the handshake, so the first read or the login reports it.
				for listener, config := range map[string]klink.Config{broker.SSL: {}, strictListener: aliceOverTLS(b)} {
					config.TLS = only(version, test.tls)
					failure := newClient(t, config).refused(b.Addr(listener), test.cause)
					assertFinal(t, failure, linkerr.StageTLS)
					assert.ErrorContains(t, failure, test.detail)
				}
			})
		})
	}
}

func TestNoCommonTLSVersionIsNoOverlap(t *testing.T) {
	b := setUp(t)
	c := newClient(t, klink.Config{TLS: only(tls.VersionTLS13, b.TLS())})
	assertFinal(t, c.refused(b.Addr(tls12Listener), linkerr.TLSNoOverlap), linkerr.StageTLS)
}

func TestTheWrongProtocolGivesItsCause(t *testing.T) {
	b := setUp(t)
	alice := login(broker.SCRAMSHA512, broker.Alice)
	for _, test := range []struct {
		config   klink.Config
		listener string
		cause    linkerr.Cause
	}{
		{klink.Config{}, broker.SSL, linkerr.PeerSpeaksTLS},
		{klink.Config{}, broker.SASLPlaintext, linkerr.PeerRequiresSASL},
		{klink.Config{}, broker.SASLSSL, linkerr.PeerSpeaksTLS},
		{klink.Config{TLS: b.TLS()}, broker.Plaintext, linkerr.PeerNotTLS},
		{klink.Config{TLS: b.TLS()}, broker.SASLPlaintext, linkerr.PeerNotTLS},
		{klink.Config{TLS: b.TLS()}, broker.SASLSSL, linkerr.PeerRequiresSASL},
		{klink.Config{SASL: alice}, broker.Plaintext, linkerr.PeerWithoutSASL},
		{klink.Config{SASL: alice}, broker.SSL, linkerr.PeerSpeaksTLS},
		{klink.Config{SASL: alice}, broker.SASLSSL, linkerr.PeerSpeaksTLS},
		{klink.Config{TLS: b.TLS(), SASL: alice}, broker.Plaintext, linkerr.PeerNotTLS},
		{klink.Config{TLS: b.MutualTLS(), SASL: alice}, broker.SSL, linkerr.PeerWithoutSASL},
		{klink.Config{TLS: b.TLS(), SASL: alice}, broker.SASLPlaintext, linkerr.PeerNotTLS},
	} {
		t.Run(test.config.Protocol()+" to "+test.listener, func(t *testing.T) {
			_ = newClient(t, test.config).refused(b.Addr(test.listener), test.cause)
		})
	}
}
