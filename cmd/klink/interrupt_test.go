package main

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/internal/testkit/leaktest"
)

func TestCtrlC(t *testing.T) {
	leaktest.Check(t)
	if runtime.GOOS == "windows" {
		t.Skip("os.Process.Signal cannot send Ctrl-C")
	}
	// With this many links, the demo runs for far longer than a signal takes to arrive.
	demo := exec.CommandContext(t.Context(), "klink", "demo", "--links", "1500")
	var stderr strings.Builder
	demo.Stderr = &stderr
	stdout, err := demo.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, demo.Start())
	_, err = bufio.NewReader(stdout).ReadString('\n')
	assert.NoError(t, err)

	assert.NoError(t, demo.Process.Signal(os.Interrupt))
	assert.EqualError(t, demo.Wait(), "exit status 130")
	assert.Equal(t, "klink: interrupted\n", stderr.String())
}

// tripwire is an output that calls trip when a text is written to it.
type tripwire struct {
	text string
	trip func()
}

func (w tripwire) Write(p []byte) (int, error) {
	if strings.Contains(string(p), w.text) {
		w.trip()
	}
	return len(p), nil
}

func TestAnInterruptAtAnyStepLeavesNothingBehind(t *testing.T) {
	leaktest.Check(t)
	for _, step := range []string{"The first link", "3 links", "more logged in", "A wrong password"} {
		ctx, cancel := context.WithCancel(t.Context())
		var stderr strings.Builder
		status := run(ctx, []string{"demo", "--links", "3"}, tripwire{step, cancel}, &stderr)
		cancel()
		assert.Equal(t, 130, status, step)
		assert.Equal(t, "klink: interrupted\n", stderr.String(), step)
	}
}
