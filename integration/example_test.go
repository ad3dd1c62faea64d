//go:build unix

package integration

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/integration/broker"
)

func buildExample(t *testing.T, name string) (program string) {
	program = filepath.Join(t.TempDir(), name)
	build := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-o", program, "./examples/"+name)
	build.Dir = ".."
	printed, err := build.CombinedOutput()
	require.NoError(t, err, "%s", printed)
	return program
}

func TestTheProduceExampleWritesARecord(t *testing.T) {
	b, topic := setUpWithTopic(t, 1)
	program, caFile := buildExample(t, "produce"), filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(caFile, b.CA.PEM(), 0o600))

	run := exec.CommandContext(testContext(t), program,
		"-broker", b.Addr(broker.SASLSSL), "-ca", caFile, "-user", broker.Alice.Name,
		"-topic", topic.Name, "-value", "from the example")
	run.Env = append(os.Environ(), "KAFKA_PASSWORD="+broker.Alice.Password)
	printed, err := run.CombinedOutput()
	require.NoError(t, err, "%s", printed)
	assert.Equal(t, "topic "+topic.Name+", partition 0, offset 0\n", string(printed))

	c := newClient(t, aliceOverTLS(b))
	assert.Equal(t, "from the example", string(c.fetch(topic, []string{c.connect(b.Addr(broker.SASLSSL))})[0]))
}
