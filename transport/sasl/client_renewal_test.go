package sasl_test

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/scram"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
	"github.com/klink/klink/transport/sasl"
)

// aliceAfter calls before at each renewal, and goes on as alice unless that fails.
func aliceAfter(before func(context.Context) error) starting {
	return func(ctx context.Context, link authenticator.Link) (authenticator.Exchange, error) {
		if !link.SessionExpiry.IsZero() {
			if err := before(ctx); err != nil {
				return nil, err
			}
		}
		return alice.Start(ctx, link)
	}
}

var sealedVault = aliceAfter(func(context.Context) error { return errors.New("the vault is sealed") })

func (a *app) requireEnded(cause linkerr.Cause, retriable bool) {
	a.t.Helper()
	require.ErrorIs(a.t, a.err, cause)
	assert.Equal(a.t, retriable, linkerr.From(a.err, "").Retriable)
}

func TestWhenASessionComesDue(t *testing.T) {
	leaktest.Check(t)
	const s = time.Second
	for _, test := range []struct{ granted, renewAfter, earliest, latest time.Duration }{
		{100 * s, 0, 75 * s, 85 * s},
		{12 * s, 0, 7 * s, 7 * s},
		{2 * s, 0, s, s},
		{300 * s, 0, 145 * s, 175 * s},
		{time.Hour, 0, 45 * time.Minute, 51 * time.Minute},
		{100 * s, 3 * s, 3 * s, 3 * s},
		{100 * s, time.Hour, 75 * s, 85 * s},
	} {
		a := loggedInClient(t, sasl.ClientConfig{Mechanism: alice, RenewAfter: test.renewAfter}, test.granted)
		a.wait(test.earliest - 1)
		assert.Equal(t, work(1), a.send(work(1)))
		a.now = epoch.Add(test.latest)
		a.requireHandshake(a.send(work(2)))
	}
}

func TestASessionCountsFromTheRequestThoughItsReplyIsReadLate(t *testing.T) {
	leaktest.Check(t)
	a := &app{end: clientAtToken(t, alice)}
	a.now = a.now.Add(lifetime / 2)
	a.deliver(tokenReply(tokenID, "", lifetime.Milliseconds()))
	a.wait(lifetime / 2)
	a.requireHandshake(a.send(work(1)))
}

func TestASessionWithoutAnEndIsNeverRenewed(t *testing.T) {
	leaktest.Check(t)
	endless := loggedInClient(t, sasl.ClientConfig{Mechanism: alice, RenewAfter: time.Second}, 0)
	renewed := dueClient(t, alice)
	renewed.grant(renewed.requireHandshake(renewed.send(work(1))), 0)
	for _, a := range []*app{endless, renewed} {
		a.wait(1000 * time.Hour)
		assert.Equal(t, work(2), a.send(work(2)))
	}
}

func TestALinkIdlePastItsExpiryRenewsFirst(t *testing.T) {
	leaktest.Check(t)
	a := dueClient(t, alice)
	assert.Empty(t, a.wait(time.Hour))
	assert.Equal(t, transport.Status{Socket: transport.Read}, a.channel.Status(transport.Read))
	id := a.requireHandshake(a.send(work(1)))
	a.wait(time.Millisecond)
	assert.Equal(t, work(1), a.grant(id, time.Minute))
	login := a.channel.Peer().SASL
	assert.Equal(t, []any{1, time.Millisecond, time.Minute}, []any{login.Renewals, login.LastRenewal, login.Lifetime})
}

func TestRenewalsAreASecondApart(t *testing.T) {
	leaktest.Check(t)
	a := dueClient(t, alice)
	assert.Equal(t, work(1), a.grant(a.requireHandshake(a.send(work(1))), time.Second))
	a.wait(time.Second / 2)
	assert.Equal(t, work(2), a.send(work(2)), "the session is due, cannot be renewed yet, and has time left")
	a.wait(time.Second / 4)
	assert.Empty(t, a.send(work(3)))
	assert.Equal(t, a.now.Add(time.Second/4), a.status().Deadline)
	assert.Empty(t, a.wait(time.Second/4-1))
	assert.Equal(t, work(3), a.grant(a.requireHandshake(a.wait(1)), lifetime))
}

func TestNothingIsWrittenInASessionThatExpiredBetweenVisits(t *testing.T) {
	leaktest.Check(t)
	missSession := func(a *app, handshake string) string {
		id := a.requireHandshake(handshake)
		a.deliver(handshakeReply(id, 0))
		a.now = a.now.Add(lifetime)
		return a.deliver(tokenReply(id, "", lifetime.Milliseconds()))
	}
	once := dueClient(t, alice)
	assert.Empty(t, missSession(once, once.send(work(1))))
	assert.Equal(t, work(1), once.grant(once.requireHandshake(once.wait(time.Second)), lifetime))

	always := dueClient(t, alice)
	always.unsent = work(1)
	for range 3 {
		assert.Empty(t, missSession(always, always.wait(time.Second)))
	}
	always.requireEnded(linkerr.SessionExpired, true)
}

func TestError34PostponesARenewal(t *testing.T) {
	leaktest.Check(t)
	a := dueClient(t, alice)
	assert.Equal(t, work(1), a.deliver(handshakeReply(a.requireHandshake(a.send(work(1))), 34)))
	a.wait(time.Second - 1)
	assert.Equal(t, work(2), a.send(work(2)))
	a.wait(1)
	a.requireRenewalAround(work(3))
	assert.Empty(t, a.received)
}

// requireRenewalAround is for a second attempt, which lets a request pass while the credentials are being fetched.
func (a *app) requireRenewalAround(request string) {
	a.t.Helper()
	handshake, passed := strings.CutPrefix(a.send(request), request)
	after := a.grant(a.requireHandshake(handshake), lifetime)
	require.Equal(a.t, !passed, after == request)
}

func TestError34AtTheEndOfASessionHoldsRequestsAndThenGivesUp(t *testing.T) {
	leaktest.Check(t)
	a := dueClient(t, alice)
	a.now = epoch.Add(lifetime - time.Second/2)
	id := a.requireHandshake(a.send(work(1)))
	for range 2 {
		assert.Empty(t, a.deliver(handshakeReply(id, 34)))
		id = a.requireHandshake(a.wait(time.Second))
	}
	assert.Empty(t, a.deliver(handshakeReply(id, 34)))
	a.requireEnded(linkerr.SessionExpired, true)
}

func TestMissingCredentialsDoNotEndASessionThatHasTimeLeft(t *testing.T) {
	leaktest.Check(t)
	a := dueClient(t, sealedVault)
	for id := range 9 {
		assert.Equal(t, work(id), a.send(work(id)))
		a.wait(time.Second)
	}
	assert.Empty(t, a.send(work(9)))
	assert.ErrorIs(t, a.err, linkerr.CredentialsUnavailable)
	assert.ErrorContains(t, a.err, "sealed")
}

func TestCredentialsThatAreSlowToFail(t *testing.T) {
	leaktest.Check(t)
	failingAfter := func(took time.Duration) *app {
		release := make(chan struct{})
		a := dueClient(t, aliceAfter(func(context.Context) error {
			<-release
			return errors.New("timed out")
		}))
		a.unsent = work(1) + work(2)
		a.visitUntilAsleep()
		a.now = a.now.Add(took)
		close(release)
		return a
	}
	assert.Equal(t, work(1)+work(2), failingAfter(5*time.Second).deliver(), "the pause counts from the failure")
	late := failingAfter(lifetime)
	assert.Empty(t, late.deliver(), "no request goes into a session that has ended meanwhile")
	assert.Empty(t, late.wait(time.Second)+late.wait(time.Second))
	assert.ErrorIs(t, late.err, linkerr.CredentialsUnavailable)
}

// hangingClient returns a client whose first calls for credentials block until they are cancelled.
func hangingClient(t *testing.T, calls int) (a *app, hanging <-chan context.Context) {
	contexts, left := make(chan context.Context, calls), atomic.Int32{}
	left.Store(int32(calls))
	return dueClient(t, aliceAfter(func(ctx context.Context) error {
		if left.Add(-1) >= 0 {
			contexts <- ctx
			<-ctx.Done()
		}
		return ctx.Err()
	})), contexts
}

// sleep moves the clock to the layer's deadline, and visits it without waiting for a mechanism.
func (a *app) sleep() time.Duration {
	slept := a.status().Deadline.Sub(a.now)
	a.now = a.now.Add(slept)
	a.visitUntilAsleep()
	return slept
}

func TestACallForCredentialsThatHangsIsCancelledAndMadeAgain(t *testing.T) {
	leaktest.Check(t)
	a, hanging := hangingClient(t, 1)
	a.unsent = work(1)
	a.visitUntilAsleep()
	call := <-hanging
	assert.Equal(t, time.Second, a.sleep())
	assert.Empty(t, a.unsent, "the session has time left, so the request waits no longer")
	assert.Equal(t, 9*time.Second, a.sleep())
	<-call.Done()
	a.wire.out, a.unsent = "", work(2)
	assert.Equal(t, work(2), a.grant(a.requireHandshake(a.wait(time.Second)), lifetime))
}

func TestCredentialsThatAlwaysHangEndALinkWhoseSessionIsOver(t *testing.T) {
	leaktest.Check(t)
	a, _ := hangingClient(t, 3)
	a.now, a.unsent = epoch.Add(lifetime), work(1)
	for a.visitUntilAsleep(); a.err == nil; {
		require.Positive(t, a.sleep())
	}
	a.requireEnded(linkerr.CredentialsUnavailable, true)
	assert.Equal(t, epoch.Add(lifetime+32*time.Second), a.now, "three calls, a second apart")
	assert.Empty(t, a.wire.out)
}

func TestAStepThatHangsEndsTheLink(t *testing.T) {
	leaktest.Check(t)
	a := dueClient(t, starting(func(ctx context.Context, link authenticator.Link) (authenticator.Exchange, error) {
		if link.SessionExpiry.IsZero() {
			return alice.Start(ctx, link)
		}
		return authenticator.ExchangeFunc(func(ctx context.Context, _ []byte) ([]byte, bool, error) {
			<-ctx.Done()
			return nil, false, ctx.Err()
		}), nil
	}))
	a.wire.in = handshakeReply(a.requireHandshake(a.send(work(1))), 0)
	a.visitUntilAsleep()
	assert.Equal(t, 10*time.Second, a.sleep())
	a.requireEnded(linkerr.CredentialsUnavailable, true)
}

func TestMissingCredentialsDoNotEndALinkThatAwaitsAReply(t *testing.T) {
	leaktest.Check(t)
	a := loggedInClient(t, sasl.ClientConfig{Mechanism: sealedVault}, lifetime)
	a.send(fetch(1, time.Hour) + work(2))
	for range 10 {
		assert.Empty(t, a.wait(lifetime))
	}
	a.deliver(answer(1))
	a.wait(time.Second)
	a.requireEnded(linkerr.CredentialsUnavailable, true)
	assert.Equal(t, answer(1), a.received)
}

func TestARefusedRenewalIsRetriableAndLosesNoEarlierReply(t *testing.T) {
	leaktest.Check(t)
	a := dueClient(t, alice)
	a.muted = true
	id := a.requireHandshake(a.send(work(2)))
	a.deliver(answer(1), handshakeReply(id, 0))
	a.wire.readErr = io.EOF
	assert.Empty(t, a.deliver(errorReply(id, 58, "Cannot change principals")))
	a.requireEnded(linkerr.BadCredentials, true)
	assert.Equal(t, answer(1), a.received)
	assert.Equal(t, lifetime, a.channel.Peer().SASL.Lifetime)
}

func TestARenewalHasTheServerProveItselfAgain(t *testing.T) {
	leaktest.Check(t)
	logIn := func(a *app, opening string, firstID, finalID int, secret string) string {
		_, nonce, _ := strings.Cut(opening, "n,,n=alice,r=")
		first := "r=" + nonce + "more,s=MDEyMzQ1Njc4OWFiY2RlZg==,i=4096"
		final := scramSignature(t, secret, "n=alice,r="+nonce+","+first+",c=biws,r="+nonce+"more")
		a.deliver(tokenReply(firstID, first, 0))
		return a.deliver(tokenReply(finalID, final, lifetime.Milliseconds()))
	}
	a := &app{end: newClient(t, scram.SHA256("alice", password))}
	logIn(a, a.deliver(wrappedVersions, handshakeOK), tokenID, tokenID+1, password)
	renew := func(secret string) string {
		a.wait(lifetime)
		id := a.requireHandshake(a.send(work(1)))
		return logIn(a, a.deliver(handshakeReply(id, 0)), id, id, secret)
	}
	assert.Equal(t, work(1), renew(password))
	assert.Empty(t, renew("another"))
	a.requireEnded(linkerr.ServerUnverified, false)
}

func TestACloseMeansSessionExpiredOnlyIfAReplyWasDue(t *testing.T) {
	leaktest.Check(t)
	closedAfter := func(elapsed time.Duration, requests string) *app {
		a := loggedInClient(t, sasl.ClientConfig{Mechanism: alice}, lifetime)
		a.send(requests)
		a.wire.readErr = io.EOF
		a.wait(elapsed)
		return a
	}
	assert.Equal(t, io.EOF, closedAfter(lifetime/2, fetch(1, 0)).err)
	assert.Equal(t, io.EOF, closedAfter(2*lifetime, "").err)
	assert.Equal(t, io.EOF, closedAfter(2*lifetime, produce(1, 0)).err)
	closedAfter(lifetime, fetch(1, 0)).requireEnded(linkerr.SessionExpired, true)
}

func TestEveryWaitOfARenewalSleepsAndNoticesAClose(t *testing.T) {
	leaktest.Check(t)
	for name, enter := range map[string]func() *app{
		"credentials": func() *app {
			return dueClient(t, aliceAfter(func(ctx context.Context) error {
				<-ctx.Done()
				return ctx.Err()
			}))
		},
		"a reply": func() *app {
			a := dueClient(t, alice)
			a.send(work(1))
			return a
		},
		"room to write": func() *app {
			a := dueClient(t, alice)
			a.wire.writeErr = transport.ErrWouldBlock
			a.send(work(1))
			return a
		},
		"the spacing": func() *app {
			a := dueClient(t, alice)
			a.grant(a.requireHandshake(a.send(work(1))), time.Second)
			a.wait(time.Second * 3 / 4)
			a.send(work(2))
			return a
		},
		"an earlier reply": func() *app {
			a := loggedInClient(t, sasl.ClientConfig{Mechanism: alice}, lifetime)
			a.send(fetch(0, 0) + fetch(1, 0) + fetch(2, 0))
			return a
		},
	} {
		for _, muted := range []bool{false, true} {
			a := enter()
			a.muted, a.unsent, a.wire.in = muted, a.unsent+work(3), answer(0)+"\x00\x00"
			a.visitUntilAsleep()
			require.NoError(t, a.err, name)
			a.wire.readErr = io.EOF
			a.visitUntilAsleep()
			assert.ErrorIs(t, a.err, linkerr.Closed, name)
			assert.True(t, strings.HasPrefix(a.received, answer(0)), name)
		}
	}
}
