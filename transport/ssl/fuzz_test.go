package ssl

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/cryptobyte"

	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/transport"
)

// dripping is a layer that gives its input a step at a time.
type dripping struct {
	transport.Layer
	input []byte
	step  int
}

func (d *dripping) Read(p []byte) (int, error) {
	if len(d.input) == 0 {
		return 0, transport.ErrWouldBlock
	}
	n := copy(p[:min(len(p), d.step)], d.input)
	d.input = d.input[n:]
	return n, nil
}

// FuzzRecords checks that crypto/tls gets each record whole and alone, however the input arrives and is read,
// and that it gets at once the header of what is no record.
func FuzzRecords(f *testing.F) {
	const records = "\x16\x03\x01\x00\x01h" + "\x14\x03\x03\x00\x00" + "\x17\x03\x03\x00\x03abc"
	for _, tail := range []string{
		"", "\x15\x03", "\x17\x03\x03\x48\x00x", "\x17\x03\x03\x48\x01x", "\x18\x03\x03\x00\x09", "HTTP/1.1 400",
	} {
		f.Add([]byte(records+tail), uint8(0), uint8(255))
		f.Add([]byte(records+tail), uint8(255), uint8(2))
	}
	f.Fuzz(func(t *testing.T, stream []byte, step, room uint8) {
		lent := leaktest.Buffers()
		w := wire{below: &dripping{input: stream, step: int(step) + 1}}
		p := make([]byte, int(room)+1)
		var given []byte
		var stops []int
		for w.fill(0) {
			for w.hasRecord() {
				n, err := w.Read(p)
				if n == 0 || err != nil {
					t.Fatalf("a whole record was buffered, and Read returned %d, %v", n, err)
				}
				given = append(given, p[:n]...)
				stops = append(stops, len(given))
			}
		}
		require.True(t, bytes.Equal(stream, slices.Concat(given, w.in.Bytes())), "bytes were lost or changed")
		w.in.Reset()
		require.Equal(t, lent, leaktest.Buffers())

		ends, spoilt := recordEnds(stream)
		for _, end := range ends[1:] {
			_, found := slices.BinarySearch(stops, end)
			require.True(t, found, "no read stopped at the end of a record, at %d", end)
		}
		if last := ends[len(ends)-1]; spoilt {
			require.GreaterOrEqual(t, len(given), last+recordHeaderSize)
		} else {
			require.Len(t, given, last)
		}
	})
}

// recordEnds returns 0 and the end of each whole record, and whether a header follows that RFC 5246 forbids.
func recordEnds(stream []byte) (ends []int, spoilt bool) {
	for rest := cryptobyte.String(stream); ; {
		ends = append(ends, len(stream)-len(rest))
		var kind uint8
		var version, length uint16
		switch {
		case !rest.ReadUint8(&kind) || !rest.ReadUint16(&version) || !rest.ReadUint16(&length):
			return ends, false
		case kind < 20 || kind > 23 || version>>8 != 3 || length > 1<<14+2048:
			return ends, true
		case !rest.Skip(int(length)):
			return ends, false
		}
	}
}
