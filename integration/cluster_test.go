//go:build unix

package integration

import (
	"context"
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

// renewingListener has sessions of 5 s.
const renewingListener = "RENEWING"

// TestThreeBrokers has every test that needs a cluster, since one takes long to start.
func TestThreeBrokers(t *testing.T) {
	other := setUp(t)
	broker.LocalJava(t)
	ctx, cancel := context.WithTimeout(t.Context(), 8*time.Minute)
	defer cancel()
	cluster, err := broker.StartCluster(ctx, append(broker.StandardListeners(), broker.Listener{
		Name: renewingListener, Protocol: broker.ProtocolSASLSSL, Mechanisms: []broker.Mechanism{broker.SCRAMSHA512},
		Settings: map[string]string{"connections.max.reauth.ms": "5000"},
	})...)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, cluster.Stop()) })
	topic, err := cluster.CreateTopic(ctx) // Every node then knows the others, and the users.
	require.NoError(t, err)

	t.Run("the probe finds the wrong broker and the wrong cluster", func(t *testing.T) {
		probeFindsTheWrongBrokerAndTheWrongCluster(ctx, t, cluster, other)
	})
	t.Run("the roundtrip example reaches each leader", func(t *testing.T) { runRoundtrip(t, cluster, topic) })
	// This comes last, since it leaves the replicas of a restarted node behind.
	t.Run("rpc goes on through renewals, a pause and a kill", func(t *testing.T) { rpcThroughFaults(ctx, t, cluster) })
}

func runRoundtrip(t *testing.T, cluster *broker.Cluster, topic string) {
	dir := t.TempDir()
	caFile, settingsFile := filepath.Join(dir, "ca.pem"), filepath.Join(dir, "client.properties")
	settings := strings.Join([]string{
		"bootstrap.servers=" + cluster.Addrs(broker.SASLSSL)[0],
		"security.protocol=SASL_SSL", "ssl.ca.location=" + caFile,
		"sasl.mechanism=SCRAM-SHA-512", "sasl.username=" + broker.Alice.Name, "sasl.password=" + broker.Alice.Password,
	}, "\n")
	require.NoError(t, os.WriteFile(caFile, cluster.CAPEM(), 0o600))
	require.NoError(t, os.WriteFile(settingsFile, []byte(settings), 0o600))

	program := buildExample(t, "roundtrip")
	printed, err := exec.CommandContext(testContext(t), program, settingsFile, topic).CombinedOutput()
	require.NoError(t, err, "%s", printed)
	for i := range broker.ClusterSize {
		assert.Regexp(t, fmt.Sprintf(`partition %d on broker \d, offset 0: "hello, %[1]d"`, i), string(printed))
		assert.Contains(t, string(printed), fmt.Sprintf("on broker %d,", i))
	}
}
