//go:build !race

// Under the race detector sync.Pool drops buffers at random, so `make unit` runs this file on its own.

package selector_test

import (
	"crypto/tls"
	"fmt"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/plain"
	"github.com/klink/klink/certs"
	"github.com/klink/klink/channel"
	"github.com/klink/klink/selector"
	"github.com/klink/klink/transport"
	"github.com/klink/klink/transport/plaintext"
	"github.com/klink/klink/transport/sasl"
	"github.com/klink/klink/transport/ssl"
)

// selfEcho has both ends of a link in one selector, so that every allocation in the process is theirs.
type selfEcho struct {
	tb  testing.TB
	sel *selector.Selector
}

func newSelfEcho(tb testing.TB, withTLS, withSASL bool) *selfEcho {
	var client, server []transport.Wrapper
	if withTLS {
		ca, err := certs.NewAuthority("test")
		require.NoError(tb, err)
		identity, err := ca.Issue(certs.Leaf{Hosts: []string{"127.0.0.1"}})
		require.NoError(tb, err)
		client = append(client, ssl.Client(ssl.Config{TLS: &tls.Config{RootCAs: ca.Pool()}}))
		server = append(server, ssl.Server(ssl.Config{TLS: &tls.Config{Certificates: []tls.Certificate{identity}}}))
	}
	if withSASL { // A session with an end makes both layers track each frame.
		mechanisms := []authenticator.ServerMechanism{plain.Server(plain.Users(map[string]string{"alice": "secret"}))}
		client = append(client, sasl.Client(sasl.ClientConfig{
			Mechanism: plain.New("alice", "secret"), AllowCleartext: true,
		}))
		server = append(server, sasl.Server(sasl.ServerConfig{
			Mechanisms: mechanisms, AllowCleartext: true, SessionLifetime: time.Hour,
		}))
	}
	sel, err := selector.New(channel.Stack(plaintext.New, client...), selector.Options{MaxQueuedSends: 16})
	require.NoError(tb, err)
	tb.Cleanup(func() { sel.Close() })
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(tb, err)
	require.NoError(tb, sel.Listen("server", listener, selector.WithBuilder(channel.Stack(plaintext.New, server...))))
	require.NoError(tb, sel.Connect("client", listener.Addr().String()))
	return &selfEcho{tb, sel}
}

func (e *selfEcho) roundTrip(payload []byte, frames int) {
	for range frames {
		e.check(e.sel.Send("client", payload))
	}
	for frames > 0 {
		got, err := e.sel.Poll(e.tb.Context(), time.Minute)
		e.check(err)
		for _, d := range got.Disconnected {
			e.check(d.Err)
		}
		for _, r := range got.Receives {
			if r.ID == "client" {
				frames--
			} else {
				e.check(e.sel.Forward(r.ID, r))
			}
		}
	}
}

// check is cheaper than require.NoError.
func (e *selfEcho) check(err error) {
	if err != nil {
		e.tb.Fatal(err)
	}
}

func TestAllocationsPerFrameAreAtMostThoseOfCryptoTLS(t *testing.T) {
	const recordSize = 16 << 10
	for _, stack := range []struct{ tls, sasl bool }{{}, {tls: true}, {sasl: true}, {true, true}} {
		for _, batch := range []struct{ frames, size int }{{1, 128}, {16, 128}, {1, 1 << 20}} {
			t.Run(fmt.Sprintf("%+v/%+v", stack, batch), func(t *testing.T) {
				echo, payload := newSelfEcho(t, stack.tls, stack.sasl), make([]byte, batch.size)
				trip := func() { echo.roundTrip(payload, batch.frames) }
				for range 5 {
					trip()
				}
				recordsRead := 0
				if stack.tls {
					recordsRead = 2 * (batch.frames*batch.size/recordSize + 1)
				}
				// In Go 1.26, crypto/tls allocates once for each record that it reads, and when it looks for one
				// in vain, as it may within a large frame. Go 1.27 allocates less, so this is only an upper bound.
				inVain := recordsRead / 10
				assert.LessOrEqual(t, testing.AllocsPerRun(50, trip), float64(recordsRead+inVain))
			})
		}
	}
}

func BenchmarkRoundTrip(b *testing.B) {
	for _, frames := range []int{1, 16} {
		b.Run(fmt.Sprint(frames, " frames"), func(b *testing.B) {
			echo, payload := newSelfEcho(b, true, false), make([]byte, 128)
			for b.Loop() {
				echo.roundTrip(payload, frames)
			}
		})
	}
}
