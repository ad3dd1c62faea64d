package framing_test

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klink/klink/internal/buffer"
	"github.com/klink/klink/internal/framing"
	"github.com/klink/klink/linkerr"
)

const fuzzLimit = 100 << 20

// FuzzFrames feeds the assembler and the cursor in pieces, and compares them with a parse of the whole stream.
func FuzzFrames(f *testing.F) {
	frames := slices.Concat(
		header(0), header(1), []byte("a"), header(9), []byte("123456789"), header(600), make([]byte, 600),
	)
	for _, tail := range []string{
		"", "\x00\x00", "\x06\x40\x00\x00x", "\x06\x40\x00\x01", "\xff\xff\xff\xff", "\x16\x03\x01\x02", "GET /",
	} {
		f.Add([]byte(tail), uint8(255), false)
		f.Add(slices.Concat(frames, []byte(tail)), uint8(255), false)
		f.Add(slices.Concat(frames, []byte(tail)), uint8(2), true)
	}
	f.Fuzz(func(t *testing.T, stream []byte, step uint8, direct bool) {
		var whole [][]byte
		rest := stream
		for len(rest) >= 4 && int64(binary.BigEndian.Uint32(rest)) <= int64(len(rest)-4) {
			end := 4 + binary.BigEndian.Uint32(rest)
			whole, rest = append(whole, rest[4:end]), rest[end:]
		}
		pieces := slices.Collect(slices.Chunk(stream, int(step)+1))

		got, err := assemble(t, pieces, direct)
		require.Equal(t, whole, got)
		if len(rest) >= 4 && binary.BigEndian.Uint32(rest) > fuzzLimit {
			require.ErrorAs(t, err, new(*linkerr.Error))
		} else {
			require.NoError(t, err)
		}
		checkCursor(t, pieces, whole, rest)
	})
}

// assemble fails if memory runs ahead of the bytes that have come, or is not given back.
func assemble(t *testing.T, pieces [][]byte, direct bool) (frames [][]byte, err error) {
	account := new(buffer.Account)
	a, received := framing.Assembler{AtOnce: 512, Accounts: &framing.Accounts{Small: account, Large: account}}, 0
	defer func() {
		a.Reset()
		require.Zero(t, account.Used())
	}()
	for _, piece := range pieces {
		for len(piece) > 0 {
			var frame *buffer.Buffer
			var taken int
			if direct && a.Size() > 0 {
				taken = copy(a.Space(), piece)
				frame = a.Commit(taken)
			} else if frame, taken, err = a.Feed(piece, fuzzLimit); err != nil {
				return frames, err
			}
			if received, piece = received+taken, piece[taken:]; taken == 0 || a.Held() > max(8*received, 512) {
				t.Fatalf("took %d bytes, and holds %d after %d in all", taken, a.Held(), received)
			}
			if frame != nil {
				frames = append(frames, bytes.Clone(frame.B))
				frame.Release()
			}
		}
	}
	return frames, nil
}

func checkCursor(t *testing.T, pieces, whole [][]byte, rest []byte) {
	var c framing.Cursor
	unfinished, ended := rest[min(len(rest), 4):], 0
	for _, piece := range pieces {
		ended += c.Advance(piece)
	}
	require.Equal(t, len(whole), ended)
	require.Equal(t, len(rest) == 0, c.Between())

	start, ok := framing.Peek(rest, 8)
	require.Equal(t, len(unfinished) >= 8, ok)
	require.True(t, bytes.HasPrefix(unfinished, start))
}
