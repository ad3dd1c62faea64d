//go:build unix

package proxy

import (
	"context"
	"flag"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	// lifetime is that of every SASL session, at the brokers and at a gateway.
	lifetime = 6 * time.Second
	// stepTimeout is reached only by a test that is failing, so it suits the slowest machine.
	stepTimeout = 2 * time.Minute
)

var full = flag.Bool("full", false, "run every client and tool in every mode, and also kill a broker")

// TestProxy has every test, since a cluster takes long to start.
func TestProxy(t *testing.T) {
	s := startSite(t)
	// These come first, while the machine is quiet: a broker that stalls past a session's end drops records with
	// acks=0.
	sideBySide(t, map[string]func(*testing.T){
		"records without acks all arrive": s.testUnacknowledged,
		"addresses are replaced":          s.testAddresses,
		"brokers see each identity":       s.testIdentities,
		"a user changes":                  s.testUserChange,
		"certificates change":             s.testCertificateChange,
	})
	t.Run("clients lose nothing through faults", s.testSequences)
}

// sideBySide runs subtests at once. They mostly wait, and t.Parallel would run only as many as there are cores.
func sideBySide(t *testing.T, tests map[string]func(*testing.T)) {
	var running sync.WaitGroup
	for name, test := range tests {
		running.Go(func() { t.Run(name, test) })
	}
	running.Wait()
}

// stepContext bounds one step of a test.
func stepContext(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), stepTimeout)
	t.Cleanup(cancel)
	return ctx
}

// eventually repeats check until it returns nil. It is for what nothing announces.
func eventually(t *testing.T, check func() error) {
	t.Helper()
	ctx := stepContext(t)
	for err := check(); err != nil; err = check() {
		select {
		case <-time.After(100 * time.Millisecond):
		case <-ctx.Done():
			require.NoError(t, err)
		}
	}
}

func newFile(t *testing.T, name string, content []byte) string {
	path := filepath.Join(t.TempDir(), name)
	replaceFile(t, path, content)
	return path
}

func replaceFile(t *testing.T, path string, content []byte) {
	require.NoError(t, os.WriteFile(path+".new", content, 0o600))
	require.NoError(t, os.Rename(path+".new", path))
}
