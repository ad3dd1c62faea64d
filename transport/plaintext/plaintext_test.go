package plaintext_test

import (
	"bytes"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/channel"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
	"github.com/klink/klink/transport/plaintext"
)

type closable struct {
	bytes.Buffer
	closed bool
}

func (c *closable) Close() error { c.closed = true; return nil }

func TestTheLayerIsTheSocketAndLeavesItOpen(t *testing.T) {
	leaktest.Check(t)
	link := transport.Link{
		Addr: "broker.test:9092", Local: netip.MustParseAddrPort("127.0.0.1:1"),
		Remote: netip.MustParseAddrPort("127.0.0.1:2"),
	}
	var wire closable
	c := channel.New(link.Addr, channel.Connecting, time.Now())
	c.Attach(channel.Stack(plaintext.New), &wire, link, time.Now())
	assert.Equal(t, linkerr.StageTCP, c.Stage())

	c.Prepare(time.Now())
	require.True(t, c.Ready())
	assert.Equal(t, transport.Peer{Addr: link.Addr, Local: link.Local, Remote: link.Remote}, c.Peer())
	assert.Equal(t, transport.Status{Socket: transport.Write}, c.Status(transport.Write))

	_, err := c.Write([]byte("as is"))
	require.NoError(t, err)
	assert.Equal(t, "as is", wire.String())
	require.NoError(t, c.Close(time.Now()))
	assert.False(t, wire.closed)
}
