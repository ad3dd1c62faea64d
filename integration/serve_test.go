//go:build unix

package integration

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/integration/broker"
	"github.com/klink/klink/internal/properties"
	"github.com/klink/klink/internal/testkit/leaktest"
)

func TestKafkasToolsConnectToTheServedDemo(t *testing.T) {
	java := broker.LocalJava(t)
	leaktest.Check(t)
	// Java opens a path that is not ASCII only under a UTF-8 locale.
	t.Setenv("LC_ALL", "C.UTF-8")
	path := serveDemo(t, `it's "Zoë's" \user #=:${x} `)
	settings, err := os.ReadFile(path)
	require.NoError(t, err)
	addr := entries(properties.ParseJava(settings))["bootstrap.servers"]
	connect := []string{"--bootstrap-server", addr, "--command-config", path}

	versions, err := java.Run(testContext(t), broker.APIVersionsTool, "", connect...)
	require.NoError(t, err)
	assert.Contains(t, versions, addr+" (id: 1")
	assert.Contains(t, versions, "Metadata(3): 0 to 13")

	topics, err := java.Run(testContext(t), broker.TopicsTool, "", append(connect, "--list")...)
	require.NoError(t, err)
	assert.Equal(t, "orders\npayments\n", topics)
}

// serveDemo runs klink demo --serve in a working directory of its own, and returns the path of its settings.
func serveDemo(t *testing.T, relativeDir string) string {
	t.Helper()
	home := t.TempDir()
	program := filepath.Join(home, "klink")
	build := exec.CommandContext(t.Context(), "go", "build", "-o", program, "./cmd/klink")
	build.Dir = ".."
	output, err := build.CombinedOutput()
	require.NoError(t, err, string(output))

	demo := exec.CommandContext(t.Context(), program, "demo", "--serve", relativeDir)
	demo.Dir, demo.Stderr = home, t.Output()
	demo.Cancel = func() error { return demo.Process.Signal(os.Interrupt) }
	demo.WaitDelay = testTimeout
	stdout, err := demo.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, demo.Start())
	t.Cleanup(func() { assert.EqualError(t, demo.Wait(), "exit status 130") })

	for lines := bufio.NewScanner(stdout); !strings.HasPrefix(lines.Text(), "Serving until"); {
		require.True(t, lines.Scan(), "the demo ended")
	}
	return filepath.Join(home, relativeDir, "client.properties")
}
