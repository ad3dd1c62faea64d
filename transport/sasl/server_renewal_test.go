package sasl_test

import (
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/plain"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
	"github.com/klink/klink/transport/sasl"
)

var (
	plainLogin   = askPlain + tokenRequest(2, plainToken)
	plainOffered = handshakeReply(1, 0, "PLAIN")
	plainGranted = plainOffered + tokenReply(2, "", lifetime.Milliseconds())
)

func loggedInServer(t *testing.T, most time.Duration) *app {
	users := plain.Server(plain.Users(map[string]string{"alice": password, "bob": password}))
	a := &app{
		end: newServer(t, sasl.ServerConfig{Mechanisms: []authenticator.ServerMechanism{users}, SessionLifetime: most}),
	}
	require.Equal(t, plainOffered+tokenReply(2, "", most.Milliseconds()), a.deliver(plainLogin))
	return a
}

func TestServerRenewsBeforeOrAfterExpiry(t *testing.T) {
	leaktest.Check(t)
	stream := plainLogin + work(3)
	for _, elapsed := range []time.Duration{0, lifetime * 10} {
		for cut := range len(stream) {
			a := loggedInServer(t, lifetime)
			a.wait(elapsed)
			assert.Equal(t, plainGranted, a.deliver(stream[:cut])+a.deliver(stream[cut:]))
			a.wait(lifetime - 1)
			a.deliver(work(4))
			require.NoError(t, a.err)
			assert.Equal(t, work(3)+work(4), a.received)
			assert.Equal(t, "alice", a.channel.Peer().Principal)
		}
	}
}

func TestARequestAfterExpiryGetsABareClose(t *testing.T) {
	leaktest.Check(t)
	a := loggedInServer(t, lifetime)
	a.deliver(work(1)[:10])
	a.wait(lifetime)
	require.NoError(t, a.err, "only a request brings the check")
	assert.Empty(t, a.deliver(work(1)[10:], work(2)))
	assert.ErrorIs(t, a.err, linkerr.SessionExpired)
	assert.Equal(t, work(1), a.received)
}

func TestServerReportsAClientThatLeavesDuringARenewal(t *testing.T) {
	leaktest.Check(t)
	a := loggedInServer(t, lifetime)
	require.Equal(t, plainOffered, a.deliver(askPlain))
	a.wire.readErr = io.EOF
	a.visit()
	assert.ErrorIs(t, a.err, linkerr.Closed)
	assert.ErrorContains(t, a.err, "in the middle of a renewal")
}

func TestServerHandlesARenewalInRequestOrderAndNeverWhileMuted(t *testing.T) {
	leaktest.Check(t)
	a := loggedInServer(t, lifetime)
	a.wire.in = work(7) + plainLogin
	a.visit()
	require.Equal(t, work(7), a.received)
	a.muted = true
	assert.Empty(t, a.wait(time.Second))
	assert.Equal(t, answer(7), a.send(answer(7)))
	a.muted = false
	assert.Equal(t, plainGranted, a.deliver())
}

func TestARenewalNeitherSplitsNorOvertakesAReply(t *testing.T) {
	leaktest.Check(t)
	for cut := range len(answer(7)) {
		a := loggedInServer(t, lifetime)
		a.send(answer(7)[:cut])
		a.wire.writeErr = transport.ErrWouldBlock
		a.send(answer(7)[cut:])
		a.deliver(plainLogin)
		a.wire.writeErr = nil
		assert.Equal(t, answer(7)[cut:]+plainGranted, a.deliver())
	}
}

func TestRepliesWaitForTheEndOfARenewal(t *testing.T) {
	leaktest.Check(t)
	a := loggedInServer(t, lifetime)
	a.deliver(askPlain)
	assert.Empty(t, a.send(answer(7)))
	assert.Equal(t, tokenReply(2, "", lifetime.Milliseconds())+answer(7), a.deliver(tokenRequest(2, plainToken)))
}

func TestServerRefusesARenewalWithinASecondOfTheLast(t *testing.T) {
	leaktest.Check(t)
	a := loggedInServer(t, lifetime)
	require.Equal(t, plainGranted, a.deliver(plainLogin), "the first is exempt")
	a.wait(time.Second - 1)
	assert.Equal(t, handshakeReply(1, 34), a.deliver(askPlain, work(3)))
	assert.Equal(t, work(3), a.received)
	a.wait(1)
	assert.Equal(t, plainGranted, a.deliver(plainLogin))
	assert.Equal(t, 2, a.channel.Peer().SASL.Renewals)

	expired := loggedInServer(t, time.Second/2)
	expired.deliver(plainLogin)
	expired.wait(time.Second / 2)
	assert.Empty(t, expired.deliver(askPlain))
	assert.ErrorIs(t, expired.err, linkerr.SessionExpired)
}

func TestApiVersionsAndAStrayTokenAfterTheLoginAreTheApplications(t *testing.T) {
	leaktest.Check(t)
	a, requests := loggedInServer(t, lifetime), request(18, 0, 3)+tokenRequest(4, plainToken)
	assert.Empty(t, a.deliver(requests))
	assert.Equal(t, requests, a.received)
}

func TestAHandshakeInASessionWithoutAnEndIsTheApplications(t *testing.T) {
	leaktest.Check(t)
	a := loggedInServer(t, 0)
	assert.Empty(t, a.deliver(askPlain))
	assert.Equal(t, askPlain, a.received)
}

func TestABadRenewalEndsTheLinkAfterTheDelay(t *testing.T) {
	leaktest.Check(t)
	for name, test := range map[string]struct {
		input, reply string
		cause        linkerr.Cause
	}{
		"another principal": {
			askPlain + tokenRequest(2, "\x00bob\x00"+password),
			errorReply(2, 58, `Cannot change principals in a renewal, from "alice" to "bob"`), linkerr.BadCredentials,
		},
		"a wrong password": {
			askPlain + tokenRequest(2, "\x00alice\x00wrong"), i32(2) + i16(58), linkerr.BadCredentials,
		},
		"a mechanism not on offer": {handshakeRequest(1, 1, "OTHER"), "", linkerr.Protocol},
		"raw tokens":               {askRawPlain, "", linkerr.Protocol},
		"a request in the middle":  {askPlain, "", linkerr.Protocol},
	} {
		a := loggedInServer(t, lifetime)
		a.deliver(test.input, work(3))
		require.NoError(t, a.err, name)
		written := a.wait(kafkasDelay)
		assert.Contains(t, written, test.reply, name)
		assert.Equal(t, test.reply == "", written == "", name)
		assert.ErrorIs(t, a.err, test.cause, name)
		assert.Empty(t, a.received, name)
		assert.Equal(t, "alice", a.channel.Peer().Principal, name)
	}
}

func TestARenewalKeepsItsMechanismThoughAnotherIsOnOffer(t *testing.T) {
	leaktest.Check(t)
	mechanisms := []authenticator.ServerMechanism{plainServer, granting(authenticator.Identity{Principal: "alice"})}
	a := &app{end: newServer(t, sasl.ServerConfig{Mechanisms: mechanisms, SessionLifetime: lifetime, FailureDelay: -1})}
	a.deliver(plainLogin)
	assert.Empty(t, a.deliver(handshakeRequest(1, 1, "TEST"), tokenRequest(2, "token"), work(3)))
	assert.ErrorIs(t, a.err, linkerr.Protocol)
	assert.Empty(t, a.received)
}

func TestACredentialThatHasExpiredRenewsNothing(t *testing.T) {
	leaktest.Check(t)
	mechanism := granting(authenticator.Identity{Principal: "alice", Expiry: epoch.Add(time.Minute)})
	a, login := &app{end: serverAtToken(t, 1, mechanism)}, handshakeRequest(1, 1, "TEST")+tokenRequest(2, "token")
	a.deliver(tokenRequest(2, "token"))
	a.wait(time.Minute)
	assert.Contains(t, a.deliver(login, work(3)), i32(2)+i16(58))
	assert.ErrorIs(t, a.err, linkerr.BadCredentials)
	assert.Empty(t, a.received)
}

func TestAClientThatCannotLearnItsLifetimeIsCutOffToo(t *testing.T) {
	leaktest.Check(t)
	for _, login := range []string{askRawPlain + frame(plainToken), askPlain + plainExchanges(2)[0].request} {
		a := &app{end: newServer(t, sasl.ServerConfig{SessionLifetime: lifetime})}
		a.deliver(login, work(3))
		a.wait(lifetime)
		assert.Empty(t, a.deliver(work(4)))
		assert.ErrorIs(t, a.err, linkerr.SessionExpired)
		assert.Equal(t, work(3), a.received)
	}
}

func TestASessionEndsWithItsCredentialOrItsLifetime(t *testing.T) {
	leaktest.Check(t)
	mechanism := granting(authenticator.Identity{Principal: "alice", Expiry: epoch.Add(time.Minute)})
	for most, want := range map[time.Duration]time.Duration{
		0: time.Minute, time.Hour: time.Minute, time.Second: time.Second,
	} {
		a := &app{end: newServer(t, sasl.ServerConfig{
			Mechanisms: []authenticator.ServerMechanism{mechanism}, SessionLifetime: most,
		})}
		a.deliver(handshakeRequest(1, 1, "TEST"))
		assert.Equal(t, tokenReply(2, "", want.Milliseconds()), a.deliver(tokenRequest(2, "token")))
		a.wait(want)
		a.deliver(work(3))
		assert.ErrorIs(t, a.err, linkerr.SessionExpired)
	}
}
