package selector_test

import (
	"context"
	"math"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator/plain"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/selector"
	"github.com/klink/klink/transport"
)

func TestTheSelectorSleepsWhateverALinkWaitsFor(t *testing.T) {
	leaktest.Check(t)
	handshaking := func(t env, r *rig) net.Conn {
		return r.rawPeer("a", selector.WithBuilder(tlsOnly.ends(t).clientBuilder()))
	}
	muted := func(t env, r *rig) *net.TCPConn {
		peer := r.rawPeer("a")
		require.NoError(t, r.Mute("a"))
		return peer
	}
	states := map[string]func(t env, r *rig){
		"a connect":                func(t env, r *rig) { require.NoError(t, r.Connect("a", r.blackHole())) },
		"ServerHello, with a send": func(t env, r *rig) { handshaking(t, r); r.send("a", "queued") },
		"half a handshake record": func(t env, r *rig) {
			write(t, handshaking(t, r), "\x16\x03\x03\x00\x40half")
		},
		"half a frame":                  func(t env, r *rig) { write(t, r.rawPeer("a"), header(100)+"half") },
		"room to write":                 func(_ env, r *rig) { r.rawPeer("a"); r.send("a", overflowing) },
		"an unmute, with input":         func(t env, r *rig) { write(t, muted(t, r), framed("unread")) },
		"an unmute, after a peer close": func(t env, r *rig) { muted(t, r).Close() },
		"an unmute, after a reset":      func(t env, r *rig) { reset(t, muted(t, r)) },
		"the rest of a data record": func(t env, r *rig) {
			e, v := tlsOnly.ends(t), &valve{rig: r, left: math.MaxInt}
			e.belowClient = []transport.Wrapper{v.layer()}
			client, _ := r.pair(e)
			v.left = 1
			r.send(client, "half of this")
		},
		"the delay of a refusal, after a peer close": func(t env, r *rig) {
			var refused atomic.Bool
			e := saslOnly.ends(t)
			e.failureDelay = time.Hour
			e.serverSASL = plain.Server(func(context.Context, string, string) (bool, error) {
				refused.Store(true)
				r.Wakeup()
				return false, nil
			})
			client, _ := r.open(e)
			r.until(refused.Load)
			require.NoError(t, r.CloseLink(client))
		},
	}
	onPollers(t, func(t env) {
		for name, enter := range states {
			t.run(name, func(t env) {
				r := t.rig(smallBuffers)
				enter(t, r)
				r.untilAsleep()
				r.requireAsleep()
				assert.Empty(t, r.ended)
			})
		}
	})
}
