package observe_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink"
	"github.com/klink/klink/klinktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/observe"
)

func roundTrip[T observe.Stats | []observe.LinkStats](t *testing.T, value T) string {
	t.Helper()
	encoded, err := json.Marshal(value)
	require.NoError(t, err)
	var decoded T
	require.NoError(t, json.Unmarshal(encoded, &decoded))
	assert.Equal(t, value, decoded)
	return string(encoded)
}

func TestTheStatsOfASelectorAndOfADialerAreJSON(t *testing.T) {
	server, err := klinktest.Start(klinktest.Options{RequireClientCert: true})
	require.NoError(t, err)
	defer server.Close()

	dialer, err := klink.NewDialer(server.Config())
	require.NoError(t, err)
	conn, err := dialer.Dial("tcp", server.Addr())
	require.NoError(t, err)
	defer conn.Close()
	assert.Contains(t, roundTrip(t, dialer.Stats()), `"Ciphers":{"TLS 1.3/TLS_`)
	assert.Contains(t, roundTrip(t, dialer.LinkStats()), `"Cipher":"TLS 1.3/TLS_`)

	sel, err := klink.NewSelector(server.Config())
	require.NoError(t, err)
	defer sel.Close()
	require.NoError(t, sel.Connect("1", server.Addr()))
	roundTrip(t, sel.Stats())
	assert.Contains(t, roundTrip(t, sel.LinkStats()), `"Cipher":""`)
}

func TestStatsKeepEveryKeyInJSON(t *testing.T) {
	assert.Contains(t, roundTrip(t, observe.Stats{
		Failures: map[linkerr.Cause]uint64{linkerr.Timeout: 1},
		Clients:  map[observe.Software]int{{Name: "kgo", Version: "1.22"}: 1, {Name: "other"}: 2},
	}), `"Clients":{"kgo/1.22":1,"other":2}`)
}
