//go:build unix

package older

import (
	"crypto/tls"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/klink/klink"
	"github.com/klink/klink/certs"
	"github.com/klink/klink/integration/broker"
	"github.com/klink/klink/internal/testkit/tlstest"
	"github.com/klink/klink/linkerr"
)

func startFake(t *testing.T, options ...kfake.Opt) (addr string) {
	cluster, err := kfake.NewCluster(options...)
	require.NoError(t, err)
	t.Cleanup(cluster.Close)
	return cluster.ListenAddrs()[0]
}

// securedFake has TLS, and knows Alice under each mechanism.
func securedFake(t *testing.T) (addr string, client *tls.Config) {
	ca := tlstest.NewCA(t, "test")
	options := []kfake.Opt{
		kfake.TLS(&tls.Config{Certificates: ca.Identity(certs.Leaf{CommonName: "fake", Hosts: []string{"127.0.0.1"}})}),
		kfake.EnableSASL(), kfake.BrokerConfigs(map[string]string{"connections.max.reauth.ms": "3600000"}),
	}
	for _, mechanism := range broker.Alice.Mechanisms {
		options = append(options, kfake.Superuser(string(mechanism), broker.Alice.Name, broker.Alice.Password))
	}
	return startFake(t, options...), &tls.Config{RootCAs: ca.Pool()}
}

func TestEachMechanismLogsInToKfakeAndRenews(t *testing.T) {
	requireServed(t, klink.Config{}, startFake(t))
	addr, client := securedFake(t)
	for _, mechanism := range passwords(broker.Alice.Password) {
		cfg := klink.Config{TLS: client, SASL: mechanism, RenewAfter: time.Nanosecond}
		assert.Equal(t, 1, requireServed(t, cfg, addr).SASL.Renewals, mechanism.Name())
	}
}

func TestEachCommonMistakeHasItsCauseAtKfake(t *testing.T) {
	addr, client := securedFake(t)
	login := passwords(broker.Alice.Password)[0]
	mistakes := map[string]mistake{
		"no login":   {addr, klink.Config{TLS: client}, linkerr.PeerRequiresSASL},
		"another CA": {addr, klink.Config{TLS: &tls.Config{}, SASL: login}, linkerr.UnknownCA},
		"another mechanism": {
			addr, klink.Config{TLS: client, SASL: unsignedToken(t, time.Now().Add(time.Hour))},
			linkerr.MechanismUnsupported,
		},
	}
	for _, wrong := range passwords("wrong") {
		mistakes["a wrong password for "+wrong.Name()] = mistake{
			addr, klink.Config{TLS: client, SASL: wrong}, linkerr.BadCredentials,
		}
	}
	checkMistakes(t, mistakes)
}
