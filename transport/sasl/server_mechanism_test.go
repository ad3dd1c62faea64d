package sasl_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/scram"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport/sasl"
)

// serving is a server's mechanism made of its Start.
type serving func(context.Context) (authenticator.ServerExchange, error)

func (serving) Name() string { return "TEST" }

func (s serving) Start(ctx context.Context, _ authenticator.Link) (authenticator.ServerExchange, error) {
	return s(ctx)
}

func judging(step authenticator.ServerExchangeFunc) serving {
	return func(context.Context) (authenticator.ServerExchange, error) { return step, nil }
}

// granting challenges the token "first", and accepts any other.
func granting(identity authenticator.Identity) serving {
	return judging(func(_ context.Context, token []byte) ([]byte, *authenticator.Identity, error) {
		if string(token) == "first" {
			return []byte("challenge"), nil, nil
		}
		return nil, &identity, nil
	})
}

// serverAtToken returns a server that has taken a handshake in the given version, and refuses without delay.
func serverAtToken(t *testing.T, version int, mechanism serving) *end {
	e := newServer(t, sasl.ServerConfig{Mechanisms: []authenticator.ServerMechanism{mechanism}, FailureDelay: -1})
	require.Equal(t, handshakeReply(1, 0, "TEST"), e.feed(handshakeRequest(version, 1, "TEST")))
	return e
}

func TestOneListenerServesSeveralMechanisms(t *testing.T) {
	leaktest.Check(t)
	listener := sasl.Server(sasl.ServerConfig{Mechanisms: []authenticator.ServerMechanism{
		plainServer,
		scram.Server(scram.HashSHA256, scram.Users(scram.HashSHA256, map[string]string{"bob": "b"})),
		scram.Server(scram.HashSHA512, scram.Users(scram.HashSHA512, map[string]string{"a,b=c": "p,w=d"})),
	}})
	for principal, mechanism := range map[string]authenticator.Mechanism{
		"alice": alice, "bob": scram.SHA256("bob", "b"), "a,b=c": scram.SHA512("a,b=c", "p,w=d"),
	} {
		client, server := newEnd(t, sasl.Client(sasl.ClientConfig{Mechanism: mechanism})), newEnd(t, listener)
		for sent := client.feed(); sent != ""; {
			sent = client.feed(server.feed(sent))
		}
		client.requireReady()
		server.requireReady()
		assert.Equal(t, principal, server.channel.Peer().Principal)
		assert.Equal(t, mechanism.Name(), server.channel.Peer().SASL.Mechanism)
		assert.Empty(t, client.channel.Peer().Principal)
		assert.Equal(t, []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"}, client.channel.Peer().SASL.Offered)
	}
}

func TestServerSendsNothingAfterAClientsLastRawToken(t *testing.T) {
	leaktest.Check(t)
	e := serverAtToken(t, 0, granting(authenticator.Identity{Principal: "bob"}))
	assert.Equal(t, frame("challenge"), e.feed(frame("first")))
	e.requireWaiting()
	assert.Empty(t, e.feed(frame("last")))
	e.requireReady()
}

func TestServerTellsAClientNoMoreThanARefusalSays(t *testing.T) {
	leaktest.Check(t)
	const generic = "Authentication failed: invalid credentials with SASL mechanism TEST"
	const outage = "The credentials could not be checked: try again"
	failing := func(err error) serving {
		return judging(func(context.Context, []byte) ([]byte, *authenticator.Identity, error) {
			return []byte("not to be sent"), &authenticator.Identity{Principal: "root"}, err
		})
	}
	notStarting := func(err error) serving {
		return func(context.Context) (authenticator.ServerExchange, error) { return nil, err }
	}
	refusal, long := &authenticator.Refusal{Message: "scope too narrow"}, strings.Repeat("x", 40_000)
	for name, test := range map[string]struct {
		mechanism    serving
		cause        linkerr.Cause
		logged, told string
	}{
		"an error":          {failing(errors.New("no user bob")), linkerr.BadCredentials, "no user bob", generic},
		"an error in Start": {notStarting(errors.New("no store")), linkerr.BadCredentials, "no store", generic},
		"its own cause": {
			failing(linkerr.Errorf(linkerr.CredentialsUnavailable, "no store")), linkerr.CredentialsUnavailable,
			"no store", outage,
		},
		"a refusal": {
			failing(fmt.Errorf("user bob: %w", refusal)), linkerr.BadCredentials, "user bob", refusal.Message,
		},
		"refusal in Start": {notStarting(refusal), linkerr.BadCredentials, refusal.Message, refusal.Message},
		"a long refusal": {
			failing(&authenticator.Refusal{Message: long}), linkerr.BadCredentials, "xxx", long[:4096],
		},
		"a nil refusal": {failing((*authenticator.Refusal)(nil)), linkerr.BadCredentials, "nil", generic},
		"no principal":  {granting(authenticator.Identity{}), linkerr.BadCredentials, "empty principal", generic},
		"expired": {
			granting(authenticator.Identity{Principal: "bob", Expiry: epoch}), linkerr.BadCredentials, "expired",
			generic,
		},
		"under a millisecond left": {
			granting(authenticator.Identity{
				Principal: "bob", Expiry: epoch.Add(time.Millisecond - 1),
			}), linkerr.BadCredentials, "expired", generic,
		},
		"a panic in Start": {
			func(context.Context) (authenticator.ServerExchange, error) { panic(password) },
			linkerr.CredentialsUnavailable, "panicked", outage,
		},
		"a panic in Step": {
			judging(func(context.Context, []byte) ([]byte, *authenticator.Identity, error) {
				panic(password)
			}), linkerr.CredentialsUnavailable, "panicked", outage,
		},
	} {
		t.Run(name, func(t *testing.T) {
			e := serverAtToken(t, 1, test.mechanism)
			code := 58
			if test.told == outage {
				code = 13
			}
			assert.Equal(t, errorReply(2, code, test.told), e.feed(tokenRequest(2, "token")))
			assert.ErrorContains(t, e.requireFailed(test.cause), test.logged)
			assert.Empty(t, e.channel.Peer().Principal)
		})
	}
}

func TestASessionEndsWithItsCredential(t *testing.T) {
	leaktest.Check(t)
	e := serverAtToken(t, 1, granting(authenticator.Identity{Principal: "bob", Expiry: epoch.Add(time.Minute)}))
	assert.Equal(t, tokenReply(2, "challenge", 0), e.feed(tokenRequest(2, "first")))
	e.after(10 * time.Second)
	assert.Equal(t, tokenReply(3, "", 50_000), e.feed(tokenRequest(3, "last")))

	e.after(50*time.Second - 1)
	e.feed(frame("in time"))
	got, err := e.read()
	require.NoError(t, err)
	assert.Equal(t, frame("in time"), got)

	e.after(1)
	e.requireReady() // As in Kafka, only a request ends the link.
	e.feed(frame("late"))
	got, err = e.read()
	require.ErrorIs(t, err, linkerr.SessionExpired)
	assert.Empty(t, got)
}
