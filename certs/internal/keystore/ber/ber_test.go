package ber

import (
	"encoding/asn1"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var rewritten = map[string]string{
	"\x30\x00":                                   "\x30\x00",
	"\x30\x80\x02\x01\x03\x00\x00":               "\x30\x03\x02\x01\x03",
	"\x30\x83\x00\x00\x03\x02\x01\x03":           "\x30\x03\x02\x01\x03",
	"\x24\x80\x04\x01a\x24\x03\x04\x01b\x00\x00": "\x04\x02ab",
}

func TestEachFormOfBERIsRewritten(t *testing.T) {
	for in, want := range rewritten {
		der, rest, err := ToDER([]byte(in + "\n"))
		require.NoError(t, err)
		assert.Equal(t, []string{want, "\n"}, []string{string(der), string(rest)})
		for size := range len(in) {
			_, _, err := ToDER([]byte(in[:size]))
			assert.ErrorIs(t, err, ErrMalformed)
		}
	}
}

func TestMalformedOrTooDeepInputIsRefused(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("\x30\x80", depth) + strings.Repeat(endOfValues, depth) }
	_, _, err := ToDER([]byte(nested(maxDepth)))
	require.NoError(t, err)
	for _, in := range []string{
		nested(maxDepth + 1), "\x04\x80\x00\x00", "\x24\x03\x02\x01\x03", "\x1f\x00",
		"\x04\x88" + strings.Repeat("\xff", 8),
	} {
		_, _, err := ToDER([]byte(in))
		assert.ErrorIs(t, err, ErrMalformed, "%q", in)
	}
}

// FuzzToDER checks that encoding/asn1 reads the result, and that a second rewrite changes nothing.
func FuzzToDER(f *testing.F) {
	for in := range rewritten {
		f.Add([]byte(in))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		der, _, err := ToDER(data)
		if err != nil {
			return
		}
		rest, err := asn1.Unmarshal(der, new(asn1.RawValue))
		require.NoError(t, err)
		require.Empty(t, rest)
		again, _, err := ToDER(der)
		require.NoError(t, err)
		require.Equal(t, der, again)
	})
}
