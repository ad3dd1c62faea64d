//go:build unix

package integration

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/klink/klink"
	"github.com/klink/klink/integration/broker"
	"github.com/klink/klink/transport"
)

func TestPlaintextIsServed(t *testing.T) {
	b := setUp(t)
	assert.False(t, newClient(t, klink.Config{}).served(b.Addr(broker.Plaintext)).Encrypted)
}

func TestMutualTLSIsServed(t *testing.T) {
	b := setUp(t)
	eachTLSVersion(t, func(t *testing.T, version uint16) {
		peer := newClient(t, klink.Config{TLS: only(version, b.MutualTLS())}).served(b.Addr(broker.SSL))
		assert.Equal(t, version, peer.TLS.Version)
	})
}

func TestEveryUserLogsInWithEachOfItsMechanisms(t *testing.T) {
	b := setUp(t)
	for _, user := range []broker.User{broker.Alice, broker.Punctuated, broker.Unnormalized, broker.SHA256Only} {
		for _, mechanism := range user.Mechanisms {
			t.Run(user.Name+"/"+string(mechanism), func(t *testing.T) {
				sasl := login(mechanism, user)
				config := klink.Config{SASL: sasl, AllowCleartext: true}
				peer := newClient(t, config).served(b.Addr(broker.SASLPlaintext))
				assert.Equal(t, string(mechanism), peer.SASL.Mechanism)
				eachTLSVersion(t, func(t *testing.T, version uint16) {
					config := klink.Config{TLS: only(version, b.TLS()), SASL: sasl}
					peer := newClient(t, config).served(b.Addr(broker.SASLSSL))
					assert.Equal(t, version, peer.TLS.Version)
				})
			})
		}
	}
}

func TestALoginFollowsAClientCertificate(t *testing.T) {
	b := setUp(t)
	eachTLSVersion(t, func(t *testing.T, version uint16) {
		config := klink.Config{TLS: only(version, b.MutualTLS()), SASL: login(broker.SCRAMSHA512, broker.Alice)}
		assert.Equal(t, []string{"SCRAM-SHA-512"}, newClient(t, config).served(b.Addr(strictListener)).SASL.Offered)
	})
}

func TestALinkShowsWhatTheBrokerSaidInTheLogin(t *testing.T) {
	b := setUp(t)
	said := newClient(t, aliceOverTLS(b)).served(b.Addr(broker.SASLSSL)).SASL
	assert.ElementsMatch(t, []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"}, said.Offered)
	assert.Contains(t, said.APIVersions, transport.APIVersion{Key: 36, Min: 0, Max: 2})
	assert.Zero(t, said.Lifetime)
}

func TestASecondLinkResumesTheTLSSession(t *testing.T) {
	b := setUp(t)
	eachTLSVersion(t, func(t *testing.T, version uint16) {
		for listener, config := range map[string]klink.Config{
			broker.SSL:     {TLS: only(version, b.MutualTLS())},
			broker.SASLSSL: {TLS: only(version, b.TLS()), SASL: login(broker.Plain, broker.Alice)},
		} {
			c := newClient(t, config)
			assert.False(t, c.served(b.Addr(listener)).TLS.DidResume, listener)
			assert.True(t, c.served(b.Addr(listener)).TLS.DidResume, listener)
		}
	})
}
