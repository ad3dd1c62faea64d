//go:build unix

package integration

import (
	"crypto/tls"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klink/klink"
	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/plain"
	"github.com/klink/klink/authenticator/scram"
	"github.com/klink/klink/integration/broker"
	"github.com/klink/klink/internal/testkit/leaktest"
)

// setUp returns the broker, and checks for leaks from then on.
func setUp(t *testing.T) *broker.Broker {
	t.Helper()
	b := kafka.Get(t)
	leaktest.Check(t)
	return b
}

// setUpWithTopic makes the topic before the leak check begins, since the admin client keeps its connections.
func setUpWithTopic(t *testing.T, partitions int32) (*broker.Broker, broker.Topic) {
	t.Helper()
	b := kafka.Get(t)
	topic, err := b.CreateTopic(testContext(t), partitions)
	require.NoError(t, err)
	leaktest.Check(t)
	return b, topic
}

func login(mechanism broker.Mechanism, user broker.User) authenticator.Mechanism {
	return map[broker.Mechanism]func(user, password string) authenticator.Mechanism{
		broker.Plain:       plain.New,
		broker.SCRAMSHA256: scram.SHA256,
		broker.SCRAMSHA512: scram.SHA512,
	}[mechanism](user.Name, user.Password)
}

// aliceOverTLS suits the SASL_SSL listener.
func aliceOverTLS(b *broker.Broker) klink.Config {
	return klink.Config{TLS: b.TLS(), SASL: login(broker.SCRAMSHA512, broker.Alice)}
}

func eachTLSVersion(t *testing.T, test func(t *testing.T, version uint16)) {
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		t.Run(tls.VersionName(version), func(t *testing.T) { test(t, version) })
	}
}

// only pins config to one version of TLS.
func only(version uint16, config *tls.Config) *tls.Config {
	config.MinVersion, config.MaxVersion = version, version
	return config
}
