package broker

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// skipLogVariable names a file of what was skipped, which `make test` prints last.
const skipLogVariable = "KLINK_SKIP_LOG"

// inCI reports whether a missing tool is a failure.
func inCI() bool { return os.Getenv("CI") == "true" }

func maySkip(err error) bool {
	_, missing := errors.AsType[missingError](err)
	return missing && !inCI()
}

// needTool ends the test if looking for a tool gave an error.
func needTool(tb testing.TB, kind string, err error) {
	tb.Helper()
	if maySkip(err) {
		tb.Skip(errors.Join(err, announceSkip(kind, err)))
	}
	if err != nil {
		tb.Fatal(err)
	}
}

func announceSkip(kind string, reason error) error {
	notice := fmt.Sprintf("SKIPPED every test %s: %v\n", kind, reason)
	fmt.Fprint(os.Stderr, notice)
	skipLog := os.Getenv(skipLogVariable)
	if skipLog == "" {
		return nil
	}
	file, err := os.OpenFile(skipLog, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(notice)
	return errors.Join(err, file.Close())
}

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
