package wire

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink/linkerr"
)

func FuzzReadRequest(f *testing.F) {
	for _, r := range requestsFor(keyProduce) {
		f.Add(encodeRequest(&kmsg.ProduceRequest{Version: r.Version, TransactionID: new("t")}))
	}
	f.Add(encodeRequest(&kmsg.ApiVersionsRequest{Version: 99}))
	f.Add(encodeRequest(&kmsg.SASLAuthenticateRequest{Version: 2}))
	f.Fuzz(func(t *testing.T, frame []byte) {
		r, err := ReadRequest(frame)
		if err != nil {
			require.ErrorIs(t, err, linkerr.Protocol)
			return
		}
		require.Equal(t, frame[:8], appendInt32(appendInt16(appendInt16(nil, r.Key), r.Version), r.CorrelationID))
		require.True(t, r.HasReply || r.Key == keyProduce)
		require.Equal(t, r.hasKnownVersion(), allowAll.Check(r) == nil)
		for _, reply := range [][]byte{allowAll.TooNew(r), RefuseSASL(r)} {
			require.True(t, reply == nil || bytes.HasPrefix(reply, frame[4:8]))
		}
	})
}

// FuzzRewrite covers each reply's parser. A rewritten frame must be well formed, and name only advertised endpoints.
func FuzzRewrite(f *testing.F) {
	for _, r := range walkedRequests() {
		f.Add(uint8(r.Key), uint8(r.Version), encode(randomReply(r, seededBy(r)))[4:])
	}
	f.Fuzz(func(t *testing.T, key, version uint8, afterID []byte) {
		r := request(int16(key), int16(version))
		frame := append(appendInt32(nil, correlationID), afterID...)
		var first, second []call
		once, err := allowAll.Rewrite(r, frame, recordInto(&first))
		require.True(t, bytes.Equal(afterID, frame[4:]), "the frame has changed")
		if once == nil {
			require.Empty(t, first)
			return
		}
		require.NoError(t, err)

		twice, err := allowAll.Rewrite(r, once, recordInto(&second))
		require.NoError(t, err)
		require.True(t, twice == nil || bytes.Equal(once, twice), "a second rewrite changed the frame")
		var want, got []Endpoint
		for _, call := range first {
			for _, e := range call.endpoints {
				if e = advertised(e.ID); e.Host != "" {
					want = append(want, e)
				}
			}
		}
		for _, call := range second {
			got = append(got, call.endpoints...)
		}
		require.Equal(t, want, got)
	})
}
