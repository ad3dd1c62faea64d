package sasl_test

import (
	"crypto/tls"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/plain"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/internal/testkit/tlstest"
	"github.com/klink/klink/transport"
	"github.com/klink/klink/transport/sasl"
	"github.com/klink/klink/transport/ssl"
	"github.com/klink/klink/transport/transporttest"
)

func TestConformance(t *testing.T) {
	leaktest.Check(t)
	for name, c := range map[string]struct {
		lifetime time.Duration
		overTLS  bool
	}{
		"a session without an end":           {},
		"a renewal before the first request": {lifetime: time.Hour},
		"a renewal over TLS":                 {lifetime: time.Hour, overTLS: true},
	} {
		t.Run(name, func(t *testing.T) {
			config := transporttest.Config{Addr: tlstest.Host + ":9093"}
			if c.overTLS {
				client, server := tlstest.NewCA(t, "CA").Configs(tls.VersionTLS13)
				client.CurvePreferences = []tls.CurveID{tls.CurveP256} // The quickest under the race detector.
				config.Client = []transport.Wrapper{ssl.Client(ssl.Config{TLS: client})}
				config.Server = []transport.Wrapper{ssl.Server(ssl.Config{TLS: server})}
			}
			config.Client = append(config.Client, sasl.Client(sasl.ClientConfig{
				Mechanism:      plain.New("alice", "secret"),
				RenewAfter:     time.Nanosecond,
				AllowCleartext: !c.overTLS,
			}))
			config.Server = append(config.Server, sasl.Server(sasl.ServerConfig{
				Mechanisms: []authenticator.ServerMechanism{
					plain.Server(plain.Users(map[string]string{"alice": "secret"})),
				},
				SessionLifetime: c.lifetime,
				AllowCleartext:  !c.overTLS,
			}))
			require.NoError(t, transporttest.TestLayer(config))
		})
	}
}
