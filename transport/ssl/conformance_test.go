package ssl_test

import (
	"crypto/tls"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/internal/testkit/tlstest"
	"github.com/klink/klink/transport"
	"github.com/klink/klink/transport/ssl"
	"github.com/klink/klink/transport/transporttest"
)

func TestConformance(t *testing.T) {
	leaktest.Check(t)
	for _, version := range tlstest.Versions {
		t.Run(tls.VersionName(version), func(t *testing.T) {
			client, server := tlstest.NewCA(t, "CA").Configs(version)
			client.CurvePreferences = []tls.CurveID{tls.CurveP256}      // The quickest under the race detector.
			client.SessionTicketsDisabled = version == tls.VersionTLS12 // So that full handshakes are cut too.
			require.NoError(t, transporttest.TestLayer(transporttest.Config{
				Client: []transport.Wrapper{ssl.Client(ssl.Config{TLS: client})},
				Server: []transport.Wrapper{ssl.Server(ssl.Config{TLS: server})},
				Addr:   tlstest.Host + ":9093",
			}))
		})
	}
}
