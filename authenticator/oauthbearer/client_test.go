package oauthbearer

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/linkerr"
)

func opened(t *testing.T, mechanism authenticator.Mechanism) (authenticator.Exchange, string) {
	t.Helper()
	exchange, err := mechanism.Start(t.Context(), private)
	require.NoError(t, err)
	opening, done, err := exchange.Step(t.Context(), nil)
	require.NoError(t, err)
	require.False(t, done, "the server may yet refuse with a challenge")
	return exchange, string(opening)
}

func TestExtensionsFollowTheTokenWithTheirCaseIntact(t *testing.T) {
	extensions := map[string]string{"logicalCluster": "lkc-A1", "identityPoolId": "pool-b"}
	mechanism, err := New(Config{Source: Static(rfcToken), Extensions: extensions})
	require.NoError(t, err)
	extensions["added"] = "too late to be checked"
	exchange, opening := opened(t, mechanism)
	want := "n,,\x01auth=Bearer " + rfcToken + "\x01identityPoolId=pool-b\x01logicalCluster=lkc-A1\x01\x01"
	assert.Equal(t, want, opening)

	response, done, err := exchange.Step(t.Context(), []byte{})
	require.NoError(t, err)
	assert.True(t, done)
	assert.Nil(t, response)
}

func TestRefusalIsAcknowledgedAndNeverBecomesSuccess(t *testing.T) {
	exchange, _ := opened(t, mechanismOf(t, Static(rfcToken)))
	response, done, err := exchange.Step(t.Context(), decoded(t, rfcRefusal))
	require.NoError(t, err)
	assert.False(t, done)
	assert.Equal(t, decoded(t, rfcAcknowledgement), response)

	_, _, err = exchange.Step(t.Context(), []byte{})
	assert.ErrorIs(t, err, linkerr.BadCredentials)
	assert.ErrorContains(t, err, `"scope":"example_scope"`)
}

func TestRefusalThatRepeatsTheTokenDoesNotShowIt(t *testing.T) {
	exchange, _ := opened(t, mechanismOf(t, Static(rfcToken)))
	_, _, err := exchange.Step(t.Context(), []byte(`{"status":"bad `+rfcToken+`"}`))
	assert.ErrorContains(t, err, `{"status":"bad <token>"}`)
}

func TestTokenNeedsAPrivateLink(t *testing.T) {
	mechanism := mechanismOf(t, Static(rfcToken))
	_, err := mechanism.Start(t.Context(), authenticator.Link{})
	assert.ErrorIs(t, err, linkerr.Config)
	_, err = mechanism.Start(t.Context(), authenticator.Link{AllowCleartext: true})
	assert.NoError(t, err)
}

func TestBadArgumentsAreRefusedBeforeAnyLink(t *testing.T) {
	for name, source := range map[string]Source{
		"no source":          {},
		"nil source":         TokenSource(nil),
		"nil function":       From(nil),
		"empty token":        Static(" \n"),
		"token with scheme":  Static("Bearer hunter2"),
		"token that injects": Static("hunter2\x01admin=yes"),
		"huge token":         Static(strings.Repeat("hunter2", 10_000)),
		"no path":            File(""),
		"no lifetime":        Unsigned(nil, 0),
		"reserved claim":     Unsigned(map[string]any{"exp": 1}, time.Hour),
		"claim not JSON":     Unsigned(map[string]any{"sub": func() {}}, time.Hour),
		"no secret":          ClientCredentials(Endpoint{URL: "https://localhost"}, "id", ""),
	} {
		_, err := New(Config{Source: source})
		require.ErrorIs(t, err, linkerr.Config, name)
		assert.NotContains(t, err.Error(), "hunter2", name)
	}
	for key, value := range map[string]string{
		"logical_cluster": "a", "auth": "a", "": "a", "empty": "", "injects": "hunter2\x01a=b",
	} {
		_, err := New(Config{Source: Static(rfcToken), Extensions: map[string]string{key: value}})
		require.ErrorIs(t, err, linkerr.Config, key)
		assert.ErrorContains(t, err, key)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestPrintingShowsNoSecret(t *testing.T) {
	source := Static("hunter2")
	mechanism := mechanismOf(t, source)
	exchange, _ := opened(t, mechanism)
	remote := ClientCredentials(Endpoint{URL: "https://localhost"}, "id", "hunter2")
	for _, value := range []any{source, mechanism, exchange, remote} {
		assert.NotContains(t, fmt.Sprintf("%v %+v %#v", value, value, value), "hunter2")
	}
}

func TestExpiredTokenIsNeverSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bearer := jwtUntil(time.Now().Add(time.Minute))
		overstated := oauth2.StaticTokenSource(&oauth2.Token{AccessToken: bearer, Expiry: time.Now().Add(time.Hour)})
		mechanisms := []authenticator.Mechanism{mechanismOf(t, Static(bearer)), mechanismOf(t, TokenSource(overstated))}
		for _, mechanism := range mechanisms {
			assert.Equal(t, bearer, loginToken(t, mechanism))
		}
		time.Sleep(time.Minute - time.Millisecond)
		for _, mechanism := range mechanisms {
			err := loginError(t, mechanism)
			assert.ErrorIs(t, err, linkerr.CredentialsUnavailable)
			assert.ErrorContains(t, err, "expired at 2000-01-01T00:01:00Z")
		}
	})
}

func TestFileIsReloadedAndItsLastGoodTokenIsKept(t *testing.T) {
	path := filepath.Join(t.TempDir(), "token")
	mechanism := mechanismOf(t, File(path))
	assert.ErrorIs(t, loginError(t, mechanism), os.ErrNotExist)
	for _, step := range [][2]string{
		{"one", "one"}, {"\ufeff two \r\n\r\n", "two"}, {"", "two"}, {`{"a":1}`, "two"}, {"three\n", "three"},
	} {
		require.NoError(t, os.WriteFile(path, []byte(step[0]), 0o600))
		assert.Equal(t, step[1], loginToken(t, mechanism))
	}
	require.NoError(t, os.WriteFile(path, []byte("\xff\xfea\x00\r\x00\n\x00"), 0o600))
	assert.Equal(t, "a", loginToken(t, mechanism), "UTF-16")
	require.NoError(t, os.WriteFile(path, make([]byte, maxReadSize+1), 0o600))
	assert.ErrorContains(t, loginError(t, mechanismOf(t, File(path))), "larger than 1 MiB")
	assert.NotContains(t, loginError(t, mechanismOf(t, File(path+"hunter2"))).Error(), "hunter2")
}

func TestUnsignedTokenHasItsClaimsAndTimes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		parts := strings.Split(loginToken(t, mechanismOf(t, Unsigned(map[string]any{"sub": `a"b`}, time.Minute))), ".")
		require.Len(t, parts, 3)
		for i, want := range []string{`{"alg":"none"}`, `{"exp":946684860,"iat":946684800,"sub":"a\"b"}`, ""} {
			assert.Equal(t, base64.RawURLEncoding.EncodeToString([]byte(want)), parts[i])
		}
	})
}

type sourceFunc func() (*oauth2.Token, error)

func (f sourceFunc) Token() (*oauth2.Token, error) { return f() }

func TestFaultyTokenSourceFailsTheLoginAndShowsNoSecret(t *testing.T) {
	for want, source := range map[string]sourceFunc{
		"panicked": func() (*oauth2.Token, error) { panic("hunter2") },
		"no token": func() (*oauth2.Token, error) { return nil, nil },
		"401 Unauthorized": func() (*oauth2.Token, error) {
			return nil, &oauth2.RetrieveError{
				Response: &http.Response{StatusCode: http.StatusUnauthorized}, Body: []byte("hunter2"),
			}
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			err := loginError(t, mechanismOf(t, TokenSource(source)))
			assert.ErrorIs(t, err, linkerr.CredentialsUnavailable)
			assert.ErrorContains(t, err, want)
			assert.NotContains(t, err.Error(), "hunter2")
		})
	}
}
