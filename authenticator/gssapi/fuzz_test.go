package gssapi

import (
	"bytes"
	"testing"
	"time"

	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/types"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator/gssapi/internal/krbtest"
	"github.com/klink/klink/authenticator/gssapi/internal/store"
	"github.com/klink/klink/linkerr"
)

// FuzzStoresAndOffer reads a file as a keytab and as a ticket cache. It then logs in with the cache's first ticket,
// to a server that lacks the key.
func FuzzStoresAndOffer(f *testing.F) {
	ticket := krbtest.Ticket(f, "kafka/a", time.Hour)
	forged, err := wrap([]byte(kafkaOffer), krbtest.Key, 0)
	require.NoError(f, err)
	forged[2] = 1 // It comes from the server.
	f.Add(krbtest.Keytab("app/host@A", "app/host@A"), forged)
	f.Add(append(krbtest.Keytab("alice@A", "bob@A"), 0xff, 0xff, 0xff, 0xfe, 0, 0), forged)
	f.Add(krbtest.Cache(ticket, ticket), forged)
	f.Add(krbtest.Cache(ticket), append([]byte{5, 4, 3, 0xff, 0, 0, 0, 28}, make([]byte, 56)...)) // It is encrypted.
	for id, size := range map[int32]int{
		etypeID.RC4_HMAC: 16, etypeID.AES128_CTS_HMAC_SHA256_128: 16, etypeID.DES3_CBC_SHA1_KD: 24,
	} {
		ticket.SessionKey = types.EncryptionKey{KeyType: id, KeyValue: []byte(krbtest.Secret[:size])}
		f.Add(krbtest.Cache(ticket), forged)
	}
	f.Fuzz(func(t *testing.T, file, challenge []byte) {
		keys, err := store.ParseKeytab(file, nil)
		require.NotEqual(t, len(keys) == 0, err == nil)
		for i, key := range keys {
			require.True(t, bytes.Contains(file, key.KeyValue))
			require.Equal(t, keys[0].Owner.String(), key.Owner.String())
			require.LessOrEqual(t, key.Version, keys[max(i-1, 0)].Version)
		}

		cache, _ := store.ParseCache(file)
		if len(cache.Tickets) == 0 {
			return
		}
		ticket := cache.Tickets[0]
		again, err := store.ParseCache(krbtest.Cache(ticket))
		require.NoError(t, err)
		require.Equal(t, []store.Ticket{ticket}, again.Tickets)

		exchange := newExchange(ticket)
		if _, _, err = exchange.Step(t.Context(), nil); err != nil {
			return
		}
		if len(challenge) == 0 {
			_, _, _ = exchange.Step(t.Context(), nil) // One empty challenge is allowed.
		}
		response, done, err := exchange.Step(t.Context(), challenge)
		require.ErrorIs(t, err, linkerr.ServerUnverified)
		require.True(t, response == nil && !done)
	})
}
