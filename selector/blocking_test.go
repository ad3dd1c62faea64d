package selector_test

import (
	"context"
	"crypto/tls"
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator/plain"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/selector"
)

// blocker stops the first caller of block until the test lets it go.
type blocker struct {
	rig     *rig
	entered atomic.Bool
	gate    chan struct{}
	release func()
}

func newBlocker(t env) *blocker {
	b := &blocker{gate: make(chan struct{})}
	b.release = sync.OnceFunc(func() { close(b.gate) })
	t.Cleanup(b.release)
	return b
}

func (b *blocker) block() {
	if !b.entered.Swap(true) {
		b.rig.Wakeup()
		<-b.gate
	}
}

var blockingPlaces = map[string]func(b *blocker, o *selector.Options, e *ends){
	"resolver": func(b *blocker, o *selector.Options, _ *ends) {
		o.Resolve = func(ctx context.Context, addr string) ([]netip.AddrPort, error) {
			b.block()
			return selector.SystemResolve(ctx, addr)
		}
	},
	"client TLS callback": func(b *blocker, _ *selector.Options, e *ends) {
		e.clientTLS.VerifyConnection = func(tls.ConnectionState) error { b.block(); return nil }
	},
	"server TLS callback": func(b *blocker, _ *selector.Options, e *ends) {
		e.serverTLS.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) { b.block(); return nil, nil }
	},
	"client authenticator": func(b *blocker, _ *selector.Options, e *ends) {
		e.clientSASL = plain.From(func(context.Context) (string, string, error) {
			b.block()
			return "alice", "secret", nil
		})
	},
	"server authenticator": func(b *blocker, _ *selector.Options, e *ends) {
		e.serverSASL = plain.Server(func(context.Context, string, string) (bool, error) { b.block(); return true, nil })
	},
}

// blocked is a link named "stuck" whose set-up is held in the user's code, at either end.
type blocked struct {
	*blocker
	addr    string
	builder selector.LinkOption
}

func whileBlocked(t *testing.T, test func(t env, r *rig, b blocked)) {
	onPollers(t, func(t env) {
		for name, place := range blockingPlaces {
			t.run(name, func(t env) {
				var options selector.Options
				b, e := blocked{blocker: newBlocker(t)}, saslOnTLS.ends(t)
				place(b.blocker, &options, &e)
				b.rig, b.builder = t.rig(options), selector.WithBuilder(e.clientBuilder())
				_, b.addr = b.rig.listen(e.serverBuilder())
				require.NoError(t, b.rig.Connect("stuck", b.addr, b.builder))
				b.rig.until(b.entered.Load)
				test(t, b.rig, b)
			})
		}
	})
}

func TestUserCodeThatBlocksDelaysNoOtherLink(t *testing.T) {
	leaktest.Check(t)
	whileBlocked(t, func(t env, r *rig, b blocked) {
		r.requireAsleep()
		require.NoError(t, r.Connect("same stack", b.addr, b.builder))
		r.send("same stack", "x")
		r.awaitSent("same stack", 1)
		assert.False(t, r.history("stuck").ready)

		b.release()
		r.awaitReady("stuck")
	})
}

func TestClosingDoesNotWaitForUserCode(t *testing.T) {
	leaktest.Check(t)
	whileBlocked(t, func(t env, r *rig, _ blocked) {
		require.NoError(t, r.CloseLink("stuck"))
		r.requireAsleep()
		require.NoError(t, r.Close())
	})
}
