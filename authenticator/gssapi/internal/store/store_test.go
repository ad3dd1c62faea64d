package store_test

import (
	"encoding/base64"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator/gssapi/internal/krbtest"
	"github.com/klink/klink/authenticator/gssapi/internal/store"
)

func TestKeytabGivesOneOwnersKeysNewestFirst(t *testing.T) {
	deleted := []byte{0xff, 0xff, 0xff, 0xfe, 0, 0}
	data := slices.Insert(krbtest.Keytab("app/host@A", "bob@A", "app/host@A"), 2, deleted...)
	owner := store.ParsePrincipal("app/host@A")
	keys, err := store.ParseKeytab(data, new(store.ParsePrincipal("app/host")))
	require.NoError(t, err)
	assert.Equal(t, []store.Key{
		{EncryptionKey: krbtest.Key, Owner: owner, Version: 257},
		{EncryptionKey: krbtest.Key, Owner: owner, Version: 255},
	}, keys)

	_, err = store.ParseKeytab(data, nil)
	assert.EqualError(t, err, "has several principals, so one must be named in full: app/host@A, bob@A")
	_, err = store.ParseKeytab(data, new(store.ParsePrincipal("bob@B")))
	assert.EqualError(t, err, "has no key for bob@B, only for app/host@A, bob@A")
}

func TestLargeKeytabGivesAShortError(t *testing.T) {
	var names []string
	for i := range 5000 {
		names = append(names, strconv.Itoa(i)+"@A")
	}
	_, err := store.ParseKeytab(krbtest.Keytab(names...), nil)
	require.Error(t, err)
	assert.Less(t, len(err.Error()), 1000)
}

func TestFilesCutShortGiveNoKeyAndNoTicket(t *testing.T) {
	keytab := krbtest.Keytab("alice@A")
	for size := range keytab {
		_, err := store.ParseKeytab(keytab[:size], nil)
		require.Error(t, err)
		assert.Regexp(t, "^(has no keys|is not a keytab|is cut short)", err.Error())
	}
	data := krbtest.Cache(krbtest.Ticket(t, "kafka/a", time.Hour))
	for size := range data {
		cache, _ := store.ParseCache(data[:size])
		assert.Empty(t, cache.Tickets)
	}
}

func TestDamagedFilesNeitherPanicNorShowKeys(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	damage := func(data []byte) []byte {
		data[random.IntN(len(data))] = byte(random.Uint32())
		return data
	}
	ticket := krbtest.Ticket(t, "kafka/a", time.Hour)
	for range 5000 {
		if _, err := store.ParseKeytab(damage(krbtest.Keytab("alice@A", "bob@A")), nil); err != nil {
			require.NotContains(t, err.Error(), "hunter2")
		}
		if cache, err := store.ParseCache(damage(krbtest.Cache(ticket, ticket))); err == nil {
			require.NotContains(t, cache.Owner.String(), "hunter2")
		}
	}
}

func TestCacheGivesItsOwnersLatestTicket(t *testing.T) {
	early, late := krbtest.Ticket(t, "kafka/a", time.Hour), krbtest.Ticket(t, "kafka/a", 2*time.Hour)
	bobs := krbtest.Ticket(t, "kafka/a", 3*time.Hour)
	bobs.Client.Name = []string{"bob"}
	otherServer := krbtest.Ticket(t, "kafka/b", 4*time.Hour)
	cache, err := store.ParseCache(krbtest.Cache(early, late, bobs, early, otherServer))
	require.NoError(t, err)
	latest, _ := cache.Latest(store.ParsePrincipal("kafka/a"))
	assert.Equal(t, late, latest)
}

func TestNamesOfFiles(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, "tktB")
	require.NoError(t, os.WriteFile(filepath.Join(dir, "primary"), []byte("tktB\n"), 0o600))
	for _, name := range []string{file, "FILE:" + file, "file:" + file, "DIR:" + dir, "DIR::" + file} {
		locate, err := store.LocateCache(name)
		require.NoError(t, err)
		path, err := locate()
		require.NoError(t, err)
		assert.Equal(t, file, path, name)
	}
	_, err := store.LocateCache("KEYRING:persistent:1000")
	assert.ErrorContains(t, err, "of the type KEYRING")

	path, err := store.KeytabPath("FILE:" + file)
	require.NoError(t, err)
	assert.Equal(t, file, path)
	keytab := krbtest.Keytab("alice@A")
	for _, content := range []string{string(keytab), base64.StdEncoding.EncodeToString(keytab)} {
		_, err = store.KeytabPath(content)
		assert.ErrorContains(t, err, "where its path belongs")
	}
}
