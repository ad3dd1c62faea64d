package broker

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"
)

// confluentKafka is the Python client, whose wheel has librdkafka in it.
const confluentKafka = "confluent-kafka==2.16.0"

// LocalPython returns the start of a command line that runs a script with confluent-kafka, which pip fetches
// on first use. It skips the test where Python or its venv module is missing, or fails it if CI is "true".
func LocalPython(tb testing.TB) []string {
	tb.Helper()
	ctx, cancel := context.WithTimeout(tb.Context(), startTimeout)
	defer cancel()
	packages, err := cachedPythonPackages(ctx)
	needTool(tb, "with librdkafka", err)
	return []string{"env", "PYTHONPATH=" + packages, "python3"}
}

func cachedPythonPackages(ctx context.Context) (string, error) {
	// A wheel suits one version of Python. Debian has ensurepip, which venv needs, in a package of its own.
	version, err := exec.CommandContext(ctx, "python3", "-c", "import ensurepip, sys; print(sys.version)").Output()
	if err != nil {
		return "", missingError("Python 3 with its venv module is not installed")
	}
	return cached("confluent-kafka", append(version, confluentKafka...), func(staging, packages string) error {
		venv := filepath.Join(staging, "venv")
		pip := filepath.Join(venv, "bin", "pip")
		for _, words := range [][]string{
			{"python3", "-m", "venv", venv},
			{pip, "install", "--quiet", "--only-binary=:all:", "--target", packages, confluentKafka},
		} {
			if output, err := exec.CommandContext(ctx, words[0], words[1:]...).CombinedOutput(); err != nil {
				return fmt.Errorf("fetch %s: %w\n%s", confluentKafka, err, output)
			}
		}
		return nil
	})
}
