package saslsession_test

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/klink/klink/internal/saslsession"
	"github.com/klink/klink/internal/testkit/leaktest"
)

// ownMark stands for the renewal's correlation id, which is drawn at random.
const ownMark = "OWN!"

// FuzzTraffic begins a renewal at any byte of a broker's replies, and checks that each reply goes to its requester.
func FuzzTraffic(f *testing.F) {
	theirs, ours := framed([]byte("1234 records")), framed([]byte(ownMark+" token"))
	replies := slices.Concat(theirs, framed(nil), ours, framed([]byte("OWN")), theirs, ours)
	for _, tail := range [][]byte{
		nil, theirs[:6], theirs[:10], ours[:7], ours[:9], []byte("\xff\xff\xff\xff" + ownMark),
	} {
		f.Add(slices.Concat(replies, tail), uint8(len(tail)), uint8(len(tail)))
	}
	f.Fuzz(func(t *testing.T, stream []byte, early, step uint8) {
		lent, traffic := leaktest.Buffers(), saslsession.NewTraffic()
		begin := min(int(early), len(stream))
		traffic.Passed(stream[:begin])
		id := binary.BigEndian.AppendUint32(nil, uint32(traffic.BeginRenewal()))
		stream, parts, unfinished := deal(stream, begin, id)

		var want, got shares
		var err error
		for _, part := range parts {
			want.application = append(want.application, stream[part.start:part.own]...)
			if part.own < part.end && (!unfinished || part.end < len(stream)) {
				want.renewal = append(want.renewal, stream[part.own+4:part.end])
			}
			for piece := range slices.Chunk(stream[part.start:part.end], int(step)+1) {
				if err == nil {
					err = traffic.Demultiplex(piece)
					got.take(traffic)
				}
			}
		}
		if err == nil {
			err = traffic.EndRenewal()
			got.take(traffic)
		}
		traffic.Release()
		require.Equal(t, lent, leaktest.Buffers())
		require.Equal(t, unfinished, err != nil, "%v", err)
		require.Equal(t, want, got)
	})
}

type shares struct {
	application []byte
	renewal     [][]byte
}

func (s *shares) take(traffic *saslsession.Traffic) {
	for p := make([]byte, 16); traffic.HasStaged(); {
		s.application = append(s.application, p[:traffic.TakeStaged(p)]...)
	}
	if reply, ok := traffic.TakeReply(time.Time{}); ok {
		s.renewal = append(s.renewal, reply)
	}
}

// stretch is the application's bytes up to own, and then at most one reply to the renewal: a broker sends the
// next only when it is asked.
type stretch struct{ start, own, end int }

// deal puts id in the place of each mark from begin on, and says whether the stream ends within a marked frame.
func deal(marked []byte, begin int, id []byte) (stream []byte, parts []stretch, unfinished bool) {
	stream, start := bytes.Clone(marked), begin
	for at := 0; at+8 <= len(stream); {
		size := int64(binary.BigEndian.Uint32(stream[at:]))
		end := int(min(int64(at)+4+size, int64(len(stream))))
		if head := stream[at+4 : at+8]; at >= begin && size >= 4 && (string(head) == ownMark || bytes.Equal(head, id)) {
			copy(head, id)
			parts, start, unfinished = append(parts, stretch{start, at, end}), end, int64(end-at-4) < size
		}
		at = end
	}
	return stream, append(parts, stretch{start, len(stream), len(stream)}), unfinished
}
