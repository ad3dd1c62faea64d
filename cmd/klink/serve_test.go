//go:build unix

package main

import (
	"context"
	"io"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/internal/leaktest"
	"github.com/klink/klink/internal/printable"
)

var oddNames = []string{"plain", `it's "a" \user #=:${x} `, "Zoë 鍵 🔑", "two\nlines\x1b[2J'7"}

// whileServing runs klink demo until it serves, calls use, interrupts it and returns its output.
func whileServing(t *testing.T, use func(), args ...string) string {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var stdout, stderr strings.Builder
	serving := tripwire{"Serving until", func() {
		use()
		cancel()
	}}
	status := run(ctx, append([]string{"demo"}, args...), io.MultiWriter(&stdout, serving), &stderr)
	require.Equal(t, 130, status, stderr.String())
	return stdout.String()
}

func TestServeOpensLinksOfItsOwnOnlyWhenAsked(t *testing.T) {
	leaktest.Check(t)
	dir := t.TempDir()
	exists := func() { assert.FileExists(t, filepath.Join(dir, "client.properties")) }
	assert.NotContains(t, whileServing(t, exists, "--serve", dir), "on one selector")
	assert.Contains(t, whileServing(t, exists, "--serve", dir, "--links", "2"), "2 links on one selector")
}

func TestAPrintedPathSurvivesTheShell(t *testing.T) {
	for _, name := range oddNames {
		word := shellWord(name)
		assert.Equal(t, printable.Line(word), word)
		echoed, err := exec.CommandContext(t.Context(), "bash", "-c", "printf %s "+word).Output()
		require.NoError(t, err)
		assert.Equal(t, name, string(echoed))
	}
}

func TestServeRefusesADirectoryThatJavaCannotName(t *testing.T) {
	var stderr strings.Builder
	status := run(t.Context(), []string{"demo", "--serve", filepath.Join(t.TempDir(), "\xff")}, io.Discard, &stderr)
	assert.Equal(t, 2, status)
	assert.Contains(t, stderr.String(), "not UTF-8")
}
