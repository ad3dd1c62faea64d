package plaintext_test

import (
	"bytes"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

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
	link := transport.Link{Addr: "broker.test:9092", Local: netip.MustParseAddrPort("127.0.0.1:1"), Remote: netip.MustParseAddrPort("127.0.0.1:2")}
	var wire closable
	layer := plaintext.New(&wire, link)

	ready, err := layer.Prepare(time.Now())
	require.NoError(t, err)
	assert.True(t, ready)
	assert.Equal(t, linkerr.StageTCP, layer.Stage())
	assert.Equal(t, transport.Peer{Addr: link.Addr, Local: link.Local, Remote: link.Remote}, layer.Peer())
	assert.Equal(t, transport.Status{Socket: transport.Write}, layer.Status(transport.Write))

	_, err = layer.Write([]byte("as is"))
	require.NoError(t, err)
	assert.Equal(t, "as is", wire.String())
	require.NoError(t, layer.Close())
	assert.False(t, wire.closed)
}
