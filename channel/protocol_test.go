package channel_test

import (
	"cmp"
	"encoding/binary"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/channel"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
)

func frame(payload string) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(payload))), payload...)
}

func TestAMissingLoginNeedsAPromptCloseAtTheFirstRealRequest(t *testing.T) {
	leaktest.Check(t)
	type step struct{ write, read []byte }
	apiVersions := step{write: frame("\x00\x12\x00\x03 header")}
	metadata := step{write: frame("\x00\x03\x00\x01 header")}
	reply := step{read: frame("reply")}
	const sasl, closed = linkerr.PeerRequiresSASL, linkerr.Closed
	for name, test := range map[string]struct {
		steps       []step
		first       channel.State
		after       time.Duration
		cause, want linkerr.Cause
	}{
		"at once":           {steps: []step{metadata}, want: sasl},
		"inside a request":  {steps: []step{{write: frame(string(make([]byte, 100)))[:20]}}, want: sasl},
		"after ApiVersions": {steps: []step{apiVersions, metadata, reply}, want: sasl},
		"only ApiVersions":  {steps: []step{apiVersions}, want: closed},
		"answered":          {steps: []step{apiVersions, reply, metadata, reply}, want: closed},
		"inside a reply":    {steps: []step{apiVersions, metadata, {read: reply.read[:5]}}, want: closed},
		"not Kafka":         {steps: []step{{write: frame("some other protocol")}, metadata}, want: closed},
		"too short":         {steps: []step{{write: frame("\x00")}, metadata}, want: closed},
		"accepted":          {steps: []step{metadata}, first: channel.Preparing, want: closed},
		"much later":        {steps: []step{metadata}, after: time.Minute, want: closed},
		"another cause":     {steps: []step{metadata}, cause: linkerr.Idle, want: linkerr.Idle},
	} {
		for _, pieceSize := range []int{1, 5, 100} {
			layer, c := new(script), channel.New(addr, test.first, start)
			c.Attach(stackOf(layer), nil, transport.Link{}, start)
			c.Prepare(start)
			for _, step := range test.steps {
				for piece := range slices.Chunk(step.write, pieceSize) {
					_, err := c.Write(piece)
					require.NoError(t, err)
				}
				for layer.input = step.read; len(layer.input) > 0; {
					_, err := c.Read(make([]byte, pieceSize))
					require.NoError(t, err)
				}
			}
			c.Fail(linkerr.New(cmp.Or(test.cause, closed), nil), start.Add(test.after))
			assert.Equal(t, test.want, c.Err().Cause, "%s, in pieces of %d", name, pieceSize)
			assert.NotContains(t, c.Err().Error(), "%!", name)
		}
	}
}

func TestAnotherProtocolEndsTheLink(t *testing.T) {
	leaktest.Check(t)
	c := attached(&script{input: []byte("HTTP/1.1 400 Bad Request")})
	n, err := c.Read(make([]byte, 100))
	assert.Zero(t, n)
	assert.ErrorIs(t, err, linkerr.PeerNotKafka)
	assert.Equal(t, channel.Closed, c.State())
}
