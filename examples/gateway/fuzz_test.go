package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// FuzzParsers takes its input for a client's request, for a transaction's id in one, for the broker's list of
// versions, and for a line of the users' file.
func FuzzParsers(f *testing.F) {
	whole := slices.Concat(taggedProduce, []byte{0, 1})
	for cut := range len(whole) {
		f.Add(whole, uint8(cut))
	}
	f.Add(slices.Concat(taggedProduce[:10], slices.Repeat([]byte{0xff}, 8), []byte{0x7f, 1}), uint8(19))
	f.Add((&kmsg.ApiVersionsResponse{ApiKeys: make([]kmsg.ApiVersionsResponseApiKey, 2)}).AppendTo(make([]byte, 4)), uint8(0))
	f.Add([]byte("\ufeff zoë = hunter=2#\r"), uint8(0))
	f.Fuzz(func(t *testing.T, input []byte, n uint8) {
		if getsReply(input) {
			require.True(t, getsReply(input[:min(int(n), len(input))]), "a request that is cut short passes for acks=0")
		}
		produce := &kmsg.ProduceRequest{Version: int16(n / 2 % 14), Acks: int16(n % 2), TransactionID: new(string(input[:min(len(input), 1000)]))}
		require.Equal(t, produce.Acks != 0, getsReply(kmsg.NewRequestFormatter().AppendRequest(nil, produce, 0)[4:]))

		if versions, err := readVersions(input); err == nil {
			require.LessOrEqual(t, 6*len(versions), len(input))
		}

		passwords := map[string]string{}
		if err := addUser(passwords, string(input)); err != nil {
			require.Empty(t, passwords)
			require.NotContains(t, err.Error(), "hunter")
		}
		for name, password := range passwords {
			require.True(t, name != "" && password != "" && strings.HasSuffix(strings.TrimSpace(string(input)), password))
			require.Error(t, addUser(passwords, string(input)), "a user is listed twice")
		}
	})
}
