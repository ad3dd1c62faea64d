package stamped

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestALaterRunReplacesItsOwnFilesAndKeepsThemPrivate(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "dir")
	path := filepath.Join(dir, "a")
	require.NoError(t, Write(dir, []File{{"a", []byte("first")}}))
	require.NoError(t, os.Chmod(path, 0o644))
	require.NoError(t, Write(dir, []File{{"a", []byte("second")}}))

	content, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Regexp(t, "^# .*\nsecond$", string(content))
	if runtime.GOOS == "windows" {
		return // A file has the permissions of its directory there, and no mode.
	}
	for path, want := range map[string]os.FileMode{dir: 0o700, path: 0o600} {
		info, err := os.Stat(path)
		require.NoError(t, err)
		assert.Equal(t, want, info.Mode().Perm(), path)
	}
}

func TestNothingIsWrittenIfAUsersFileWouldBeReplaced(t *testing.T) {
	ours := stamp([]byte("old\n"))
	elsewhere := filepath.Join(t.TempDir(), "ours")
	require.NoError(t, os.WriteFile(elsewhere, ours, 0o600))
	for name, put := range map[string]func(path string) error{
		"the user's file": func(path string) error { return os.WriteFile(path, []byte("mine\n"), 0o600) },
		"an empty file":   func(path string) error { return os.WriteFile(path, nil, 0o600) },
		"an edited file":  func(path string) error { return os.WriteFile(path, append(ours, "more\n"...), 0o600) },
		"a directory":     func(path string) error { return os.Mkdir(path, 0o700) },
		"a link":          func(path string) error { return os.Symlink(elsewhere, path) },
		"a dangling link": func(path string) error { return os.Symlink("nowhere", path) },
	} {
		t.Run(name, func(t *testing.T) {
			if runtime.GOOS == "windows" && strings.HasSuffix(name, "link") {
				t.Skip("a symbolic link needs a privilege")
			}
			dir := t.TempDir()
			require.NoError(t, put(filepath.Join(dir, "b")))
			assert.ErrorContains(t, Write(dir, []File{{Name: "a"}, {Name: "b"}}), "b is not as klink demo wrote it")
			assert.NoFileExists(t, filepath.Join(dir, "a"))
		})
	}
}
