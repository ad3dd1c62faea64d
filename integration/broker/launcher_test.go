package broker

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestChooseLauncher(t *testing.T) {
	const (
		java17 = `echo 'openjdk version "17.0.1"' >&2`
		java8  = `echo 'openjdk version "1.8.0"' >&2`
	)
	type commands map[string]string
	everything := commands{"docker": "true", "go": "echo /module", "java": java17, "mvn": ": >kafka-jars"}
	for name, c := range map[string]struct {
		installed commands
		forced    string
		want      string // the launcher, or else part of the error
		skips     bool
	}{
		"an engine comes first": {installed: everything, want: "Docker Compose"},
		"the JVM is forced":     {installed: everything, forced: "jvm", want: "a local JVM (Java 17)"},
		"no engine answers": {
			installed: commands{"docker": "false", "java": java17, "mvn": ": >kafka-jars"}, want: "a local JVM",
		},
		"nothing":             {want: "no Docker engine answers, and Java is not installed", skips: true},
		"Java without Maven":  {installed: commands{"java": java17}, want: "Maven", skips: true},
		"an old Java":         {installed: commands{"java": java8}, want: "older than 17", skips: true},
		"Maven fails":         {installed: commands{"java": java17, "mvn": "echo offline; false"}, want: "offline"},
		"forced but missing":  {forced: "docker", want: "no Docker engine answers"},
		"an unknown launcher": {installed: everything, forced: "podman", want: "want docker or jvm"},
	} {
		t.Run(name, func(t *testing.T) {
			home := t.TempDir()
			for command, script := range c.installed {
				require.NoError(t, os.WriteFile(filepath.Join(home, command), []byte("#!/bin/sh\n"+script), 0o700))
			}
			for _, variable := range []string{"PATH", "HOME", "XDG_CACHE_HOME"} {
				t.Setenv(variable, home)
			}
			t.Setenv("JAVA_HOME", "")
			t.Setenv(launcherVariable, c.forced)

			chosen, err := chooseLauncher(t.Context(), "")
			if err != nil {
				assert.ErrorContains(t, err, c.want)
			} else {
				assert.Contains(t, chosen.String(), c.want)
			}
			shared := Shared{err: err}
			t.Setenv("CI", "")
			assert.Equal(t, c.skips, shared.skips())
			t.Setenv("CI", "true")
			assert.False(t, shared.skips())
		})
	}
}

func TestTheComposeFileIsFoundFromEachModule(t *testing.T) {
	bin := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(bin, "docker"), []byte("#!/bin/sh\n"), 0o700))
	t.Setenv("PATH", bin+string(os.PathListSeparator)+os.Getenv("PATH"))
	for _, dir := range []string{".", "../../bench"} {
		t.Chdir(dir)
		found, err := findDocker(t.Context())
		require.NoError(t, err)
		assert.FileExists(t, found.(docker).composeFile)
	}
}
