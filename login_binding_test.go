package klink_test

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink"
	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/oauthbearer"
	"github.com/klink/klink/authenticator/plain"
	"github.com/klink/klink/authenticator/scram"
	"github.com/klink/klink/certs"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/internal/testkit/tlstest"
	"github.com/klink/klink/klinktest"
	"github.com/klink/klink/linkerr"
)

// seenLinks keeps the link of each Start.
type seenLinks struct {
	mu    sync.Mutex
	links []authenticator.Link
}

func (s *seenLinks) proof(link authenticator.Link) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.links = append(s.links, link)
	binding, err := link.ChannelBinding()
	mac := hmac.New(sha256.New, []byte("shared key"))
	mac.Write(binding)
	return mac.Sum(nil), err
}

func (s *seenLinks) take() []authenticator.Link {
	s.mu.Lock()
	defer s.mu.Unlock()
	links := s.links
	s.links = nil
	return links
}

func (*seenLinks) Name() string { return "X-BOUND" }

// bindingClient proves a key over the channel binding, unless it has a recorded proof to send.
type bindingClient struct {
	seenLinks
	recorded []byte
}

func (c *bindingClient) Start(_ context.Context, link authenticator.Link) (authenticator.Exchange, error) {
	proof, err := c.proof(link)
	if c.recorded != nil {
		proof = c.recorded
	}
	return authenticator.ExchangeFunc(func(context.Context, []byte) ([]byte, bool, error) {
		return proof, true, nil
	}), err
}

type bindingServer struct{ seenLinks }

func (s *bindingServer) Start(_ context.Context, link authenticator.Link) (authenticator.ServerExchange, error) {
	want, err := s.proof(link)
	check := func(_ context.Context, proof []byte) ([]byte, *authenticator.Identity, error) {
		if !hmac.Equal(proof, want) {
			return nil, nil, errors.New("wrong proof")
		}
		return nil, &authenticator.Identity{Principal: "alice"}, nil
	}
	return authenticator.ServerExchangeFunc(check), err
}

func startBinding(t *testing.T, mechanism authenticator.ServerMechanism) *klinktest.Server {
	return startEcho(t, klinktest.Options{
		OwnMechanisms:     []authenticator.ServerMechanism{mechanism},
		RequestClientCert: true, SessionLifetime: time.Hour, FailureDelay: -1,
	})
}

// renewingAs returns a client that renews before its first request. It has no certificate if name is empty.
func renewingAs(t *testing.T, server *klinktest.Server, name string, mechanism authenticator.Mechanism) klink.Config {
	config := klink.Config{TLS: &tls.Config{RootCAs: server.CA().Pool()}, SASL: mechanism, RenewAfter: time.Nanosecond}
	if name != "" {
		certificate, err := server.CA().Issue(certs.Leaf{CommonName: name})
		require.NoError(t, err)
		config.TLS.Certificates = []tls.Certificate{certificate}
	}
	return config
}

func TestBothHalvesSeeTLSAtEachLogin(t *testing.T) {
	eachTLSVersion(t, func(t *testing.T, version uint16) {
		eachDriver(t, func(t *testing.T, newDriver func(klink.Config) driver) {
			client, checker := new(bindingClient), new(bindingServer)
			server := startBinding(t, checker)
			config := renewingAs(t, server, "laptop", client)
			config.TLS.MaxVersion = version
			ask := newDriver(config)

			var earlier []byte
			for _, resumed := range []bool{false, true} {
				require.NoError(t, ask(server.Addr()))
				onClient, onServer := client.take(), checker.take()
				require.GreaterOrEqual(t, len(onServer), 2, "a login and a renewal")
				assert.NotZero(t, onClient[1].SessionExpiry)
				want, err := onServer[0].TLS.ExportKeyingMaterial("EXPORTER-Channel-Binding", []byte{}, 32)
				require.NoError(t, err)
				assert.NotEqual(t, want, earlier)
				earlier = want
				for _, link := range append(onClient, onServer...) {
					binding, _ := link.ChannelBinding()
					assert.Equal(t, want, binding)
					assert.Equal(t, version, link.TLS.Version)
					assert.Equal(t, resumed, link.TLS.DidResume)
					assert.Equal(t, server.CA().Certificate().Raw, link.TLS.VerifiedChains[0][1].Raw)
				}
				for _, link := range onServer {
					assert.Equal(t, "laptop", link.VerifiedCertificate().Subject.CommonName)
				}
				for _, link := range onClient {
					assert.NoError(t, link.VerifiedCertificate().VerifyHostname(link.Host))
				}
			}
		})
	})
}

// This test is for the race detector.
func TestKeyingMaterialIsExportedWhileTheLinkIsInUse(t *testing.T) {
	eachTLSVersion(t, func(t *testing.T, version uint16) {
		client, checker := new(bindingClient), new(bindingServer)
		server := startBinding(t, checker)
		config := renewingAs(t, server, "laptop", client)
		config.TLS.MaxVersion, config.RenewAfter = version, 0
		conn, err := newWatchedDialer(t, config).Dial("tcp", server.Addr())
		require.NoError(t, err)

		var exporting sync.WaitGroup
		for _, link := range append(client.take(), checker.take()...) {
			exporting.Go(func() {
				for range 500 {
					_, err := link.ChannelBinding()
					assert.NoError(t, err)
				}
			})
		}
		for range 20 {
			assert.NoError(t, roundTrip(t, conn))
		}
		conn.Close()
		exporting.Wait()
	})
}

func TestAReplayedProofIsRefused(t *testing.T) {
	leaktest.Check(t)
	eachDriver(t, func(t *testing.T, newDriver func(klink.Config) driver) {
		server, client := startBinding(t, new(bindingServer)), new(bindingClient)
		require.NoError(t, newDriver(renewingAs(t, server, "alice", client))(server.Addr()))
		recorded, err := client.proof(client.take()[0])
		require.NoError(t, err)

		replaying := renewingAs(t, server, "bob", &bindingClient{recorded: recorded})
		assert.ErrorIs(t, newDriver(replaying)(server.Addr()), linkerr.BadCredentials)
	})
}

func TestBuiltInServersBindALoginToACertificate(t *testing.T) {
	const password = "correct horse"
	owns := func(ctx context.Context, user string) bool {
		certificate := authenticator.LinkFrom(ctx).VerifiedCertificate()
		return certificate != nil && certificate.Subject.CommonName == user
	}
	lookup := scram.Users(scram.HashSHA256, map[string]string{"alice": password})
	for _, c := range []struct {
		server authenticator.ServerMechanism
		client func(*tls.Certificate) authenticator.Mechanism
	}{
		{
			plain.Server(func(ctx context.Context, user, given string) (bool, error) {
				return given == password && owns(ctx, user), nil
			}),
			func(*tls.Certificate) authenticator.Mechanism { return plain.New("alice", password) },
		},
		{
			scram.Server(scram.HashSHA256, func(ctx context.Context, user string) (scram.Credential, bool, error) {
				credential, known, err := lookup(ctx, user)
				return credential, known && owns(ctx, user), err
			}),
			func(*tls.Certificate) authenticator.Mechanism { return scram.SHA256("alice", password) },
		},
		{oauthbearer.Server(validateThumbprint), func(c *tls.Certificate) authenticator.Mechanism {
			return tokenFor(t, c)
		}},
	} {
		t.Run(c.server.Name(), func(t *testing.T) {
			leaktest.Check(t)
			eachDriver(t, func(t *testing.T, newDriver func(klink.Config) driver) {
				server := startBinding(t, c.server)
				owner := renewingAs(t, server, "alice", nil)
				owner.SASL = c.client(&owner.TLS.Certificates[0])
				ask := newDriver(owner)
				assert.NoError(t, ask(server.Addr()))
				assert.NoError(t, ask(server.Addr()), "resumed")
				for _, name := range []string{"bob", ""} {
					replaying := renewingAs(t, server, name, c.client(&owner.TLS.Certificates[0]))
					assert.ErrorIs(t, newDriver(replaying)(server.Addr()), linkerr.BadCredentials,
						"certificate %q", name)
				}
			})
		})
	}
}

// tokenFor returns a client whose token is the thumbprint of certificate.
func tokenFor(t *testing.T, certificate *tls.Certificate) authenticator.Mechanism {
	sum := sha256.Sum256(certificate.Certificate[0])
	source := oauthbearer.Static(base64.RawURLEncoding.EncodeToString(sum[:]))
	mechanism, err := oauthbearer.New(oauthbearer.Config{Source: source})
	require.NoError(t, err)
	return mechanism
}

func validateThumbprint(ctx context.Context, token string, _ map[string]string) (authenticator.Identity, error) {
	return authenticator.Identity{Principal: "alice"}, oauthbearer.CheckThumbprint(ctx, token)
}

func TestAThumbprintNeedsNoVerifiedChain(t *testing.T) {
	leaktest.Check(t)
	clientTLS, serverTLS := tlstest.NewCA(t, "CA").Configs(tls.VersionTLS13)
	clientTLS.Certificates = tlstest.NewCA(t, "unknown CA").Identity(certs.Leaf{CommonName: "alice"})
	serverTLS.ClientAuth, serverTLS.ClientCAs = tls.RequireAnyClientCert, nil
	link := newEchoRig(t,
		klink.Config{TLS: clientTLS, SASL: tokenFor(t, &clientTLS.Certificates[0])},
		klink.ServerConfig{
			TLS: serverTLS, SASL: []authenticator.ServerMechanism{oauthbearer.Server(validateThumbprint)},
		},
	).succeeds()

	assert.Empty(t, link.server.TLS.VerifiedChains)
	ctx := authenticator.WithLink(t.Context(), authenticator.Link{TLS: link.server.TLS})
	assert.ErrorContains(t, oauthbearer.CheckThumbprint(ctx, ""), "not bound")
}
