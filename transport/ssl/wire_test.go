package ssl

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/transport"
	"github.com/klink/klink/transport/plaintext"
)

// endless is a layer with more input than any read takes.
type endless struct{ transport.Layer }

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestWireReadsLittleMoreThanIsWanted(t *testing.T) {
	leaktest.Check(t)
	for wanted, read := range map[int]int{0: 32 << 10, 4: 32 << 10, 64 << 10: bufferSize, 100 << 20: bufferSize} {
		w := wire{below: endless{}}
		w.fill(wanted)
		assert.Equal(t, read, w.in.Len(), "%d wanted", wanted)
		w.in.Reset()
	}
}

func TestWireBypassesThePlaintextLayerButNoLayerOverIt(t *testing.T) {
	leaktest.Check(t)
	socket := new(bytes.Buffer)
	base := plaintext.New(socket, transport.Link{})
	assert.Same(t, socket, newWire(base).below)
	own := &endless{base}
	assert.Same(t, own, newWire(own).below)
}

func TestFeederGivesWholeRecordsOneAtATime(t *testing.T) {
	leaktest.Check(t)
	const record = "\x17\x03\x03\x00\x03abc"
	for name, c := range map[string]struct {
		input string
		room  int
		want  []string
	}{
		"part of a header":    {record[:4], 64, nil},
		"part of a record":    {record[:7], 64, nil},
		"two and a part":      {record + record + record[:6], 64, []string{record, record}},
		"into a small buffer": {record + record[:6], 5, []string{record[:5], "abc"}},
		"an unknown type":     {"\x00\x03\x03\x01\x00", 64, []string{"\x00\x03\x03\x01\x00"}},
		"an unknown version":  {"\x17\x09\x03\x01\x00", 64, []string{"\x17\x09\x03\x01\x00"}},
		"the greatest length": {"\x17\x03\x03\x48\x00", 64, nil},
		"too great a length":  {"\x17\x03\x03\x48\x01", 64, []string{"\x17\x03\x03\x48\x01"}},
	} {
		t.Run(name, func(t *testing.T) {
			var f feeder
			var got []string
			p, input := make([]byte, c.room), []byte(c.input)
			for n := f.feed(p, input); n > 0; n = f.feed(p, input) {
				got, input = append(got, string(p[:n])), input[n:]
			}
			assert.Equal(t, c.want, got)
		})
	}
}
