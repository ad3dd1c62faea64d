package klink_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink"
	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/oauthbearer"
	"github.com/klink/klink/authenticator/plain"
	"github.com/klink/klink/authenticator/scram"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/selector"
	"github.com/klink/klink/transport"
)

// backendCall stands for a server's call of its user database.
type backendCall func(context.Context) error

// ownMechanism takes any PLAIN message as Alice's, and calls a backend in Start or in Step.
type ownMechanism struct{ inStart, inStep backendCall }

func (ownMechanism) Name() string { return "PLAIN" }

func (m ownMechanism) Start(ctx context.Context, _ authenticator.Link) (authenticator.ServerExchange, error) {
	return authenticator.ServerExchangeFunc(func(
		ctx context.Context, _ []byte,
	) ([]byte, *authenticator.Identity, error) {
		return nil, &authenticator.Identity{Principal: "alice"}, m.inStep(ctx)
	}), m.inStart(ctx)
}

type mechanismPair struct {
	client authenticator.Mechanism
	server func(backendCall) authenticator.ServerMechanism
	// errorIsOutage is set where the callback has a result of its own for a refusal.
	errorIsOutage bool
}

func mechanismPairs(t *testing.T) map[string]mechanismPair {
	bearer, err := oauthbearer.New(oauthbearer.Config{
		Source: oauthbearer.Unsigned(map[string]any{"sub": "alice"}, 24*time.Hour),
	})
	require.NoError(t, err)
	users := scram.Users(scram.HashSHA256, map[string]string{"alice": "secret"})
	up := func(context.Context) error { return nil }
	return map[string]mechanismPair{
		"PLAIN": {plainClient, func(call backendCall) authenticator.ServerMechanism {
			return plain.Server(func(ctx context.Context, _, _ string) (bool, error) { return true, call(ctx) })
		}, true},
		"SCRAM": {scram.SHA256("alice", "secret"), func(call backendCall) authenticator.ServerMechanism {
			return scram.Server(scram.HashSHA256,
				func(ctx context.Context, user string) (scram.Credential, bool, error) {
					credential, known, _ := users(ctx, user)
					return credential, known, call(ctx)
				})
		}, true},
		"OAUTHBEARER": {bearer, func(call backendCall) authenticator.ServerMechanism {
			return oauthbearer.Server(func(
				ctx context.Context, _ string, _ map[string]string,
			) (authenticator.Identity, error) {
				return authenticator.Identity{Principal: "alice"}, call(ctx)
			})
		}, false},
		"own Start": {
			plainClient, func(call backendCall) authenticator.ServerMechanism { return ownMechanism{call, up} }, false,
		},
		"own Step": {
			plainClient, func(call backendCall) authenticator.ServerMechanism { return ownMechanism{up, call} }, false,
		},
	}
}

func failingWith(err error) backendCall { return func(context.Context) error { return err } }

var outages = map[string]backendCall{
	"a cause":         failingWith(linkerr.Errorf(linkerr.CredentialsUnavailable, "hunter2")),
	"a network error": failingWith(fmt.Errorf("hunter2: %w", &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED})),
	"a timeout":       failingWith(fmt.Errorf("hunter2: %w", context.DeadlineExceeded)),
	"a panic":         func(context.Context) error { panic("hunter2") },
}

// failingOnce answers its nth call with failure, and every other with success.
func failingOnce(nth int32, failure backendCall) backendCall {
	var calls atomic.Int32
	return func(ctx context.Context) error {
		if calls.Add(1) == nth {
			return failure(ctx)
		}
		return nil
	}
}

// firstEnds opens a link, sends on it, and returns why each of its ends was closed.
func (r *echoRig) firstEnds() (client, server *linkerr.Error) {
	r.connect("first")
	require.NoError(r.t, r.sel.Send("first", []byte("request")))
	r.pollUntil(func(got selector.Results) bool {
		require.Empty(r.t, got.Receives)
		for _, end := range got.Disconnected {
			if end.ID == "first" {
				client = end.Err
			} else {
				server = end.Err
			}
		}
		return client != nil && server != nil
	})
	return client, server
}

// assertRetried checks that the first link fails for an outage, and that the next one works.
func (r *echoRig) assertRetried() {
	client, server := r.firstEnds()
	assert.True(r.t, client.Retriable, client)
	assert.NotContains(r.t, client.Error(), "hunter2")
	if client.Cause == linkerr.BadCredentials {
		assert.Contains(r.t, client.Hint, "a guess")
	}
	assert.ErrorIs(r.t, server, linkerr.CredentialsUnavailable)
	r.succeeds()
}

func serving(mechanism authenticator.ServerMechanism) klink.ServerConfig {
	return klink.ServerConfig{SASL: []authenticator.ServerMechanism{mechanism}, AllowCleartext: true, FailureDelay: -1}
}

func TestClientsRetryWhenAMechanismsBackendIsDown(t *testing.T) {
	for mechanism, pair := range mechanismPairs(t) {
		client := klink.Config{SASL: pair.client, AllowCleartext: true}
		for outage, failure := range outages {
			t.Run(mechanism+"/"+outage, func(t *testing.T) {
				leaktest.Check(t)
				newEchoRig(t, client, serving(pair.server(failingOnce(1, failure)))).assertRetried()

				rawTokens := serving(pair.server(failingOnce(1, failure)))
				rawTokens.APIVersions = []transport.APIVersion{{Key: 17, Max: 0}}
				newEchoRig(t, client, rawTokens).assertRetried()

				renewing, inRenewal := client, serving(pair.server(failingOnce(2, failure)))
				renewing.RenewAfter, inRenewal.SessionLifetime = time.Nanosecond, time.Hour
				newEchoRig(t, renewing, inRenewal).assertRetried()
			})
		}
	}
}

func TestAnUntypedErrorIsARefusalUnlessTheCallbackCanRefuseOtherwise(t *testing.T) {
	noSuchUser := &fs.PathError{Op: "open", Path: "keys/alice", Err: syscall.ENOENT}
	for mechanism, pair := range mechanismPairs(t) {
		for _, err := range []error{errors.New("no"), noSuchUser, &authenticator.Refusal{Message: "no"},
			linkerr.New(linkerr.BadCredentials, nil)} {
			rig := newEchoRig(t, klink.Config{SASL: pair.client, AllowCleartext: true},
				serving(pair.server(failingWith(err))))
			client, _ := rig.firstEnds()
			explicit := errors.As(err, new(*authenticator.Refusal)) || errors.Is(err, linkerr.BadCredentials)
			assert.Equal(t, pair.errorIsOutage && !explicit, client.Retriable, "%s: %v: %v", mechanism, err, client)
		}
	}
}

func TestClientsRetryWhenABackendHangs(t *testing.T) {
	leaktest.Check(t)
	hang := func(ctx context.Context) error {
		<-ctx.Done() // The leak check fails unless this returns.
		return nil
	}
	server := serving(mechanismPairs(t)["PLAIN"].server(failingOnce(2, hang)))
	server.SessionLifetime, server.SetupTimeout = time.Hour, time.Second
	rig := newEchoRig(t, klink.Config{SASL: plainClient, AllowCleartext: true, RenewAfter: time.Nanosecond}, server)
	rig.assertRetried()
}

func TestClientsRetryWhenTheBackendOfMapPrincipalIsDown(t *testing.T) {
	for outage, failure := range outages {
		t.Run(outage, func(t *testing.T) {
			leaktest.Check(t)
			mappingFirst(t, func(ctx context.Context) (string, error) { return "admin", failure(ctx) }).assertRetried()
		})
	}
}

func TestARefusedClientCannotTellWhetherItsUserExists(t *testing.T) {
	users := scram.Users(scram.HashSHA256, map[string]string{"alice": "secret"})
	unknown := linkerr.Errorf(linkerr.BadCredentials, "no such user")
	rig := newEchoRig(t, klink.Config{},
		klink.ServerConfig{AllowCleartext: true, FailureDelay: -1, SASL: []authenticator.ServerMechanism{
			plain.Server(func(_ context.Context, user, _ string) (bool, error) {
				if user == "alice" {
					return false, nil
				}
				return false, unknown
			}),
			scram.Server(scram.HashSHA256, func(ctx context.Context, user string) (scram.Credential, bool, error) {
				switch user {
				case "alice":
					return users(ctx, user)
				case "broken":
					return scram.Credential{Keys: func() (_, _ []byte) { panic("no keys") }}, true, nil
				default:
					return scram.Credential{}, false, unknown
				}
			}),
		}})
	for name, newClient := range map[string]func(user, password string) authenticator.Mechanism{"PLAIN": plain.New,
		"SCRAM": scram.SHA256} {
		seen := map[string]bool{}
		for _, user := range []string{"alice", "broken", "mallory"} {
			client := &stepCounter{Mechanism: newClient(user, "wrong")}
			rig.connect(name+user, loggingInBy(t, client))
			told := rig.echo(name+user).failsWith(t, linkerr.BadCredentials)
			seen[fmt.Sprintln(client.steps.Load(), told)] = true
		}
		assert.Len(t, seen, 1, name)
	}
}

// stepCounter counts the messages of a client's logins.
type stepCounter struct {
	authenticator.Mechanism
	steps atomic.Int32
}

func (c *stepCounter) Start(ctx context.Context, link authenticator.Link) (authenticator.Exchange, error) {
	exchange, err := c.Mechanism.Start(ctx, link)
	return authenticator.ExchangeFunc(func(ctx context.Context, challenge []byte) ([]byte, bool, error) {
		c.steps.Add(1)
		return exchange.Step(ctx, challenge)
	}), err
}
