package jwks_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator/oauthbearer/jwks"
	"github.com/klink/klink/internal/saslsession/backend"
	"github.com/klink/klink/internal/testkit/jwttest"
	"github.com/klink/klink/linkerr"
)

const urlSecret = "s3cr3t"

// issuer answers a validator's requests in memory.
type issuer struct {
	mu       sync.Mutex
	status   int
	body     string
	delay    time.Duration
	requests int
}

func (i *issuer) serve(status int, body string, delay time.Duration) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.status, i.body, i.delay = status, body, delay
}

func (i *issuer) publish(keys ...jwttest.Object) { i.serve(http.StatusOK, jwttest.Set(keys...), 0) }

func (i *issuer) fetches() int {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.requests
}

func (i *issuer) RoundTrip(request *http.Request) (*http.Response, error) {
	i.mu.Lock()
	i.requests++
	response, delay := &http.Response{StatusCode: i.status, Body: io.NopCloser(strings.NewReader(i.body))}, i.delay
	i.mu.Unlock()
	response.Header = http.Header{"Location": {"https://elsewhere.test/"}}
	select {
	case <-time.After(delay):
		return response, nil
	case <-request.Context().Done():
		return nil, request.Context().Err()
	}
}

func (i *issuer) config() jwks.Config {
	return jwks.Config{
		URL: "https://login.test/keys?key=" + urlSecret, Transport: i,
		Issuer: jwttest.Issuer, Audiences: []string{"other", jwttest.Audience},
	}
}

func newValidator(tb testing.TB, config jwks.Config) *jwks.Validator {
	validator, err := jwks.New(config)
	require.NoError(tb, err)
	return validator
}

// verdict returns the principal, "refused" or "try again", as a client of oauthbearer.Server would learn it.
func verdict(t *testing.T, validator *jwks.Validator, token string) string {
	identity, err := validator.Verify(t.Context(), token, nil)
	if err == nil {
		return identity.Principal
	}
	assert.NotContains(t, err.Error(), urlSecret)
	if backend.IsOutage(backend.Explain(err, linkerr.BadCredentials)) {
		return "try again"
	}
	return "refused"
}

// The integration tests give the same tokens to Kafka's validator.
func TestEachTokenGetsItsVerdict(t *testing.T) {
	keySet, cases := jwttest.Cases()
	source := &issuer{status: http.StatusOK, body: keySet}
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			identity, err := newValidator(t, source.config()).Verify(t.Context(), c.Token, nil)
			if c.Refusal == "" {
				require.NoError(t, err)
				assert.Equal(t, "alice", identity.Principal)
				return
			}
			require.ErrorContains(t, err, c.Refusal)
			assert.Zero(t, identity)
			assert.Equal(t, "refused", verdict(t, newValidator(t, source.config()), c.Token))
			assert.NotContains(t, err.Error(), c.Token[len(c.Token)-6:])
		})
	}
}

func TestTheIdentityHasTheTokensExpiryAndClaims(t *testing.T) {
	key, source := jwttest.NewKey("a"), &issuer{}
	source.publish(key.JWK())
	config := source.config()
	config.SubjectClaim, config.ScopeClaim = "client_id", "scp"
	validator := newValidator(t, config)
	claims := jwttest.Claims().With(jwttest.Object{
		"sub": nil, "client_id": "orders", "iat": 5, "exp": 4102444800, "scp": "read write", "name": "A B",
		"groups": []any{"a b", 7}, "admin": false, "realm": jwttest.Object{"roles": []string{"x"}},
	})
	identity, err := validator.Verify(t.Context(), key.Sign(claims), map[string]string{"groups": "root"})
	require.NoError(t, err)
	assert.Equal(t, "orders", identity.Principal)
	assert.Equal(t, int64(4102444800), identity.Expiry.Unix())
	assert.Equal(t, map[string][]string{
		"iss": {jwttest.Issuer}, "aud": {jwttest.Audience}, "client_id": {"orders"},
		"iat": {"5"}, "exp": {"4102444800"},
		"scp": {"read", "write"}, "name": {"A B"}, "groups": {"a b", "7"}, "admin": {"false"},
		"realm": {`{"roles":["x"]}`},
	}, identity.Claims.Map())

	identity, err = validator.Verify(t.Context(), key.Sign(claims.With(jwttest.Object{"exp": 1e18})), nil)
	require.NoError(t, err)
	assert.Equal(t, 2255, identity.Expiry.Year())
	assert.Equal(t, "refused", verdict(t, validator, key.Sign(jwttest.Claims())), "sub does not stand in for client_id")
	assert.NotContains(t, fmt.Sprintf("%+v %#v", validator, *validator), urlSecret)
}

func TestSettingsThatWouldAcceptTooManyTokensAreRefused(t *testing.T) {
	for want, change := range map[string]func(*jwks.Config){
		"no issuer":           func(c *jwks.Config) { c.Issuer = "" },
		"audience is missing": func(c *jwks.Config) { c.Audiences = nil },
		"missing or empty":    func(c *jwks.Config) { c.Audiences = []string{""} },
		"a URL or a file":     func(c *jwks.Config) { c.URL = "" },
		"not both":            func(c *jwks.Config) { c.File = "keys.json" },
		"must use https":      func(c *jwks.Config) { c.URL = "http://login.test/" + urlSecret },
		"a URL such as":       func(c *jwks.Config) { c.URL = "login.test/" + urlSecret },
		"is negative":         func(c *jwks.Config) { c.RefreshAfter = -1 },
		"cannot be used":      func(c *jwks.Config) { c.URL, c.File = "", urlSecret },
	} {
		config := new(issuer).config()
		change(&config)
		_, err := jwks.New(config)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), urlSecret)
	}
	_, err := new(jwks.Validator).Verify(t.Context(), "token", nil)
	assert.ErrorContains(t, err, "not made by jwks.New")
}

func TestAMalformedRedirectDoesNotShowTheURLsQuery(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Location", "/%zz?"+r.URL.RawQuery)
		w.WriteHeader(http.StatusFound)
	}))
	defer server.Close()
	validator := newValidator(t, jwks.Config{
		URL: server.URL + "?key=" + urlSecret, Issuer: jwttest.Issuer, Audiences: []string{jwttest.Audience},
	})
	assert.Equal(t, "try again", verdict(t, validator, jwttest.NewKey("a").Sign(jwttest.Claims())))
}
