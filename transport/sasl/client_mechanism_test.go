package sasl_test

import (
	"context"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/scram"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
)

// starting is a mechanism made of its Start.
type starting func(context.Context, authenticator.Link) (authenticator.Exchange, error)

func (starting) Name() string { return "TEST" }

func (s starting) Start(ctx context.Context, link authenticator.Link) (authenticator.Exchange, error) {
	return s(ctx, link)
}

func stepping(step authenticator.ExchangeFunc) starting {
	return func(context.Context, authenticator.Link) (authenticator.Exchange, error) { return step, nil }
}

// twoSteps sends the last token of the exchange, as GSSAPI does.
func twoSteps(_ context.Context, challenge []byte) ([]byte, bool, error) {
	if challenge == nil {
		return []byte("first"), false, nil
	}
	return []byte("last"), true, nil
}

func TestMechanismIsToldOfItsLink(t *testing.T) {
	leaktest.Check(t)
	var got authenticator.Link
	clientAtToken(t, starting(func(_ context.Context, link authenticator.Link) (authenticator.Exchange, error) {
		got = link
		return authenticator.ExchangeFunc(twoSteps), nil
	}))
	assert.Equal(t, authenticator.Link{Addr: peerAddr, Host: "broker.test", Encrypted: true}, got)
}

func TestClientIsReadyOnlyOnceBothEndsAreDone(t *testing.T) {
	leaktest.Check(t)
	e := clientAtToken(t, stepping(twoSteps))
	assert.Equal(t, tokenRequest(tokenID+1, "last"), e.feed(tokenReply(tokenID, "", 0)),
		"an empty reply is a challenge, not a verdict")
	e.requireWaiting()
	e.feed(tokenReply(tokenID+1, "", 0))
	e.requireReady()
}

func TestClientExpectsNoReplyToALastRawToken(t *testing.T) {
	leaktest.Check(t)
	e := newClient(t, stepping(twoSteps))
	e.feed(rawVersions, handshakeOK)
	assert.Equal(t, frame("last"), e.feed(frame("challenge")))
	e.requireReady()
}

func TestClientAwaitsTheReplyToAnEmptyFirstToken(t *testing.T) {
	leaktest.Check(t)
	e := newClient(t, stepping(func(context.Context, []byte) ([]byte, bool, error) { return nil, true, nil }))
	e.feed(wrappedVersions)
	assert.Equal(t, tokenRequest(tokenID, ""), e.feed(handshakeOK))
	e.requireWaiting()
}

func TestAFailingMechanismEndsItsLink(t *testing.T) {
	leaktest.Check(t)
	failing := func(err error) starting {
		return func(context.Context, authenticator.Link) (authenticator.Exchange, error) { return nil, err }
	}
	for name, test := range map[string]struct {
		mechanism starting
		cause     linkerr.Cause
		says      string
	}{
		"an error": {
			failing(errors.New("the vault is sealed")), linkerr.CredentialsUnavailable, "the vault is sealed",
		},
		"its own cause": {failing(linkerr.Errorf(linkerr.Config, "no keytab")), linkerr.Config, "no keytab"},
		"a nil error":   {failing((*linkerr.Error)(nil)), linkerr.CredentialsUnavailable, "panicked"},
		"no exchange":   {failing(nil), linkerr.CredentialsUnavailable, "panicked"},
		"a panic in Start": {
			func(context.Context, authenticator.Link) (authenticator.Exchange, error) { panic(password) },
			linkerr.CredentialsUnavailable, "panicked",
		},
		"a panic in Step": {
			stepping(func(context.Context, []byte) ([]byte, bool, error) { panic(password) }),
			linkerr.CredentialsUnavailable, "panicked",
		},
	} {
		t.Run(name, func(t *testing.T) {
			failure := clientAtToken(t, test.mechanism).requireFailed(test.cause)
			assert.ErrorContains(t, failure, test.says)
			assert.Equal(t, linkerr.StageSASL, failure.Stage)
		})
	}
}

func TestABlockedMechanismIsReleasedWhenItsLinkEnds(t *testing.T) {
	leaktest.Check(t)
	blocked, released := make(chan struct{}), make(chan struct{})
	e := newClient(t, stepping(func(ctx context.Context, _ []byte) ([]byte, bool, error) {
		close(blocked)
		<-ctx.Done()
		close(released)
		return nil, false, ctx.Err()
	}))
	e.feed(wrappedVersions)
	e.wire.in = handshakeOK
	e.prepare()
	await(t, blocked)
	e.requireWaiting()
	assert.Equal(t, transport.Status{}, e.status(), "it would spin the poller")
	require.NoError(t, e.channel.Close(e.now))
	await(t, released)
}

func TestTheContextGivenToStartLastsTheWholeLogin(t *testing.T) {
	leaktest.Check(t)
	var kept context.Context
	e := clientAtToken(t, starting(func(ctx context.Context, _ authenticator.Link) (authenticator.Exchange, error) {
		kept = ctx
		return authenticator.ExchangeFunc(twoSteps), nil
	}))
	e.feed(tokenReply(tokenID, "challenge", 0))
	require.NoError(t, kept.Err())
	e.feed(tokenReply(tokenID+1, "", 0))
	e.requireReady()
	assert.Error(t, kept.Err())
}

// scramSignature is what a server that knows secret says last, by RFC 5802.
func scramSignature(t *testing.T, secret, transcript string) string {
	salted, err := pbkdf2.Key(sha256.New, secret, []byte("0123456789abcdef"), 4096, sha256.Size)
	require.NoError(t, err)
	mac := func(key []byte, text string) []byte {
		h := hmac.New(sha256.New, key)
		h.Write([]byte(text))
		return h.Sum(nil)
	}
	return "v=" + base64.StdEncoding.EncodeToString(mac(mac(salted, "Server Key"), transcript))
}

func TestClientIsReadyOnlyForAServerThatProvesItselfInSCRAM(t *testing.T) {
	leaktest.Check(t)
	const salt = ",s=MDEyMzQ1Njc4OWFiY2RlZg=="
	for name, test := range map[string]struct {
		// first has $ for the client's nonce. The server signs with secret, or else ends without a signature.
		first, secret string
		proved        bool
	}{
		"honest":                {"r=$more" + salt + ",i=4096", password, true},
		"a wrong signature":     {"r=$more" + salt + ",i=4096", "another", false},
		"no signature":          {"r=$more" + salt + ",i=4096", "", false},
		"success at once":       {"", "", false},
		"a wrong nonce":         {"r=x$more" + salt + ",i=4096", password, false},
		"1 iteration":           {"r=$more" + salt + ",i=1", password, false},
		"2000000000 iterations": {"r=$more" + salt + ",i=2000000000", password, false},
	} {
		t.Run(name, func(t *testing.T) {
			e := newClient(t, scram.SHA256("alice", password))
			_, nonce, found := strings.Cut(e.feed(wrappedVersions, handshakeOK), "n,,n=alice,r=")
			require.True(t, found)
			first, final := strings.Replace(test.first, "$", nonce, 1), ""
			if test.secret != "" {
				final = scramSignature(t, test.secret, "n=alice,r="+nonce+","+first+",c=biws,r="+nonce+"more")
			}
			proof := e.feed(tokenReply(tokenID, first, 0))
			assert.Equal(t, test.first == "r=$more"+salt+",i=4096", proof != "", "only a sound challenge earns a proof")
			e.feed(tokenReply(tokenID+1, final, 0))
			if test.proved {
				e.requireReady()
			} else {
				assert.False(t, e.requireFailed(linkerr.ServerUnverified).Retriable)
			}
		})
	}
}
