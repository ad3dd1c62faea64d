package broker

import (
	"os/exec"
	"path/filepath"
	"testing"
)

// NeedProgram returns the path of a program on PATH. Without one it skips the test, or fails it if CI is "true".
func NeedProgram(tb testing.TB, name string) string {
	tb.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		needTool(tb, "with "+name, missingError(err.Error()))
	}
	return path
}

// NeedLibrary is [NeedProgram] for a shared library of the system.
func NeedLibrary(tb testing.TB, name string) string {
	tb.Helper()
	for _, dir := range []string{"/usr/lib/*", "/usr/lib*"} {
		if found, _ := filepath.Glob(filepath.Join(dir, name)); len(found) > 0 {
			return found[0]
		}
	}
	needTool(tb, "with "+name, missingError(name+" is not under /usr/lib"))
	return ""
}
