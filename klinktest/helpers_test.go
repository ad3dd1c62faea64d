package klinktest_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink"
	"github.com/klink/klink/klinktest"
	"github.com/klink/klink/selector"
)

const (
	linkID        = "link"
	correlationID = 42
)

func start(t *testing.T, options klinktest.Options) *klinktest.Server {
	t.Helper()
	server, err := klinktest.Start(options)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, server.Close()) })
	return server
}

func echo(_ context.Context, request klinktest.Request) ([]byte, error) { return request.Payload, nil }

// client is one link, with calls that block.
type client struct {
	t   *testing.T
	sel *selector.Selector
}

func connect(t *testing.T, config klink.Config) client {
	t.Helper()
	config.MaxQueuedSends, config.OneFramePerPoll = 16, true
	sel, err := klink.NewSelector(config)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, sel.Close()) })
	require.NoError(t, sel.Connect(linkID, config.Brokers[0]))
	return client{t, sel}
}

func (c client) poll() selector.Results {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), 30*time.Second)
	defer cancel()
	got, err := c.sel.Poll(ctx, time.Hour)
	require.NoError(c.t, err)
	return got
}

func (c client) send(frames ...string) {
	c.t.Helper()
	for _, frame := range frames {
		require.NoError(c.t, c.sel.Send(linkID, []byte(frame)))
	}
}

// flush is only for a link that gets no reply meanwhile.
func (c client) flush() {
	c.t.Helper()
	for info, _ := c.sel.Info(linkID); info.QueuedSends > 0; info, _ = c.sel.Info(linkID) {
		require.Empty(c.t, c.poll().Disconnected)
	}
}

// rest returns every frame up to the end of the link, and why it ended.
func (c client) rest() (frames []string, end error) {
	c.t.Helper()
	for {
		got := c.poll()
		for _, r := range got.Receives {
			frames = append(frames, string(r.Payload))
		}
		for _, d := range got.Disconnected {
			return frames, d.Err
		}
	}
}

func (c client) exchange(frame string) string {
	c.t.Helper()
	c.send(frame)
	for {
		got := c.poll()
		for _, r := range got.Receives {
			return string(r.Payload)
		}
		require.Empty(c.t, got.Disconnected)
	}
}

// failure sends a frame that must end the link without a reply.
func (c client) failure(frame string) error {
	c.t.Helper()
	c.send(frame)
	frames, end := c.rest()
	assert.Empty(c.t, frames)
	return end
}

// call fills in response, which is read in the version that it has been given.
func (c client) call(request string, response kmsg.Response) {
	c.t.Helper()
	reply := []byte(c.exchange(request))
	header := binary.BigEndian.AppendUint32(nil, correlationID)
	if response.IsFlexible() && response.Key() != int16(kmsg.ApiVersions) {
		header = append(header, 0)
	}
	body, found := bytes.CutPrefix(reply, header)
	require.True(c.t, found, "the header of %x", reply)
	require.NoError(c.t, response.ReadFrom(body))
	require.Equal(c.t, body, response.AppendTo(nil), "the reply is in another layout")
}

func encode(request kmsg.Request) string {
	formatter := kmsg.NewRequestFormatter(kmsg.FormatterClientID("test"))
	return string(formatter.AppendRequest(nil, request, correlationID)[4:])
}
