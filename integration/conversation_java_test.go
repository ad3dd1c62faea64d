//go:build unix

package integration

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/integration/broker"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/klinktest"
)

// The served demo covers the settings of a password.
func TestJavaLogsInWithAnEndpointsInlineStoresAndUnsignedToken(t *testing.T) {
	java := broker.LocalJava(t)
	leaktest.Check(t)
	server, err := klinktest.Start(klinktest.Options{
		Mechanisms: []klinktest.Mechanism{klinktest.OAuthBearer}, RequireClientCert: true, Topics: []string{"orders"},
	})
	require.NoError(t, err)
	defer server.Close()
	path := filepath.Join(t.TempDir(), "client.properties")
	require.NoError(t, os.WriteFile(path, []byte(server.Properties()), 0o600))

	topics, err := java.Run(testContext(t), broker.TopicsTool, "", "--bootstrap-server", server.Addr(),
		"--command-config", path, "--list")
	require.NoError(t, err)
	assert.Equal(t, "orders\n", topics)
}
