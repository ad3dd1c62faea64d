package limited

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAFileMayReachTheLimitAndNotPassIt(t *testing.T) {
	const size = 1<<20 + 1
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, make([]byte, size), 0o600))
	for _, read := range []func(string, int) ([]byte, error){ReadFile, ReadRegular} {
		data, err := read(path, size)
		require.NoError(t, err)
		assert.Len(t, data, size)

		data, err = read(path, size-1)
		assert.Nil(t, data)
		require.ErrorContains(t, err, path)
		require.EqualError(t, WithoutPath(err), "it is larger than 1 MiB, which is the limit")

		_, err = read(path+".absent", size)
		require.ErrorIs(t, err, fs.ErrNotExist)
	}
}

func TestReadRegularAcceptsNoDeviceExceptTheNullDevice(t *testing.T) {
	_, err := ReadRegular(t.TempDir(), 1)
	require.ErrorIs(t, err, errNotRegular)
	data, err := ReadRegular(os.DevNull, 1)
	require.NoError(t, err)
	assert.Empty(t, data)
}
