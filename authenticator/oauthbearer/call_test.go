package oauthbearer

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"golang.org/x/oauth2"
)

// hangingAtFirst returns a source whose first calls last until release is closed.
func hangingAtFirst(hung int32, release <-chan struct{}, calls *atomic.Int32) Source {
	return TokenSource(sourceFunc(func() (*oauth2.Token, error) {
		if calls.Add(1) <= hung {
			<-release
		}
		return &oauth2.Token{AccessToken: "fresh"}, nil
	}))
}

func TestACallThatHangsDoesNotStopLaterFetches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		defer close(release)
		mechanism := mechanismOf(t, hangingAtFirst(1, release, new(atomic.Int32)))
		assert.ErrorContains(t, loginError(t, mechanism), "has not answered in 30s")
		time.Sleep(minBackoff)
		assert.Equal(t, "fresh", loginToken(t, mechanism))
	})
}

func TestFromEndsItsContextAndObeysItsExpiry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int32
		mechanism := mechanismOf(t, From(func(ctx context.Context) (string, time.Time, error) {
			if calls.Add(1) == 1 {
				<-ctx.Done() // The bubble fails if this never ends.
			}
			return "fresh", time.Now().Add(time.Hour), ctx.Err()
		}))
		assert.ErrorContains(t, loginError(t, mechanism), "has not answered in 30s")
		for _, wait := range []time.Duration{minBackoff, 30 * time.Minute} {
			time.Sleep(wait)
			assert.Equal(t, "fresh", loginToken(t, mechanism))
			assert.EqualValues(t, 2, calls.Load())
		}
	})
}

func TestCallsThatHangAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int32
		release := make(chan struct{})
		mechanism := mechanismOf(t, hangingAtFirst(2*maxCalls, release, &calls))
		for range maxCalls {
			assert.ErrorContains(t, loginError(t, mechanism), "has not answered")
			time.Sleep(maxBackoff)
		}
		assert.ErrorContains(t, loginError(t, mechanism), "16 calls of the token source have not returned")
		assert.EqualValues(t, maxCalls, calls.Load())

		close(release)
		time.Sleep(maxBackoff)
		assert.Equal(t, "fresh", loginToken(t, mechanism))
	})
}
