package jwks_test

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator/oauthbearer/jwks"
	"github.com/klink/klink/internal/testkit/jwttest"
)

// These tests run on the clock of synctest, where a sleep takes no time.

func TestANewKeyIsFetchedAndAWithdrawnOneEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first, second, source := jwttest.NewKey("first"), jwttest.NewKey("second"), &issuer{}
		old, next := first.Sign(jwttest.Claims()), second.Sign(jwttest.Claims())
		source.publish(first.JWK())
		validator := newValidator(t, source.config())
		assert.Zero(t, source.fetches())
		assert.Equal(t, "alice", verdict(t, validator, old))

		source.publish(first.JWK(), second.JWK())
		assert.Equal(t, "try again", verdict(t, validator, next), "it is too soon to tell")
		time.Sleep(5 * time.Second)
		assert.Equal(t, "alice", verdict(t, validator, next))

		source.publish(second.JWK())
		time.Sleep(59 * time.Minute)
		assert.Equal(t, "alice", verdict(t, validator, old))
		time.Sleep(10 * time.Hour)
		assert.Equal(t, 2, source.fetches(), "an idle validator fetches nothing")
		assert.Equal(t, "refused", verdict(t, validator, old), "the first login after a long pause has new keys")

		source.publish()
		time.Sleep(time.Hour)
		assert.Equal(t, "refused", verdict(t, validator, next))
	})
}

func TestTokensWithoutAKeyIDWorkAfterARotation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := &issuer{}
		validator := newValidator(t, source.config())
		for range 2 {
			key := jwttest.NewKey("")
			source.publish(jwttest.NewKey("").JWK(), key.JWK())
			assert.Equal(t, "alice", verdict(t, validator, key.Sign(jwttest.Claims())))
			time.Sleep(5 * time.Second)
		}
		last := jwttest.NewKey("")
		source.publish(append(slices.Repeat([]jwttest.Object{jwttest.NewKey("").JWK()}, 8), last.JWK())...)
		assert.Equal(t, "refused", verdict(t, validator, last.Sign(jwttest.Claims())), "only eight keys are tried")
	})
}

func TestUnknownKeysCannotFloodTheIssuer(t *testing.T) {
	for _, status := range []int{http.StatusOK, http.StatusServiceUnavailable} {
		synctest.Test(t, func(t *testing.T) {
			key, source := jwttest.NewKey("a"), &issuer{}
			source.serve(status, jwttest.Set(key.JWK()), time.Second)
			validator := newValidator(t, source.config())
			var clients sync.WaitGroup
			for i := range 600 {
				key.ID = strconv.Itoa(i)
				token := key.Sign(jwttest.Claims())
				clients.Go(func() { assert.NotEqual(t, "alice", verdict(t, validator, token)) })
				time.Sleep(100 * time.Millisecond)
			}
			clients.Wait()
			assert.Equal(t, 10, source.fetches(), "each takes 1 s of a minute, and a pause of 5 s follows it")

			time.Sleep(time.Minute)
			otherIssuer := key.Sign(jwttest.Claims().With(jwttest.Object{"iss": "b"}))
			assert.Equal(t, "refused", verdict(t, validator, otherIssuer))
			assert.Equal(t, 10, source.fetches(), "a token of another issuer needs no keys")
		})
	}
}

func TestTheLastGoodKeysOutlastAnOutage(t *testing.T) {
	tooMany := jwttest.Set(slices.Repeat([]jwttest.Object{{}}, 1001)...)
	for want, answer := range map[string]*issuer{
		"503 Service Unavailable": {status: http.StatusServiceUnavailable, body: jwttest.Set()},
		"302 Found":               {status: http.StatusFound},
		"not JSON":                {status: http.StatusOK, body: "<html>"},
		`a list of "keys"`:        {status: http.StatusOK, body: `{"error":"busy"}`},
		"larger than 1 MiB":       {status: http.StatusOK, body: jwttest.Set() + strings.Repeat(" ", 1<<20)},
		"has 1001 keys":           {status: http.StatusOK, body: tooMany},
		"deadline exceeded":       {status: http.StatusOK, body: jwttest.Set(), delay: time.Hour},
	} {
		synctest.Test(t, func(t *testing.T) {
			key, next, source := jwttest.NewKey("a"), jwttest.NewKey("b"), &issuer{}
			token, config := key.Sign(jwttest.Claims()), source.config()
			var failures []error
			config.OnFailure = func(err error) {
				failures = append(failures, err)
				panic("this must harm nothing")
			}
			validator := newValidator(t, config)
			source.publish(key.JWK())
			assert.Equal(t, "alice", verdict(t, validator, token))

			source.serve(answer.status, answer.body, answer.delay)
			time.Sleep(time.Hour)
			assert.Equal(t, "alice", verdict(t, validator, token), want)
			time.Sleep(time.Minute)
			began := time.Now()
			assert.Equal(t, "alice", verdict(t, validator, token), want)
			assert.Zero(t, time.Since(began), "only the first login of an outage waits")
			assert.Equal(t, "try again", verdict(t, validator, next.Sign(jwttest.Claims())), want)
			require.Len(t, failures, 1)
			assert.ErrorContains(t, failures[0], want)

			source.publish(next.JWK())
			time.Sleep(time.Minute)
			verdict(t, validator, token) // It starts a fetch.
			synctest.Wait()
			assert.NotEqual(t, "alice", verdict(t, validator, token), want)
		})
	}
}

func TestAClientThatLeavesDoesNotCancelTheFetch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		key, source := jwttest.NewKey("a"), &issuer{}
		source.serve(http.StatusOK, jwttest.Set(key.JWK()), 2*time.Second)
		validator := newValidator(t, source.config())
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := validator.Verify(ctx, key.Sign(jwttest.Claims()), nil)
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Equal(t, "alice", verdict(t, validator, key.Sign(jwttest.Claims())))
		assert.Equal(t, 1, source.fetches())
	})
}

func TestAFileOfKeysIsReadAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		key, path := jwttest.NewKey("a"), filepath.Join(t.TempDir(), "keys.json")
		write := func(text string) {
			require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
			time.Sleep(time.Second)
		}
		config := jwks.Config{File: path, Issuer: jwttest.Issuer, Audiences: []string{jwttest.Audience}}
		write(jwttest.Set())
		_, err := jwks.New(config)
		assert.ErrorContains(t, err, "has no public key")

		write("\ufeff" + jwttest.Set(key.JWK()) + "\r\n")
		validator := newValidator(t, config)
		write(`{"keys":[`)
		assert.Equal(t, "alice", verdict(t, validator, key.Sign(jwttest.Claims())))
		write(jwttest.Set())
		assert.Equal(t, "refused", verdict(t, validator, key.Sign(jwttest.Claims())))
	})
}
