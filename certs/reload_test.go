package certs_test

import (
	"bytes"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/certs"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/internal/testkit/tlstest"
)

func write(tb testing.TB, path string, data []byte) {
	require.NoError(tb, os.WriteFile(path, data, 0o600))
}

func stamp(tb testing.TB, path string, when time.Time) {
	require.NoError(tb, os.Chtimes(path, when, when))
}

var longAgo = time.Unix(1e9, 0)

// storeFiles is an open Stores whose files were last modified long ago.
type storeFiles struct {
	*certs.Stores
	ca          tlstest.CA
	keys, trust string
}

func openStoreFiles(tb testing.TB) storeFiles {
	dir := tb.TempDir()
	f := storeFiles{
		ca:    tlstest.NewCA(tb, "ca"),
		keys:  filepath.Join(dir, "keys.pem"),
		trust: filepath.Join(dir, "trust.pem"),
	}
	write(tb, f.keys, f.keyStore(tb, "old"))
	write(tb, f.trust, f.ca.PEM())
	stamp(tb, f.keys, longAgo)
	stamp(tb, f.trust, longAgo)
	var err error
	f.Stores, err = certs.Open(certs.Config{
		KeyStore: certs.Source{Path: f.keys}, TrustStore: certs.Source{Path: f.trust},
	})
	require.NoError(tb, err)
	return f
}

// keyStore has the same size each time, so that a change cannot be detected by size.
func (f storeFiles) keyStore(tb testing.TB, name string) []byte {
	store, err := certs.EncodePEM(f.ca.Identity(certs.Leaf{CommonName: name})[0])
	require.NoError(tb, err)
	return append(store, bytes.Repeat([]byte(" "), 2000-len(store))...)
}

func (f storeFiles) assertIs(t *testing.T, name string) {
	t.Helper()
	material, err := f.Current()
	require.NoError(t, err)
	assert.Equal(t, [][]string{{name}}, chainsOf(t, material))
}

func TestMaterialStaysTheSameWhileTheContentDoes(t *testing.T) {
	f := openStoreFiles(t)
	before, _ := f.Current()
	stamp(t, f.keys, time.Now())
	after, err := f.Current()
	require.NoError(t, err)
	assert.Same(t, before, after)
}

func TestChangeIsSeenByTimeSizeOrFileAlone(t *testing.T) {
	f := openStoreFiles(t)
	write(t, f.keys, f.keyStore(t, "time"))
	stamp(t, f.keys, longAgo.Add(time.Second))
	f.assertIs(t, "time")

	write(t, f.keys, append(f.keyStore(t, "size"), ' '))
	stamp(t, f.keys, longAgo.Add(time.Second))
	f.assertIs(t, "size")

	write(t, f.keys+".new", append(f.keyStore(t, "file"), ' '))
	stamp(t, f.keys+".new", longAgo.Add(time.Second))
	require.NoError(t, os.Rename(f.keys+".new", f.keys))
	f.assertIs(t, "file")
}

func TestTwoWritesWithinOneTickOfTheClockAreBothSeen(t *testing.T) {
	f := openStoreFiles(t)
	stores := map[string][]byte{"first": f.keyStore(t, "first"), "second": f.keyStore(t, "second")}
	tick := time.Now().Add(time.Second)
	for name, store := range stores {
		write(t, f.keys, store)
		stamp(t, f.keys, tick)
		f.assertIs(t, name)
	}
}

func TestUnusableFileKeepsTheLastGoodMaterialUntilItIsFixed(t *testing.T) {
	f := openStoreFiles(t)
	good, _ := f.Current()
	next := f.keyStore(t, "new")
	for _, spoil := range []func(){
		func() { write(t, f.keys, nil) },
		func() { write(t, f.keys, next[:400]) },
		func() { require.NoError(t, os.Remove(f.keys)) },
	} {
		spoil()
		for range 2 {
			material, err := f.Current()
			assert.Same(t, good, material)
			assert.ErrorContains(t, err, "keys.pem")
		}
	}
	write(t, f.keys, next)
	f.assertIs(t, "new")
}

func TestFilePutBackAsItWasEndsTheError(t *testing.T) {
	f := openStoreFiles(t)
	write(t, f.trust, nil)
	good, err := f.Current()
	require.Error(t, err)
	write(t, f.trust, f.ca.PEM())
	material, err := f.Current()
	require.NoError(t, err)
	assert.Same(t, good, material)
}

func TestBrokenKeyStoreDoesNotKeepARemovedCATrusted(t *testing.T) {
	f, next := openStoreFiles(t), tlstest.NewCA(t, "next")
	write(t, f.keys, nil)
	write(t, f.trust, next.PEM())
	material, err := f.Current()
	assert.Error(t, err)
	assert.True(t, next.Pool().Equal(material.Roots))
	assert.Len(t, material.Identities, 1)
}

func TestTrustDirectoryIsReloadedFromAnyWorkingDirectory(t *testing.T) {
	dir, first, second := t.TempDir(), tlstest.NewCA(t, "first"), tlstest.NewCA(t, "second")
	write(t, filepath.Join(dir, "first"), first.PEM())
	stamp(t, filepath.Join(dir, "first"), longAgo)
	t.Chdir(dir)
	stores, err := certs.Open(certs.Config{TrustStore: certs.Source{Path: "."}})
	require.NoError(t, err)
	t.Chdir(t.TempDir())

	write(t, filepath.Join(dir, "second"), second.PEM())
	both := first.Pool()
	both.AddCert(second.Certificate())
	material, _ := stores.Current()
	assert.True(t, both.Equal(material.Roots))

	require.NoError(t, os.Remove(filepath.Join(dir, "first")))
	material, _ = stores.Current()
	assert.True(t, second.Pool().Equal(material.Roots))
}

func TestReadersAlwaysHaveAnIdentityWhileFilesAreRewritten(t *testing.T) {
	leaktest.Check(t)
	f := openStoreFiles(t)
	var readers sync.WaitGroup
	for range 4 {
		readers.Go(func() {
			for range 200 {
				material, _ := f.Current()
				assert.Len(t, material.Identities, 1)
			}
		})
	}
	for range 20 {
		write(t, f.keys, f.keyStore(t, "new"))
	}
	readers.Wait()
	f.assertIs(t, "new")
}

func BenchmarkCurrentUnchanged(b *testing.B) {
	f := openStoreFiles(b)
	for b.Loop() {
		if _, err := f.Current(); err != nil {
			b.Fatal(err)
		}
	}
}

func TestOpenFromKeepsATrustStoreThatIsNoLongerSet(t *testing.T) {
	ca := tlstest.NewCA(t, "ca")
	config := certs.Config{TrustStore: certs.Source{Content: ca.PEM()}}
	stores, err := certs.OpenFrom(func() (certs.Config, error) { return config, nil })
	require.NoError(t, err)
	config = certs.Config{}
	for range 2 {
		material, err := stores.Current()
		assert.ErrorContains(t, err, "no longer set")
		assert.True(t, ca.Pool().Equal(material.Roots))
	}
	_, err = certs.OpenFrom(nil)
	assert.Error(t, err)
}
