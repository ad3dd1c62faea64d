package framing_test

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/internal/framing"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/linkerr"
)

func header(size int) []byte { return binary.BigEndian.AppendUint32(nil, uint32(size)) }

func TestFeedFindsTheFramesWhateverThePieces(t *testing.T) {
	leaktest.Check(t)
	want := []string{"", "a", "", strings.Repeat("0123456789", 300), "z"}
	var stream []byte
	for _, payload := range want {
		stream = append(append(stream, header(len(payload))...), payload...)
	}
	for _, size := range []int{1, 2, 3, 5, 511, 513, len(stream)} {
		a := framing.Assembler{AtOnce: 64}
		var got []string
		for piece := range slices.Chunk(stream, size) {
			for len(piece) > 0 {
				frame, taken, err := a.Feed(piece, 3000)
				require.NoError(t, err)
				require.Equal(t, frame == nil, a.Partial())
				if piece = piece[taken:]; frame != nil {
					got = append(got, string(frame.B))
					frame.Release()
				}
			}
		}
		assert.Equal(t, want, got)
	}
}

func TestRoomFollowsTheBytesReceivedAndNotTheLengthClaimed(t *testing.T) {
	leaktest.Check(t)
	var a framing.Assembler
	defer a.Reset()
	_, _, err := a.Feed(header(100<<20), 100<<20)
	require.NoError(t, err)
	for received := 0; received < 1<<20; {
		room := len(a.Space())
		require.Positive(t, room)
		require.LessOrEqual(t, received+room, max(4*received, 512))
		require.Nil(t, a.Commit(room))
		received += room
	}
}

func TestASmallFrameThatArrivesWholeIsHeldToTheLimit(t *testing.T) {
	leaktest.Check(t)
	a := framing.Assembler{AtOnce: 64}
	for range 2 {
		frame, _, err := a.Feed(append(header(3), "123"...), 3)
		require.NoError(t, err)
		frame.Release()
	}
	_, _, err := a.Feed(append(header(4), "1234"...), 3)
	assert.ErrorIs(t, err, linkerr.FrameTooLarge)
}

func TestOnlyTheFirstBadLengthSaysWhatThePeerSpeaks(t *testing.T) {
	leaktest.Check(t)
	for bad, want := range map[string][2]linkerr.Cause{
		"\x15\x03\x03\x00": {linkerr.PeerSpeaksTLS, linkerr.FrameTooLarge},
		"\x16\x03\x01\x02": {linkerr.PeerSpeaksTLS, linkerr.FrameTooLarge},
		"SSH-":             {linkerr.PeerNotKafka, linkerr.FrameTooLarge},
		"\xff\xff\xff\xff": {linkerr.PeerNotKafka, linkerr.Protocol},
		"\x00\x00\x00\x0b": {linkerr.FrameTooLarge, linkerr.FrameTooLarge},
	} {
		var first framing.FirstBytes
		var a framing.Assembler
		require.NoError(t, first.Check([]byte(bad[:1])))
		_, _, err := a.Feed([]byte(bad), 10)
		assert.ErrorIs(t, cmp.Or(first.Check([]byte(bad[1:])), err), want[0])
		assert.NoError(t, first.Check([]byte(bad)))
		assert.ErrorIs(t, err, want[1])
	}
}
