package broker

import (
	"archive/zip"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// MessageDefinitions extracts Kafka's JSON definitions of its messages from the kafka-clients jar, and returns
// their directory. It skips the test as [LocalJava] does.
func MessageDefinitions(tb testing.TB) string {
	tb.Helper()
	jarDir := filepath.Dir(LocalJava(tb).site.classPath)
	names, err := fs.Glob(os.DirFS(jarDir), "kafka-clients-*.jar")
	require.NoError(tb, err)
	require.Len(tb, names, 1)

	jar, err := zip.OpenReader(filepath.Join(jarDir, names[0]))
	require.NoError(tb, err)
	defer jar.Close()
	definitions, err := fs.Sub(jar, "common/message")
	require.NoError(tb, err)
	dir := tb.TempDir()
	require.NoError(tb, os.CopyFS(dir, definitions))
	return dir
}
