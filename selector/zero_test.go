package selector_test

import (
	"context"
	"crypto/tls"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/channel"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/selector"
	"github.com/klink/klink/transport"
	"github.com/klink/klink/transport/plaintext"
	"github.com/klink/klink/transport/sasl"
	"github.com/klink/klink/transport/ssl"
)

func TestTheZeroSelectorRefusesEveryLink(t *testing.T) {
	var zero selector.Selector
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	zero.Wakeup()
	_, err := zero.Poll(ctx, testTimeout)
	assert.ErrorContains(t, err, "not from New")
	assert.ErrorContains(t, zero.Connect("a", refusingAddr(t), over()), "not from New")
	assert.ErrorContains(t, zero.Listen("a", listenLoopback(t), over()), "not from New")
	assert.ErrorIs(t, zero.Send("a", nil), selector.ErrUnknownID)
	assert.Zero(t, zero.Stats())
	assert.Empty(t, zero.LinkStats())
	assert.NoError(t, zero.Close())
}

func TestZeroResultsAndNilArgumentsHarmNoLink(t *testing.T) {
	leaktest.Check(t)
	r := onOnePoller(t).rig(selector.Options{})
	r.rawPeer("a", nil)
	assert.ErrorIs(t, r.Reconnect(selector.Disconnect{}), linkerr.Config)
	assert.ErrorIs(t, r.Register("b", nil), linkerr.Config)
	assert.ErrorIs(t, r.Listen("b", nil), linkerr.Config)
	var none selector.Receive
	none.Retain()
	none.Release()
	require.NoError(t, r.Forward("a", none))
	assert.Equal(t, []string{""}, r.awaitSent("a", 1))
}

func TestAStackThatCannotWorkFailsItsLinkAndSaysWhy(test *testing.T) {
	leaktest.Check(test)
	t := onOnePoller(test)
	over := func(wrap transport.Wrapper) channel.Builder { return channel.Stack(plaintext.New, wrap) }
	identity := tlsOnly.ends(t).serverTLS.Certificates
	trustless := &tls.Config{Certificates: identity, ClientAuth: tls.VerifyClientCertIfGiven}
	choosing := &tls.Config{
		GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return trustless, nil },
	}
	for _, server := range []struct {
		says    string
		builder channel.Builder
	}{
		{"no layer", channel.Stack(nil)},
		{"no layer", channel.Stack(func(transport.Socket, transport.Link) transport.Layer { return nil })},
		{"wrapper number 1", over(nil)},
		{"wrapper number 1", over(func(transport.Layer, transport.Link) transport.Layer { return nil })},
		{"no certificate", over(ssl.Server(ssl.Config{}))},
		{"no CA", over(ssl.Server(ssl.Config{TLS: trustless}))},
		{"no CA", over(ssl.Server(ssl.Config{TLS: choosing}))},
		{"Mechanism is nil", over(sasl.Client(sasl.ClientConfig{}))},
		{"no mechanism", over(sasl.Server(sasl.ServerConfig{}))},
		{"nil entry", over(sasl.Server(sasl.ServerConfig{Mechanisms: []authenticator.ServerMechanism{nil}}))},
	} {
		r := t.rig(selector.Options{})
		id, addr := r.listen(server.builder)
		require.NoError(t, r.Connect("client", addr, selector.WithBuilder(tlsOnly.ends(t).clientBuilder())))
		r.until(func() bool { return r.history(id+"/1").end != nil })
		failure := r.history(id + "/1").end.Err
		assert.ErrorIs(t, failure, linkerr.Config, server.says)
		assert.ErrorContains(t, failure, server.says)
	}
}
