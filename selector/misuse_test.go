package selector_test

import (
	"context"
	"crypto/tls"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/channel"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/selector"
	"github.com/klink/klink/transport"
	"github.com/klink/klink/transport/plaintext"
)

func TestSettingsOutOfRangeAreRefusedByName(t *testing.T) {
	leaktest.Check(t)
	for name, options := range map[string]selector.Options{
		"SetupTimeout":   {SetupTimeout: -1},
		"CloseTimeout":   {CloseTimeout: -1},
		"MaxFrameSize":   {MaxFrameSize: -1},
		"MaxQueuedSends": {MaxQueuedSends: -1},
		"SendBuffer":     {SendBuffer: -1},
		"ReceiveBuffer":  {ReceiveBuffer: -1},
	} {
		_, err := selector.New(channel.Stack(plaintext.New), options)
		assert.ErrorIs(t, err, linkerr.Config)
		assert.ErrorContains(t, err, name)
	}
	_, err := selector.New(nil, selector.Options{})
	assert.ErrorIs(t, err, linkerr.Config)
}

func TestARefusedConnectCallLeavesNoLink(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		r, addr := t.rig(selector.Options{}), refusingAddr(t.T)
		assert.ErrorIs(t, r.Connect("a", "no-port"), linkerr.Config)
		assert.ErrorIs(t, r.Connect("a", addr, selector.WithBuilder(nil)), linkerr.Config)
		assert.ErrorIs(t, r.Connect("a", addr, selector.WithBuffers(-1, 0)), linkerr.Config)
		assert.ErrorIs(t, r.Connect("a", addr, selector.WithBuffers(0, -1)), linkerr.Config)
		_, known := r.Info("a")
		assert.False(t, known)
	})
}

func TestAnIDInUseIsRefusedAndItsOwnerUnharmed(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		r, ln := t.rig(selector.Options{}), listenLoopback(t.T)
		conn := dial(t.T, ln.Addr().String())
		client, server := r.pair(t.stack.ends(t))
		listener, _, _ := strings.Cut(server, "/")
		for _, id := range []string{client, server, listener} {
			assert.ErrorIs(t, r.Connect(id, ln.Addr().String()), selector.ErrDuplicateID)
			assert.ErrorIs(t, r.Register(id, conn), selector.ErrDuplicateID)
			assert.ErrorIs(t, r.Listen(id, ln), selector.ErrDuplicateID)
		}
		r.requireWorking(client, server)
	})
}

func TestCallsOnAMissingLinkSayWhyItIsMissing(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		r := t.rig(selector.Options{})
		check := func(want error) {
			for _, call := range []func(string) error{r.Mute, r.Unmute, r.CloseLink, r.CloseAfterFlush} {
				assert.ErrorIs(t, call("a"), want)
			}
			assert.ErrorIs(t, r.Send("a", nil), want)
		}
		check(selector.ErrUnknownID)
		require.NoError(t, r.Close())
		check(selector.ErrClosed)
		assert.ErrorIs(t, r.Connect("a", refusingAddr(t.T)), selector.ErrClosed)
	})
}

func TestABuilderThatMakesNoLayerFailsItsLink(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		r := t.rig(selector.Options{})
		empty := selector.WithBuilder(func(transport.Socket, transport.Link) []transport.Layer { return nil })
		require.NoError(t, r.Connect("a", listenLoopback(t.T).Addr().String(), empty))
		r.requireFailure("a", linkerr.StageConfig, linkerr.Config)
	})
}

func TestANilPointerInAHooksErrorFailsOnlyItsLink(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		var none *linkerr.Error
		r := t.rig(selector.Options{})
		e := tlsOnly.ends(t)
		e.clientTLS.VerifyConnection = func(tls.ConnectionState) error { return none }
		client, _ := r.open(e)
		r.requireFailure(client, linkerr.StageTLS, linkerr.CertInvalid)

		resolve := func(context.Context, string) ([]netip.AddrPort, error) { return nil, none }
		r = t.rig(selector.Options{Resolve: resolve})
		require.NoError(t, r.Connect("a", "broker.test:9092"))
		r.requireFailure("a", linkerr.StageDNS, linkerr.DNS)
	})
}
