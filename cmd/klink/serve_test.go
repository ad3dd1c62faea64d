package main

import (
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/internal/text"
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
	if runtime.GOOS == "windows" {
		t.Skip("there is no POSIX shell")
	}
	for _, name := range oddNames {
		word := posixWord(name)
		assert.Equal(t, text.Printable(word), word)
		echoed, err := exec.CommandContext(t.Context(), "bash", "-c", "printf %s "+word).Output()
		require.NoError(t, err)
		assert.Equal(t, name, string(echoed))
	}
}

func TestAPathIsQuotedForPowerShell(t *testing.T) {
	for path, want := range map[string]string{
		`C:\Users\Zoë O'Neil\a`: `"C:\Users\Zoë O'Neil\a"`,
		"$(calc)`\u201d":        "\"`$(calc)```\u201d\"",
		"a\x1b[2J":              `"a$([char]::ConvertFromUtf32(27))[2J"`,
	} {
		assert.Equal(t, want, powerShellWord(path))
	}
}

func TestServeRefusesADirectoryThatJavaCannotName(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a name is UTF-16 there, so a stray byte is replaced")
	}
	var stderr strings.Builder
	status := run(t.Context(), []string{"demo", "--serve", filepath.Join(t.TempDir(), "\xff")}, io.Discard, &stderr)
	assert.Equal(t, 2, status)
	assert.Contains(t, stderr.String(), "not UTF-8")
}

func TestProbeConnectsWithTheServedSettingsFromAnyDirectory(t *testing.T) {
	leaktest.Check(t)
	names := oddNames
	if runtime.GOOS == "windows" { // It allows fewer characters in a name.
		names = []string{"plain", `it's a\user #=${x}`, "Zoë 鍵 🔑"}
	}
	for _, name := range names {
		t.Chdir(t.TempDir())
		settings, err := filepath.Abs(filepath.Join(name, "client.properties"))
		require.NoError(t, err)
		var password string
		output := whileServing(t, func() {
			t.Chdir(t.TempDir())
			var report strings.Builder
			assert.Equal(t, 0, run(t.Context(), []string{"probe", "-F", settings}, &report, &report),
				"%q: %s", name, &report)
			assert.Contains(t, report.String(), "SCRAM-SHA-512")
			assert.NotContains(t, strings.ToLower(report.String()), "warning")

			content, err := os.ReadFile(settings)
			require.NoError(t, err)
			password = string(regexp.MustCompile(`password="(\w+)"`).FindSubmatch(content)[1])
		}, "--serve", name)
		assert.Contains(t, output, "klink probe -F "+localShell().quote(settings)+"\n")
		assert.NotContains(t, output, password)
	}
}
