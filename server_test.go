package klink_test

import (
	"context"
	"crypto/tls"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink"
	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/plain"
	"github.com/klink/klink/authenticator/scram"
	"github.com/klink/klink/certs"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/internal/testkit/tlstest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/selector"
)

// pollUntil polls both ends until done says so.
func (r *echoRig) pollUntil(done func(selector.Results) bool) {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), 30*time.Second)
	defer cancel()
	for {
		got, err := r.sel.Poll(ctx, 10*time.Millisecond)
		require.NoError(r.t, err)
		if done(got) {
			return
		}
	}
}

func (r *echoRig) connect(id string, options ...selector.LinkOption) {
	require.NoError(r.t, r.sel.Connect(id, tlstest.Host+":"+r.port, options...))
}

// endOf returns how a link ends, and checks that it gets no frame until then.
func (r *echoRig) endOf(id string) (end selector.Disconnect) {
	r.t.Helper()
	r.pollUntil(func(got selector.Results) bool {
		assert.Empty(r.t, got.Receives)
		assert.NotContains(r.t, got.Ready, selector.Event{ID: id})
		for _, end = range got.Disconnected {
			if end.ID == id {
				return true
			}
		}
		return false
	})
	return end
}

func loggingInBy(t *testing.T, mechanism authenticator.Mechanism) selector.LinkOption {
	builder, err := klink.Config{SASL: mechanism, AllowCleartext: true}.Builder()
	require.NoError(t, err)
	return selector.WithBuilder(builder)
}

func TestEachLinkOfAListenerHasItsOwnMechanismAndPrincipal(t *testing.T) {
	leaktest.Check(t)
	rig := newEchoRig(t, klink.Config{}, klink.ServerConfig{AllowCleartext: true, SASL: []authenticator.ServerMechanism{
		plainServer[0],
		scram.Server(scram.HashSHA256, scram.Users(scram.HashSHA256, map[string]string{"bob": "other"})),
	}})
	for user, mechanism := range map[string]authenticator.Mechanism{"alice": plainClient,
		"bob": scram.SHA256("bob", "other")} {
		rig.connect(user, loggingInBy(t, mechanism))
		link := rig.echo(user)
		require.Nil(t, link.err)
		assert.Equal(t, user, link.server.Principal)
		assert.Equal(t, mechanism.Name(), link.server.SASL.Mechanism)
		assert.Equal(t, []string{"PLAIN", "SCRAM-SHA-256"}, link.client.SASL.Offered)
	}
	rig.connect("crossed", loggingInBy(t, plain.New("bob", "other")))
	rig.echo("crossed").failsWith(t, linkerr.BadCredentials)
}

func TestOnlyAVerifiedClientCertificateMakesAPrincipal(t *testing.T) {
	eachTLSVersion(t, func(t *testing.T, version uint16) {
		ca, leaf := tlstest.NewCA(t, "CA"), certs.Leaf{CommonName: "alice"}
		// The forger's CA has the same name, or the client would withhold its certificate.
		good, forged := ca.Identity(leaf), tlstest.NewCA(t, "CA").Identity(leaf)
		for name, test := range map[string]struct {
			auth      tls.ClientAuthType
			shown     []tls.Certificate
			principal string
			cause     linkerr.Cause
		}{
			"required, good":    {tls.RequireAndVerifyClientCert, good, "CN=alice", ""},
			"required, none":    {tls.RequireAndVerifyClientCert, nil, "", linkerr.ClientCertRequired},
			"required, forged":  {tls.RequireAndVerifyClientCert, forged, "", linkerr.ClientCertRefused},
			"requested, good":   {tls.VerifyClientCertIfGiven, good, "CN=alice", ""},
			"requested, none":   {tls.VerifyClientCertIfGiven, nil, "", ""},
			"requested, forged": {tls.VerifyClientCertIfGiven, forged, "", linkerr.ClientCertRefused},
			"unverified":        {tls.RequireAnyClientCert, forged, "", ""},
		} {
			t.Run(name, func(t *testing.T) {
				client, server := ca.Configs(version)
				client.Certificates, server.ClientAuth = test.shown, test.auth
				link := newEchoRig(t, klink.Config{TLS: client}, klink.ServerConfig{TLS: server}).dial(tlstest.Host)
				if test.cause != "" {
					link.failsWith(t, test.cause)
					return
				}
				require.Nil(t, link.err)
				assert.Equal(t, test.principal, link.server.Principal)
			})
		}
	})
}

func TestClientCertificatesAreNotLeftToTheSystemsCAs(t *testing.T) {
	leaktest.Check(t)
	for _, auth := range []tls.ClientAuthType{tls.VerifyClientCertIfGiven, tls.RequireAndVerifyClientCert} {
		for _, stores := range []*certs.Stores{nil, {}} {
			_, err := klink.ServerConfig{TLS: &tls.Config{Certificates: someTLS.Certificates, ClientAuth: auth},
				Stores: stores}.Builder()
			assertBadConfig(t, err, "has no CA")
		}
		// After a nil from this callback, crypto/tls goes on with the settings around it.
		noChoice := func(*tls.ClientHelloInfo) (*tls.Config, error) { return nil, nil }
		_, err := klink.ServerConfig{TLS: &tls.Config{Certificates: someTLS.Certificates, ClientAuth: auth,
			GetConfigForClient: noChoice}}.Builder()
		assertBadConfig(t, err, "has no CA")
	}
}

func TestARequestAfterTheSessionsEndClosesItsLink(t *testing.T) {
	leaktest.Check(t)
	const lifetime = 20 * time.Millisecond
	rig := newEchoRig(t, klink.Config{}, klink.ServerConfig{
		SASL: plainServer, AllowCleartext: true, SessionLifetime: lifetime,
	})
	// A client with a login of ours would renew it, so this one logs in by hand, in raw tokens.
	rig.connect("client")
	for _, frame := range []string{"\x00\x11\x00\x00\x00\x00\x00\x01\xff\xff\x00\x05PLAIN", "\x00alice\x00secret"} {
		require.NoError(t, rig.sel.Send("client", []byte(frame)))
		rig.pollUntil(func(got selector.Results) bool { return len(got.Receives) > 0 })
	}
	granted := time.Now()
	rig.pollUntil(func(selector.Results) bool { return time.Since(granted) > lifetime })
	require.NoError(t, rig.sel.Send("client", []byte("too late")))
	end := rig.endOf("server/1")
	assert.ErrorIs(t, end.Err, linkerr.SessionExpired)
	assert.Equal(t, "alice", end.Info.Peer.Principal)
}

func TestFailureDelayDoesNotBlockOtherLinks(t *testing.T) {
	leaktest.Check(t)
	var judged atomic.Bool
	verify := func(_ context.Context, _, password string) (bool, error) {
		judged.Store(true)
		return password == "secret", nil
	}
	rig := newEchoRig(t, klink.Config{SASL: plainClient, AllowCleartext: true},
		klink.ServerConfig{
			SASL: []authenticator.ServerMechanism{plain.Server(verify)}, AllowCleartext: true, FailureDelay: time.Hour,
		})
	rig.connect("guesser", loggingInBy(t, plain.New("alice", "wrong")))
	rig.pollUntil(func(selector.Results) bool { return judged.Load() })
	refused := time.Now()
	for time.Since(refused) < 200*time.Millisecond { // twice the default delay
		rig.succeeds()
	}
	_, waiting := rig.sel.Info("guesser")
	assert.True(t, waiting)
}
