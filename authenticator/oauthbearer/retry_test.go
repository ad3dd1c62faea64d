package oauthbearer

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"

	"github.com/klink/klink/linkerr"
)

// handlerTransport answers without a socket, so that a test can run on synctest's clock.
type handlerTransport http.HandlerFunc

func (h handlerTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	if h(recorder, request); request.Context().Err() != nil {
		return nil, request.Context().Err()
	}
	return recorder.Result(), nil
}

func inMemory(handler http.HandlerFunc) Source {
	endpoint := Endpoint{URL: "https://login.invalid/?key=hunter2", Transport: handlerTransport(handler)}
	return ClientCredentials(endpoint, "id", "hunter2")
}

// eachRemoteSource runs test with each source that asks an issuer. answer returns an HTTP status,
// and 200 issues a token.
func eachRemoteSource(t *testing.T, test func(t *testing.T, newSource func(answer func(context.Context) int) Source)) {
	for name, newSource := range map[string]func(func(context.Context) int) Source{
		"endpoint": func(answer func(context.Context) int) Source {
			return inMemory(func(w http.ResponseWriter, r *http.Request) {
				w.WriteHeader(answer(r.Context()))
				_, _ = io.WriteString(w, `{"access_token":"issued"}`)
			})
		},
		"token source": func(answer func(context.Context) int) Source {
			return TokenSource(sourceFunc(func() (*oauth2.Token, error) {
				if status := answer(context.Background()); status != http.StatusOK {
					return nil, &oauth2.RetrieveError{Response: &http.Response{StatusCode: status}}
				}
				return &oauth2.Token{AccessToken: "issued"}, nil
			}))
		},
		"function": func(answer func(context.Context) int) Source {
			return From(func(ctx context.Context) (string, time.Time, error) {
				switch status := answer(ctx); {
				case status == http.StatusUnauthorized:
					return "", time.Time{}, linkerr.Errorf(linkerr.BadCredentials, "401")
				case status != http.StatusOK:
					return "", time.Time{}, errors.Join(errors.New(strconv.Itoa(status)), ctx.Err())
				}
				return "issued", time.Time{}, nil
			})
		},
	} {
		t.Run(name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, newSource) }) })
	}
}

func TestALoginOutlastsAShortOutageOfTheIssuer(t *testing.T) {
	eachRemoteSource(t, func(t *testing.T, newSource func(func(context.Context) int) Source) {
		var upAt time.Time
		mechanism := mechanismOf(t, newSource(func(context.Context) int {
			if time.Now().Before(upAt) {
				return http.StatusServiceUnavailable
			}
			return http.StatusOK
		}))
		for _, outage := range []time.Duration{time.Millisecond, 8900 * time.Millisecond} {
			upAt = time.Now().Add(outage)
			allSend(t, mechanism, time.Time{}, "issued")
			time.Sleep(time.Hour)
		}
	})
}

func TestALongOutageIsReportedBeforeTheSetupTimeout(t *testing.T) {
	eachRemoteSource(t, func(t *testing.T, newSource func(func(context.Context) int) Source) {
		var requests atomic.Int32
		mechanism := mechanismOf(t, newSource(func(context.Context) int {
			requests.Add(1)
			return http.StatusServiceUnavailable
		}))
		// The second login comes in the same outage. The third comes so late that it may be a new one.
		for _, login := range []struct{ after, takes time.Duration }{
			{0, 9 * time.Second}, {0, 0}, {time.Hour, 9 * time.Second},
		} {
			time.Sleep(login.after)
			began, before := time.Now(), requests.Load()
			err := loginError(t, mechanism)
			assert.ErrorContains(t, err, "503")
			assert.True(t, linkerr.IsRetriable(err))
			assert.Equal(t, login.takes, time.Since(began))
			assert.LessOrEqual(t, requests.Load()-before, int32(8))
		}
	})
}

func TestARefusedSecretIsNotSentAgainInTheSameLogin(t *testing.T) {
	eachRemoteSource(t, func(t *testing.T, newSource func(func(context.Context) int) Source) {
		requests := 0
		assert.False(t, linkerr.IsRetriable(loginError(t, mechanismOf(t, newSource(func(context.Context) int {
			requests++
			return http.StatusUnauthorized
		})))))
		assert.Equal(t, 1, requests)
	})
}

func TestASlowFetchOutlivesItsLoginAndServesTheNext(t *testing.T) {
	eachRemoteSource(t, func(t *testing.T, newSource func(func(context.Context) int) Source) {
		for _, timeout := range []time.Duration{time.Millisecond, 10 * time.Second} {
			var requests atomic.Int32
			mechanism := mechanismOf(t, newSource(func(ctx context.Context) int {
				requests.Add(1)
				select {
				case <-ctx.Done():
					return http.StatusGatewayTimeout
				case <-time.After(12 * time.Second):
					return http.StatusOK
				}
			}))
			ctx, cancel := context.WithTimeout(t.Context(), timeout)
			_, err := mechanism.Start(ctx, private)
			cancel()
			require.ErrorIs(t, err, context.DeadlineExceeded)

			assert.Equal(t, "issued", loginToken(t, mechanism))
			assert.EqualValues(t, 1, requests.Load())
		}
	})
}

func TestReuseTokenSourceFailsNoRenewal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mechanism := mechanismOf(t, TokenSource(oauth2.ReuseTokenSource(nil, sourceFunc(func() (*oauth2.Token, error) {
			expiry := time.Now().Add(5 * time.Minute).Truncate(time.Second)
			return &oauth2.Token{AccessToken: jwtUntil(expiry), Expiry: expiry}, nil
		}))))
		// Each session ends with its token, and is renewed after half or four fifths of its life.
		for _, share := range []float64{0.5, 0.8} {
			sessionExpiry := claimedExpiry(loginToken(t, mechanism))
			renewals := 0
			for end := time.Now().Add(time.Hour); time.Now().Before(end); renewals++ {
				left := time.Until(sessionExpiry)
				time.Sleep(left - max(time.Duration((1-share)*float64(left)), min(5*time.Second, left/2)))
				bearer, err := sent(t, mechanism, sessionExpiry)
				require.NoError(t, err)
				sessionExpiry = claimedExpiry(bearer)
			}
			assert.Less(t, renewals, 13*6)
		}
	})
}
