package clients

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/klink/klink/integration/broker"
)

const (
	lifetime = 4 * time.Second
	// testTimeout is reached only by a test that is failing, so it suits the slowest machine.
	testTimeout = 2 * time.Minute
	// bootstrapListener is for the tests that count nothing.
	bootstrapListener = "BOOTSTRAP"
)

var shared = broker.Shared{Config: broker.Config{Listeners: listeners()}}

func TestMain(m *testing.M) { os.Exit(shared.Run(m)) }

// listeners has one for each run, since the broker counts by listener.
func listeners() (all []broker.Listener) {
	names := []string{bootstrapListener}
	for _, run := range runs {
		names = append(names, run.listener)
	}
	for _, name := range names {
		all = append(all, broker.Listener{
			Name:       name,
			Protocol:   broker.ProtocolSASLSSL,
			Mechanisms: []broker.Mechanism{broker.SCRAMSHA512},
			Settings:   map[string]string{"connections.max.reauth.ms": strconv.FormatInt(lifetime.Milliseconds(), 10)},
		})
	}
	return all
}

func testContext(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), testTimeout)
	t.Cleanup(cancel)
	return ctx
}

// writeProperties returns the path of a client.properties for Alice.
func writeProperties(t *testing.T, b *broker.Broker, password string) string {
	t.Helper()
	dir := t.TempDir()
	trust, path := filepath.Join(dir, "ca.pem"), filepath.Join(dir, "client.properties")
	require.NoError(t, os.WriteFile(trust, b.CA.PEM(), 0o600))
	require.NoError(t, os.WriteFile(path, fmt.Appendf(nil, `bootstrap.servers=%s
security.protocol=SASL_SSL
ssl.truststore.type=PEM
ssl.truststore.location=%s
sasl.mechanism=SCRAM-SHA-512
sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required username=%q password=%q;
`, b.Addr(bootstrapListener), filepath.ToSlash(trust), broker.Alice.Name, password), 0o600))
	return path
}
