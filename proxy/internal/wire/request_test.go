package wire

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink/linkerr"
)

func encodeRequest(body kmsg.Request, options ...kmsg.RequestFormatterOpt) []byte {
	return kmsg.NewRequestFormatter(options...).AppendRequest(nil, body, correlationID)[4:]
}

func TestOnlyAProduceWithAcksZeroHasNoReply(t *testing.T) {
	eachVersion(t, []int16{keyProduce}, func(t *testing.T, want Request, _ *rand.Rand) {
		for _, acks := range []int16{0, 1, -1} {
			for _, id := range []*string{nil, new(""), new(string(make([]byte, 200)))} {
				body := &kmsg.ProduceRequest{Version: want.Version, Acks: acks, TransactionID: id, TimeoutMillis: -1}
				frame := encodeRequest(body)
				if id != nil {
					frame = encodeRequest(body, kmsg.FormatterClientID(*id))
				}
				want.HasReply = acks != 0

				var got Request
				var err error
				assert.Zero(t, testing.AllocsPerRun(10, func() { got, err = ReadRequest(frame) }))
				require.NoError(t, err)
				assert.Equal(t, want, got)
			}
		}
	})
}

func TestAcksAreFoundAfterTagsInTheHeader(t *testing.T) {
	frame := []byte{
		0, 0, 0, 9, 1, 2, 3, 4, // Produce v9
		0, 1, 'c', // The client id
		1, 5, 2, 9, 9, // One tagged field
		2, 't', // TransactionalId
		0, 0, // Acks
	}
	got, err := ReadRequest(frame)
	require.NoError(t, err)
	assert.Equal(t, Request{Key: keyProduce, Version: 9, CorrelationID: correlationID}, got)

	for size := range frame {
		_, err := ReadRequest(frame[:size:size])
		assert.ErrorIs(t, err, linkerr.Protocol, "cut to %d bytes", size)
	}
}

func TestAnUnknownKeyOrVersionIsRead(t *testing.T) {
	for name, want := range map[string]Request{
		"Fetch v17":   request(keyFetch, 17),
		"Produce v99": request(keyProduce, 99),
		"API 999 v0":  request(999, 0),
		"API -1 v-1":  request(-1, -1),
	} {
		got, err := ReadRequest(appendInt32(appendInt16(appendInt16(nil, want.Key), want.Version), correlationID))
		require.NoError(t, err)
		assert.Equal(t, want, got)
		assert.Equal(t, name, got.String())
	}
}
