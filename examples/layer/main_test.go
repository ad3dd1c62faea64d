//go:build unix

package main

import (
	"bytes"
	"net/netip"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/internal/leaktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
	"github.com/klink/klink/transport/plaintext"
)

func Example() {
	main()
	// Output: hello over TLS, 192.0.2.7:50000
}

var source = netip.MustParseAddrPort("192.0.2.9:1234")

// faulty is a layer whose writes go through a function.
type faulty struct {
	transport.Layer
	write func(lower transport.Layer, p []byte) (int, error)
}

func (f faulty) Write(p []byte) (int, error) { return f.write(f.Layer, p) }

func writingWith(write func(lower transport.Layer, p []byte) (int, error)) transport.Wrapper {
	return func(lower transport.Layer, _ transport.Link) transport.Layer { return faulty{lower, write} }
}

func TestTheHeaderSurvivesShortAndBlockedWrites(t *testing.T) {
	leaktest.Check(t)
	blocked := false
	trickle := writingWith(func(lower transport.Layer, p []byte) (int, error) {
		if blocked = !blocked; blocked {
			return 0, transport.ErrWouldBlock
		}
		return lower.Write(p[:1])
	})
	greeting, err := greetThrough(t.Context(), trickle, announce(source))
	require.NoError(t, err)
	assert.Equal(t, "hello over TLS, 192.0.2.9:1234", greeting)
}

func TestOnceTheHeaderIsSentTheLayerWaitsForNothing(t *testing.T) {
	leaktest.Check(t)
	var socket bytes.Buffer
	link := transport.Link{Remote: netip.MustParseAddrPort("[::1]:9093")}
	layer := announce(netip.MustParseAddrPort("[2001:db8::7]:1234"))(plaintext.New(&socket, link), link)
	assert.Equal(t, transport.Write, layer.Status(0).Socket)

	for range 2 {
		ready, err := layer.Prepare(time.Now())
		require.NoError(t, err)
		assert.True(t, ready)
	}
	assert.Equal(t, "PROXY TCP6 2001:db8::7 ::1 1234 9093\r\n", socket.String())
	assert.Zero(t, layer.Status(0))
}

func TestFailures(t *testing.T) {
	leaktest.Check(t)
	_, err := greetThrough(t.Context())
	assert.ErrorIs(t, err, linkerr.PeerNotTLS, "the peer closes on a link without the header")

	_, err = greetThrough(t.Context(), announce(netip.MustParseAddrPort("[2001:db8::7]:1234")))
	assert.ErrorIs(t, err, linkerr.Config, "the families differ")

	broken := writingWith(func(transport.Layer, []byte) (int, error) { return 0, syscall.EPIPE })
	_, err = greetThrough(t.Context(), broken, announce(source))
	assert.ErrorIs(t, err, syscall.EPIPE)
}
