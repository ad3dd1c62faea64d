package broker

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestReaperKillsTearsDownAndRemoves(t *testing.T) {
	dir := directory{root: t.TempDir()}
	tornDown := filepath.Join(t.TempDir(), "torn down")
	endless := site{start: []string{"tail", "-f", "/dev/null"}, tearDown: []string{"touch", tornDown}}
	p, err := startProcess(endless, dir, newEventLog())
	require.NoError(t, err)

	require.NoError(t, p.stop())
	assert.Equal(t, "signal: killed", p.command.ProcessState.String())
	assert.FileExists(t, tornDown)
	assert.NoDirExists(t, dir.root)
}
