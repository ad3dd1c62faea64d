package main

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

func Example() {
	main()
	// Output: hello over TLS, 192.0.2.7:50000
}

func TestTheHeaderOfAnIPv6Link(t *testing.T) {
	leaktest.Check(t)
	var socket bytes.Buffer
	link := transport.Link{Remote: netip.MustParseAddrPort("[::1]:9093")}
	c := channel.New("localhost:9093", channel.Connecting, time.Now())
	source := netip.MustParseAddrPort("[2001:db8::7]:1234")
	c.Attach(channel.Stack(plaintext.New, announce(source)), &socket, link, time.Now())
	c.Prepare(time.Now())
	require.True(t, c.Ready())
	assert.Equal(t, "PROXY TCP6 2001:db8::7 ::1 1234 9093\r\n", socket.String())
}

func TestFailures(t *testing.T) {
	leaktest.Check(t)
	_, err := greetThrough(t.Context())
	assert.ErrorIs(t, err, linkerr.PeerNotTLS, "the peer closes on a link without the header")

	_, err = greetThrough(t.Context(), announce(netip.MustParseAddrPort("[2001:db8::7]:1234")))
	assert.ErrorIs(t, err, linkerr.Config, "the families differ")
}
