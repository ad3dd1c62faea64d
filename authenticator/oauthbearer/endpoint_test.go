package oauthbearer

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/linkerr"
)

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func answering(t *testing.T, status int, body string) Source {
	return ClientCredentials(Endpoint{URL: serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}) + "?key=hunter2"}, "id", "hunter2")
}

func TestRequestCarriesTheCredentialsEscapedOrNot(t *testing.T) {
	leaktest.Check(t)
	for unescaped, want := range map[bool]string{
		false: "a+b:c%2B%2F%7E* POST grant_type=client_credentials&scope=read+a%26b",
		true:  "a b:c+/~* POST grant_type=client_credentials&scope=read a&b",
	} {
		url := serve(t, func(w http.ResponseWriter, r *http.Request) {
			id, secret, _ := r.BasicAuth()
			body, _ := io.ReadAll(r.Body)
			assert.Equal(t, want, id+":"+secret+" "+r.Method+" "+string(body))
			_, _ = io.WriteString(w, `{"access_token":"issued"}`)
		})
		source := ClientCredentials(Endpoint{URL: url, Scope: "read a&b", Unescaped: unescaped}, "a b", "c+/~*")
		assert.Equal(t, "issued", loginToken(t, mechanismOf(t, source)))
	}
}

func TestExpiryIsTheEarlierOfExpAndExpiresIn(t *testing.T) {
	leaktest.Check(t)
	inAnHour := jwtUntil(time.Now().Add(time.Hour))
	for body, want := range map[string]time.Duration{
		`{"access_token":"opaque","expires_in":600}`:                    10 * time.Minute,
		`{"access_token":"opaque","expires_in":"600"}`:                  10 * time.Minute,
		fmt.Sprintf(`{"id_token":%q}`, inAnHour):                        time.Hour,
		fmt.Sprintf(`{"access_token":%q,"expires_in":600}`, inAnHour):   10 * time.Minute,
		fmt.Sprintf(`{"access_token":%q,"expires_in":1e300}`, inAnHour): time.Hour,
	} {
		fetched, err := answering(t, http.StatusOK, body).fetch(t.Context())
		require.NoError(t, err)
		assert.WithinDuration(t, time.Now().Add(want), fetched.expiry, time.Minute, body)
	}
}

func TestBadReplyIsExplainedWithoutItsText(t *testing.T) {
	leaktest.Check(t)
	for _, c := range []struct {
		status     int
		body, want string
		retriable  bool
	}{
		{401, `{"error":"invalid_client","error_description":"hunter2"}`, "401 Unauthorized: invalid_client", false},
		{400, `{"error":"hunter2"}`, "400 Bad Request", false},
		{200, `{"error":"invalid_scope"}`, "invalid_scope", false},
		{429, "", "429", true},
		{503, `{"access_token":"hunter2"}`, "503", true},
		{200, "<html>hunter2", "not JSON", true},
		{200, `{"access_token":"hunter2\u0001a=b"}`, "a character", true},
		{200, `{"access_token":"hunter2"}` + strings.Repeat(" ", maxReadSize), "larger than 1 MiB", true},
	} {
		synctest.Test(t, func(t *testing.T) {
			err := loginError(t, mechanismOf(t, inMemory(func(w http.ResponseWriter, _ *http.Request) {
				w.WriteHeader(c.status)
				_, _ = io.WriteString(w, c.body)
			})))
			assert.ErrorIs(t, err, linkerr.CredentialsUnavailable)
			assert.ErrorContains(t, err, c.want)
			assert.NotContains(t, err.Error(), "hunter2")
			assert.Equal(t, c.retriable, linkerr.IsRetriable(err), c.want)
		})
	}
}

func TestRedirectIsNotFollowed(t *testing.T) {
	leaktest.Check(t)
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") })
	for _, status := range []int{301, 302, 307, 308} {
		url := serve(t, http.RedirectHandler(elsewhere, status).ServeHTTP)
		mechanism := mechanismOf(t, ClientCredentials(Endpoint{URL: url}, "id", "secret"))
		assert.ErrorContains(t, loginError(t, mechanism), "give the final URL")
	}
}

func TestSilentEndpointTimesOutWithoutShowingItsQuery(t *testing.T) {
	leaktest.Check(t)
	url := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	})
	endpoint := Endpoint{URL: url + "?key=hunter2", Timeout: 20 * time.Millisecond}
	_, err := ClientCredentials(endpoint, "id", "secret").fetch(t.Context())
	assert.True(t, isTransient(err))
	assert.ErrorContains(t, err, "no answer from the token endpoint at 127.0.0.1")
	assert.NotContains(t, err.Error(), "hunter2")
}

func TestAReplyThatIsNotHTTPDoesNotShowTheSecret(t *testing.T) {
	leaktest.Check(t)
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, secret, _ := r.BasicAuth()
		_, _ = io.Copy(io.Discard, r.Body)
		if conn, _, err := http.NewResponseController(w).Hijack(); assert.NoError(t, err) {
			_, _ = io.WriteString(conn, "refused:"+secret+"\r\n")
			conn.Close()
		}
	})
	_, err := ClientCredentials(Endpoint{URL: url}, "id", "hunter2").fetch(t.Context())
	require.Error(t, err)
	assert.NotContains(t, err.Error(), "hunter2")
}

func TestAMalformedRedirectDoesNotShowTheURLsQuery(t *testing.T) {
	leaktest.Check(t)
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Location", "/%zz?"+r.URL.RawQuery)
		w.WriteHeader(http.StatusFound)
	})
	_, err := ClientCredentials(Endpoint{URL: url + "?key=hunter2"}, "id", "Zq8xw4Lr7").fetch(t.Context())
	require.Error(t, err)
	assert.NotContains(t, err.Error(), "hunter2")
}

// New fetches nothing, so none of these is contacted.
func TestEndpointNeedsHTTPSOutsideLoopback(t *testing.T) {
	for url, allowed := range map[string]bool{
		"https://login.invalid/token": true, "HTTP://LocalHost:8080/": true,
		"http://127.0.0.2/": true, "http://[::1]:1/": true,
		"http://login.invalid/": false, "http://localhost.invalid/": false, "http://127.0.0.1.invalid/": false,
		"http://localhost@login.invalid/": false, "https://id:hunter2@login.invalid/": false,
		"https://id:hunter2 @/": false,
		"ftp://localhost/":      false, "login.invalid/token": false, "": false,
	} {
		_, err := New(Config{Source: ClientCredentials(Endpoint{URL: url}, "id", "secret")})
		assert.Equal(t, allowed, err == nil, url)
		assert.NotContains(t, fmt.Sprint(err), "hunter2")
	}
}

func TestErrorDescriptionIsShownWithoutOurSecrets(t *testing.T) {
	leaktest.Check(t)
	const secret = "Zq8+xw/4Lr7=Tn2vKd91"
	for description, want := range map[string]string{
		"AADSTS7000222: the keys have expired\r\n": `invalid_client: "AADSTS7000222: the keys have expired\r\n"`,
		"wrong: " + secret:                         `"wrong: <token>"`,
		"wrong: " + url.QueryEscape(secret):        `"wrong: <token>"`,
		"starts with " + secret[:10]:               "invalid_client (",
		"bad key hunter2":                          "invalid_client (",
		strings.Repeat("x", 5000):                  `"` + strings.Repeat("x", 300) + `"`,
		"header":                                   "header Basic",
	} {
		var header string
		address := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if header = r.Header.Get("Authorization"); description == "header" {
				description += " " + header
			}
			w.WriteHeader(http.StatusUnauthorized)
			reply := map[string]string{"error": "invalid_client", "error_description": description}
			assert.NoError(t, json.NewEncoder(w).Encode(reply))
		})
		err := loginError(t, mechanismOf(t, ClientCredentials(Endpoint{URL: address + "?key=hunter2"}, "id", secret)))
		require.ErrorContains(t, err, want)
		for _, hidden := range []string{secret[:8], "hunter2", header[14:26]} {
			assert.NotContains(t, err.Error(), hidden)
		}
	}
}
