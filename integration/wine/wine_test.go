package wine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/integration/broker"
)

const renewListener = "RENEW"

var kafka broker.Shared

func TestMain(m *testing.M) {
	kafka.Config.Listeners = append(broker.StandardListeners(), broker.Listener{
		Name:       renewListener,
		Protocol:   broker.ProtocolSASLSSL,
		Mechanisms: []broker.Mechanism{broker.SCRAMSHA512},
		Settings:   map[string]string{"connections.max.reauth.ms": "5000"},
	})
	os.Exit(kafka.Run(m))
}

// command is the Windows binary.
type command struct{ path string }

// distCommand builds the binary as `make dist` does.
func distCommand(t *testing.T) command {
	if os.Getenv("KLINK_WINE_OVERLAY") == "" {
		t.Skip("this needs the Wine prefix of scripts/with-wine.sh: run make wine")
	}
	dist := filepath.Join(t.TempDir(), "dist")
	build := exec.CommandContext(t.Context(), "make", "-C", "../..", "dist", "DIST="+dist, "PLATFORMS=windows-amd64")
	output, err := build.CombinedOutput()
	require.NoError(t, err, "%s", output)
	sums, err := os.ReadFile(filepath.Join(dist, "SHA256SUMS"))
	require.NoError(t, err)
	require.Regexp(t, `^[0-9a-f]{64}  klink-windows-amd64\.exe\n$`, string(sums))
	return command{filepath.Join(dist, "klink-windows-amd64.exe")}
}

func (c command) run(t *testing.T, wantStatus int, args ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	wine := exec.CommandContext(ctx, "wine", append([]string{c.path}, args...)...)
	output, err := wine.CombinedOutput()
	if !errors.As(err, new(*exec.ExitError)) {
		require.NoError(t, err)
	}
	require.Equal(t, wantStatus, wine.ProcessState.ExitCode(), "%s", output)
	t.Logf("klink %s\n%s", strings.Join(args, " "), output)
	return string(output)
}

// writeFile returns the file's path as a Windows program names it. Wine's drive Z: is the root directory.
func writeFile(t *testing.T, name string, content []byte) string {
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return "Z:" + strings.ReplaceAll(path, "/", `\`)
}

func TestTheWindowsBinary(t *testing.T) {
	klink := distCommand(t)
	t.Run("runs the demo", func(t *testing.T) {
		output := klink.run(t, 0, "demo", "--links", "500")
		assert.Contains(t, output, "5000 frames of 1024 bytes came back")
		assert.Contains(t, output, "bad-credentials")
	})
	t.Run("probes a real broker", func(t *testing.T) {
		b := kafka.Get(t)
		settings := writeFile(t, "client.properties", fmt.Appendf(nil, "security.protocol=SASL_SSL\r\n"+
			"sasl.mechanism=SCRAM-SHA-512\r\nssl.truststore.type=PEM\r\nssl.truststore.location=%s\r\n"+
			"sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule "+
			"required username=%q password=%q;\r\n",
			strings.ReplaceAll(writeFile(t, "ca.pem", b.CA.PEM()), `\`, `\\`),
			broker.Alice.Name, broker.Alice.Password))
		probe := func(wantStatus int, listener string, flags ...string) string {
			args := append([]string{"probe", "-F", settings, "-b", b.Addr(listener)}, flags...)
			return klink.run(t, wantStatus, args...)
		}

		assert.Contains(t, probe(0, renewListener, "--renew"), "SCRAM-SHA-512")
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		_, err := b.AwaitCounts(ctx, renewListener, func(c broker.Counts) bool { return c.Renewals > 0 })
		require.NoError(t, err)

		assert.Contains(t, probe(1, broker.SASLPlaintext), "peer-not-tls")
		assert.Contains(t, probe(1, broker.SSL), "client-cert-required")
		// With no trust store, the system's verifier decides.
		assert.Contains(t, klink.run(t, 1, "probe", "-b", b.Addr(broker.SASLSSL), "-X", "security.protocol=SSL"),
			"unknown-ca")
	})
}
