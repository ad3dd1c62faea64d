package oauthbearer

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/internal/text/redact"
)

// FuzzMessages uses its input as a client's message, a server's challenge, a JWT, and a token endpoint's URL and reply.
func FuzzMessages(f *testing.F) {
	jwt := jwtUntil(time.Unix(2e9, 0))
	for _, seed := range []string{
		"n,a=b,\x01host=h\x01auth=Bearer t==\x01\x01",
		"y,a=alice,\x01auth=bearer  " + rfcToken + "\x01\x01",
		string(encodeMessage(rfcToken, map[string]string{"deny": "yes"})),
		`{"status":"invalid_token","token":"` + rfcToken + `"}`,
		`{"access_token":"` + jwt + `","expires_in":3600}`,
		`{"id_token":"` + rfcToken + `","expires_in":"1e300","error":"invalid_scope"}`,
		"\ufeff" + jwt + "\r\n",
		"HTTP://LocalHost:8080/token?a=b", "http://[::1]/", "http://127.0.0.1.login.test/",
		"https://id:" + rfcToken + "@login.test",
		"",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		checkRoundTrip(t, text)
		checkServer(t, text)
		checkClient(t, text)
		checkTokens(t, text)
		checkEndpoint(t, text)
	})
}

func checkRoundTrip(t *testing.T, text string) {
	first, err := parseMessage(text)
	if err != nil {
		return
	}
	require.NoError(t, checkExtensions(first.extensions))
	second, err := parseMessage(string(encodeMessage(first.bearer, first.extensions)))
	require.NoError(t, err)
	first.actAs = ""
	require.Equal(t, first, second)
}

// checkServer uses a validator that puts the token in its errors.
func checkServer(t *testing.T, text string) {
	exchange, err := Server(func(
		_ context.Context, bearer string, extensions map[string]string,
	) (authenticator.Identity, error) {
		if bearer != rfcToken || extensions["deny"] != "" {
			return authenticator.Identity{}, fmt.Errorf("%s is refused", bearer)
		}
		return authenticator.Identity{Principal: "alice"}, nil
	}).Start(t.Context(), private)
	require.NoError(t, err)
	challenge, identity, err := exchange.Step(t.Context(), []byte(text))
	if identity != nil {
		require.Contains(t, text, " "+rfcToken+separator)
		require.Regexp(t, "^[ny],(a=alice)?,\x01", text)
		return
	}
	if err == nil {
		_, identity, err = exchange.Step(t.Context(), encodeMessage(rfcToken, nil))
		require.Nil(t, identity, "a refused client had a second try")
	}
	require.Error(t, err)
	require.NotContains(t, err.Error()+string(challenge), rfcToken)
}

func checkClient(t *testing.T, challenge string) {
	step := logIn(rfcToken, nil, func(string) {})
	_, done, err := step(t.Context(), append([]byte{}, challenge...))
	require.Equal(t, challenge == "", done)
	if done {
		return
	}
	if err == nil {
		_, _, err = step(t.Context(), []byte{})
	}
	require.Error(t, err)
	require.NotContains(t, err.Error(), rfcToken)
}

// checkTokens checks that a token arrives unchanged, that it injects no other field, and that it is not used
// past its own exp claim.
func checkTokens(t *testing.T, text string) {
	check := func(got token, err error) {
		if err != nil {
			require.NotContains(t, err.Error(), rfcToken)
			return
		}
		login, err := parseMessage(string(encodeMessage(got.bearer, nil)))
		require.NoError(t, err)
		require.Equal(t, message{bearer: got.bearer, extensions: map[string]string{}}, login)
		if claimed := claimedExpiry(got.bearer); !claimed.IsZero() {
			require.False(t, got.outlasts(claimed))
			require.GreaterOrEqual(t, claimed.Unix(), int64(0))
		}
	}
	check(newToken(text, time.Time{}))
	for _, status := range []int{http.StatusOK, http.StatusBadRequest} {
		response := &http.Response{StatusCode: status, Body: io.NopCloser(strings.NewReader(text))}
		got, err := readReply(response, time.Unix(1e9, 0), redact.Token("hunter2"))
		require.True(t, err != nil || status == http.StatusOK)
		check(got, err)
	}
}

// checkEndpoint checks that only a loopback URL is accepted without TLS. It sends no request.
func checkEndpoint(t *testing.T, text string) {
	target, err := checkURL(text)
	if err != nil {
		require.NotContains(t, err.Error(), rfcToken)
		return
	}
	if request, err := http.NewRequest(http.MethodPost, target.String(), nil); err == nil {
		address, _ := netip.ParseAddr(request.URL.Hostname())
		require.True(t, request.URL.Scheme == "https" || request.URL.Hostname() == "localhost" || address.IsLoopback())
		require.Nil(t, request.URL.User)
	}
}
