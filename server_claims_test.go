//go:build unix

package klink_test

import (
	"context"
	"crypto/tls"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink"
	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/oauthbearer"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/internal/testkit/tlstest"
	"github.com/klink/klink/klinktest"
	"github.com/klink/klink/transport"
)

var adminClaims = map[string][]string{"groups": {"admins", "staff"}, "tenant": {"blue"}}

// claiming returns both halves of a login that has adminClaims at first, and renewed at each renewal.
func claiming(t *testing.T, renewed map[string][]string) (authenticator.Mechanism, []authenticator.ServerMechanism) {
	client, err := oauthbearer.New(oauthbearer.Config{Source: oauthbearer.Static("token")})
	require.NoError(t, err)
	var logins atomic.Int32
	validate := func(context.Context, string, map[string]string) (authenticator.Identity, error) {
		claims := renewed
		if logins.Add(1) == 1 {
			claims = adminClaims
		}
		return authenticator.Identity{Principal: "alice", Claims: authenticator.NewClaims(claims)}, nil
	}
	return client, []authenticator.ServerMechanism{oauthbearer.Server(validate)}
}

func claimingEnds(t *testing.T, renewed map[string][]string) (client klink.Config, server klink.ServerConfig) {
	client.TLS, server.TLS = tlstest.NewCA(t, "CA").Configs(tls.VersionTLS13)
	client.SASL, server.SASL = claiming(t, renewed)
	return client, server
}

func TestARenewalReplacesTheClaims(t *testing.T) {
	leaktest.Check(t)
	for _, renewed := range []map[string][]string{{"groups": {"staff"}}, {}} {
		client, server := claimingEnds(t, renewed)
		mapped := make(chan authenticator.Claims, 1)
		client.RenewAfter, server.SessionLifetime = time.Nanosecond, time.Hour
		server.MapPrincipal = func(_ context.Context, peer transport.Peer) (string, error) {
			mapped <- peer.Claims
			return peer.Claims.Get("tenant") + "/" + peer.Principal, nil
		}
		link := newEchoRig(t, client, server).succeeds()
		require.Positive(t, link.server.SASL.Renewals)
		assert.Equal(t, renewed, link.server.Claims.Map())
		assert.Equal(t, adminClaims, (<-mapped).Map())
		assert.Equal(t, "blue/alice", link.server.Principal)
		assert.Zero(t, link.client.Claims)
	}
}

func TestAClientThatMapPrincipalRefusesShowsNoClaims(t *testing.T) {
	leaktest.Check(t)
	client, server := claimingEnds(t, nil)
	server.MapPrincipal = func(context.Context, transport.Peer) (string, error) { return "", errors.New("no rule") }
	rig := newEchoRig(t, client, server)
	rig.connect("refused")
	end := rig.endOf("server/1")
	assert.ErrorContains(t, end.Err, "no rule")
	assert.Zero(t, end.Info.Peer.Claims)
}

func TestAKlinktestHandlerSeesTheClaims(t *testing.T) {
	leaktest.Check(t)
	client, mechanisms := claiming(t, nil)
	seen := make(chan authenticator.Claims, 1)
	server, err := klinktest.Start(klinktest.Options{
		OwnMechanisms: mechanisms,
		Handler: func(_ context.Context, request klinktest.Request) ([]byte, error) {
			seen <- request.Peer.Claims
			return request.Payload[4:], nil
		},
	})
	require.NoError(t, err)
	defer server.Close()
	config := server.Config()
	config.SASL = client
	require.NoError(t, dialerDriver(t, config)(server.Addr()))
	assert.Equal(t, adminClaims, (<-seen).Map())
}
