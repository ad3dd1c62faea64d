package klink_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink"
	"github.com/klink/klink/certs"
	"github.com/klink/klink/channel"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/internal/testkit/tlstest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/selector"
	"github.com/klink/klink/transport"
)

// mappingFirst has a server whose first link is mapped by first, and every later one to "later".
func mappingFirst(t *testing.T, first func(context.Context) (string, error)) *echoRig {
	var calls atomic.Int32
	return newEchoRig(t, klink.Config{SASL: plainClient, AllowCleartext: true}, klink.ServerConfig{
		SASL: plainServer, AllowCleartext: true,
		MapPrincipal: func(ctx context.Context, _ transport.Peer) (string, error) {
			if calls.Add(1) == 1 {
				return first(ctx)
			}
			return "later", nil
		},
	})
}

func TestMapPrincipalSeesWhatEachProtocolHasProved(t *testing.T) {
	leaktest.Check(t)
	ca := tlstest.NewCA(t, "CA")
	clientTLS, serverTLS := ca.Configs(tls.VersionTLS13)
	clientTLS.Certificates = ca.Identity(certs.Leaf{CommonName: "laptop"})
	serverTLS.ClientAuth = tls.RequireAndVerifyClientCert
	describe := func(_ context.Context, peer transport.Peer) (string, error) {
		return fmt.Sprintf("%q from %s, certified=%t", peer.Principal, peer.Remote.Addr(),
			peer.TLS != nil && len(peer.TLS.VerifiedChains) > 0), nil
	}
	for want, ends := range map[string]struct {
		client klink.Config
		server klink.ServerConfig
	}{
		`"" from 127.0.0.1, certified=false`: {},
		`"CN=laptop" from 127.0.0.1, certified=true`: {
			klink.Config{TLS: clientTLS}, klink.ServerConfig{TLS: serverTLS},
		},
		`"alice" from 127.0.0.1, certified=false`: {
			klink.Config{SASL: plainClient, AllowCleartext: true}, klink.ServerConfig{
				SASL: plainServer, AllowCleartext: true,
			},
		},
		`"alice" from 127.0.0.1, certified=true`: {
			klink.Config{TLS: clientTLS, SASL: plainClient}, klink.ServerConfig{TLS: serverTLS, SASL: plainServer},
		},
	} {
		ends.server.MapPrincipal = describe
		assert.Equal(t, want, newEchoRig(t, ends.client, ends.server).succeeds().server.Principal)
	}
}

func TestAFailedMappingEndsItsLinkAlone(t *testing.T) {
	for name, test := range map[string]struct {
		fail  func() error
		cause linkerr.Cause
		says  string
	}{
		"an error": {
			func() error { return errors.New("no rule") }, linkerr.BadCredentials, `"alice" was refused: no rule`,
		},
		"own cause": {
			func() error { return linkerr.Errorf(linkerr.CredentialsUnavailable, "down") },
			linkerr.CredentialsUnavailable, "down",
		},
		"a panic": {
			func() error { panic("hunter2") }, linkerr.CredentialsUnavailable, "MapPrincipal panicked with a string",
		},
	} {
		t.Run(name, func(t *testing.T) {
			leaktest.Check(t)
			rig := mappingFirst(t, func(context.Context) (string, error) { return "admin", test.fail() })
			rig.connect("refused")
			require.NoError(t, rig.sel.Send("refused", []byte("request")))
			end := rig.endOf("server/1")
			assert.ErrorIs(t, end.Err, test.cause)
			assert.ErrorContains(t, end.Err, test.says)
			assert.NotContains(t, end.Err.Error(), "hunter2")
			assert.Empty(t, end.Info.Peer.Principal)
			assert.Equal(t, "later", rig.succeeds().server.Principal)
		})
	}
}

func TestASlowMappingDelaysOnlyItsLinkAndEndsWithIt(t *testing.T) {
	leaktest.Check(t)
	var asked atomic.Bool
	rig := mappingFirst(t, func(ctx context.Context) (string, error) {
		asked.Store(true)
		<-ctx.Done() // The leak check fails unless this returns.
		return "", ctx.Err()
	})
	rig.connect("held")
	require.NoError(t, rig.sel.Send("held", []byte("request")))
	rig.pollUntil(func(got selector.Results) bool {
		assert.NotContains(t, got.Ready, selector.Event{ID: "server/1"})
		assert.Empty(t, got.Receives)
		return asked.Load() && rig.queued("held") == 0
	})
	assert.Equal(t, "later", rig.succeeds().server.Principal)
	info, _ := rig.sel.Info("server/1")
	assert.Equal(t, channel.Preparing, info.State)
	assert.Empty(t, info.Peer.Principal)
}

func (r *echoRig) queued(id string) int {
	info, _ := r.sel.Info(id)
	return info.QueuedSends
}

func TestAPrincipalStaysMappedAfterARenewal(t *testing.T) {
	leaktest.Check(t)
	var calls atomic.Int32
	link := newEchoRig(t, klink.Config{SASL: plainClient, AllowCleartext: true, RenewAfter: time.Nanosecond},
		klink.ServerConfig{
			SASL: plainServer, AllowCleartext: true, SessionLifetime: time.Hour,
			MapPrincipal: func(_ context.Context, peer transport.Peer) (string, error) {
				calls.Add(1)
				return "tenant/" + peer.Principal, nil
			},
		}).succeeds()
	require.Positive(t, link.server.SASL.Renewals)
	assert.Equal(t, "tenant/alice", link.server.Principal)
	assert.EqualValues(t, 1, calls.Load())
}
