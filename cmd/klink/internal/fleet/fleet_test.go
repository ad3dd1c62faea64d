package fleet

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/channel"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/klinktest"
	"github.com/klink/klink/linkerr"
)

func open(t *testing.T, count int, handler klinktest.Handler) *Fleet {
	t.Helper()
	server, err := klinktest.Start(klinktest.Options{Handler: handler})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, server.Close()) })
	links, err := New(server.Config())
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, links.Close()) })
	require.NoError(t, links.GrowTo(t.Context(), count))
	return links
}

func TestAFleetGrowsBeyondMaxOpening(t *testing.T) {
	leaktest.Check(t)
	const count = maxOpening + 5
	links := open(t, count, Echo)
	for _, info := range links.Infos() {
		assert.Equal(t, channel.Ready, info.State)
	}
	echoed, err := links.Exchange(t.Context(), 2, 16)
	require.NoError(t, err)
	assert.Equal(t, 2*count, echoed)
}

func TestOneChangedBitFailsTheExchange(t *testing.T) {
	leaktest.Check(t)
	links := open(t, 1, func(_ context.Context, request klinktest.Request) ([]byte, error) {
		request.Payload[15] ^= 1
		return request.Payload, nil
	})
	_, err := links.Exchange(t.Context(), 1, 16)
	assert.EqualError(t, err, "link 1 got back a frame that it did not send")
}

func TestALostLinkFailsTheExchange(t *testing.T) {
	leaktest.Check(t)
	_, err := open(t, 2, nil).Exchange(t.Context(), 1, 16)
	assert.ErrorIs(t, err, linkerr.Closed)
}
