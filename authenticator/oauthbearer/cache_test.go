package oauthbearer

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/linkerr"
)

const (
	issuedLife = 100 * time.Second
	issueTime  = 10 * time.Millisecond
	hangTime   = 10 * time.Second
)

var errDown = errors.New("the issuer is down")

// issuer numbers its tokens by fetch. These tests run on synctest's clock, where a sleep takes no time and a
// goroutine left behind is a failure.
type issuer struct {
	fetches     atomic.Int32
	down, hangs atomic.Bool
}

func (i *issuer) fetch(ctx context.Context) (token, error) {
	number, takes := i.fetches.Add(1), issueTime
	if i.hangs.Load() {
		takes = hangTime
	}
	select {
	case <-ctx.Done():
		return token{}, ctx.Err()
	case <-time.After(takes):
	}
	if i.down.Load() || takes == hangTime {
		return token{}, errDown
	}
	return token{bearer: strconv.Itoa(int(number)), expiry: time.Now().Add(issuedLife)}, nil
}

func withIssuer(t *testing.T, test func(*testing.T, *issuer, authenticator.Mechanism)) {
	synctest.Test(t, func(t *testing.T) {
		var i issuer
		test(t, &i, mechanismOf(t, Source{fetch: i.fetch}))
	})
}

func allSend(t *testing.T, mechanism authenticator.Mechanism, sessionExpiry time.Time, want string) {
	var links sync.WaitGroup
	for range 200 {
		links.Go(func() {
			bearer, err := sent(t, mechanism, sessionExpiry)
			assert.NoError(t, err)
			assert.Equal(t, want, bearer)
		})
	}
	links.Wait()
}

func TestOneFetchServesAllLinksAheadOfExpiry(t *testing.T) {
	withIssuer(t, func(t *testing.T, i *issuer, mechanism authenticator.Mechanism) {
		allSend(t, mechanism, time.Time{}, "1")
		time.Sleep(74 * time.Second)
		allSend(t, mechanism, time.Time{}, "1")
		time.Sleep(2 * time.Second)
		allSend(t, mechanism, time.Time{}, "2")
		assert.EqualValues(t, 2, i.fetches.Load())
	})
}

func TestRenewalFetchesOnlyIfTheTokenEndsWithTheSession(t *testing.T) {
	withIssuer(t, func(t *testing.T, _ *issuer, mechanism authenticator.Mechanism) {
		loginToken(t, mechanism)
		tokenEnd := time.Now().Add(issuedLife)
		time.Sleep(50 * time.Second)
		allSend(t, mechanism, time.Now().Add(5*time.Second), "1")
		allSend(t, mechanism, tokenEnd, "2")
	})
}

func TestNearlyExpiredStaticTokenRenewsNoSession(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tokenEnd := time.Now().Add(issuedLife)
		mechanism := mechanismOf(t, Static(jwtUntil(tokenEnd)))
		loginToken(t, mechanism)
		_, err := sent(t, mechanism, tokenEnd)
		require.NoError(t, err, "a probe renews at once")

		time.Sleep(80 * time.Second)
		_, err = sent(t, mechanism, tokenEnd)
		assert.ErrorContains(t, err, "no newer one")
		loginToken(t, mechanism)
	})
}

func TestOutageHarmsNoLoginWhileTheTokenIsValid(t *testing.T) {
	withIssuer(t, func(t *testing.T, i *issuer, mechanism authenticator.Mechanism) {
		loginToken(t, mechanism)
		tokenEnd := time.Now().Add(issuedLife)
		i.down.Store(true)
		for time.Until(tokenEnd) > 2*minLifeLeft {
			require.Equal(t, "1", loginToken(t, mechanism))
			time.Sleep(20 * time.Millisecond)
		}
		assert.InDelta(t, 22, i.fetches.Load(), 8, "of 1,250 logins that would have liked a new token")

		time.Sleep(time.Second)
		err := loginError(t, mechanism)
		assert.ErrorIs(t, err, errDown)
		assert.True(t, linkerr.IsRetriable(err))

		i.down.Store(false)
		time.Sleep(maxBackoff)
		assert.NotEqual(t, "1", loginToken(t, mechanism))
	})
}

func TestHangingSourceDelaysLinksOnlyOnce(t *testing.T) {
	withIssuer(t, func(t *testing.T, i *issuer, mechanism authenticator.Mechanism) {
		loginToken(t, mechanism)
		tokenEnd := time.Now().Add(issuedLife)
		i.hangs.Store(true)
		time.Sleep(76 * time.Second)
		var held time.Duration
		hangBegan := time.Now()
		for range 15 {
			began := time.Now()
			assert.Equal(t, "1", loginToken(t, mechanism))
			_, err := sent(t, mechanism, tokenEnd)
			if time.Since(hangBegan) > hangTime+issueTime {
				assert.ErrorIs(t, err, linkerr.CredentialsUnavailable, "the session goes on, and asks again")
			}
			held += time.Since(began)
			time.Sleep(time.Second)
		}
		assert.Equal(t, optionalWait, held)
		time.Sleep(hangTime)
	})
}

func TestClosedLinkLeavesTheFetchToOthers(t *testing.T) {
	withIssuer(t, func(t *testing.T, _ *issuer, mechanism authenticator.Mechanism) {
		ctx, cancel := context.WithTimeout(t.Context(), issueTime/2)
		defer cancel()
		go func() {
			_, err := mechanism.Start(ctx, private)
			assert.ErrorIs(t, err, context.DeadlineExceeded)
		}()
		synctest.Wait()
		assert.Equal(t, "1", loginToken(t, mechanism))
	})
}

func TestRefusedTokenIsReplacedSoonButNotAtEveryLogin(t *testing.T) {
	withIssuer(t, func(t *testing.T, _ *issuer, mechanism authenticator.Mechanism) {
		exchange, _ := opened(t, mechanism)
		_, _, err := exchange.Step(t.Context(), decoded(t, rfcRefusal))
		require.NoError(t, err)
		time.Sleep(time.Second)
		assert.Equal(t, "1", loginToken(t, mechanism))
		time.Sleep(maxBackoff)
		assert.Equal(t, "2", loginToken(t, mechanism))
	})
}
