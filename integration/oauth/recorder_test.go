package oauth

import (
	"crypto"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// request holds the parts of a token request that the tests compare.
type request struct {
	Method, Query, Authorization, ContentType, Metadata, Body string
	AcceptsJSON                                               bool
}

// recorder is a token endpoint that issues the same token to all, and keeps the requests to each path.
type recorder struct {
	*httptest.Server
	token string

	mu       sync.Mutex
	requests map[string]chan request
}

// newRecorder returns one that the caller must start.
func newRecorder(t *testing.T) *recorder {
	r := &recorder{token: signed("kafka", time.Hour), requests: map[string]chan request{}}
	r.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, got *http.Request) {
		body, err := io.ReadAll(got.Body)
		assert.NoError(t, err)
		r.at(strings.TrimPrefix(got.URL.Path, "/")) <- request{
			Method: got.Method, Query: got.URL.RawQuery, Body: string(body),
			Authorization: got.Header.Get("Authorization"), ContentType: got.Header.Get("Content-Type"),
			Metadata: got.Header.Get("Metadata"), AcceptsJSON: got.Header.Get("Accept") == "application/json",
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"access_token":%q,"expires_in":3600}`, r.token)
	}))
	t.Cleanup(r.Close)
	return r
}

func (r *recorder) at(path string) chan request {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.requests[path] == nil {
		r.requests[path] = make(chan request, 16)
	}
	return r.requests[path]
}

func (r *recorder) next(t *testing.T, path string) request {
	select {
	case got := <-r.at(path):
		return got
	case <-time.After(testTimeout):
		require.FailNow(t, "no request came", path)
		return request{}
	}
}

var (
	assertionField = regexp.MustCompile(`assertion=eyJ[\w.-]+`)
	uuidV4         = regexp.MustCompile(`^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$`)
)

// withAssertionDecoded verifies the request's assertion, and replaces it with its header and claims. It removes what
// differs between two signings: times become relative to iat, and a jti only says whether it is a UUID.
func (r request) withAssertionDecoded(t *testing.T, key crypto.PublicKey) request {
	r.Body = assertionField.ReplaceAllStringFunc(r.Body, func(field string) string {
		jwt := strings.TrimPrefix(field, "assertion=")
		parsed, err := jose.ParseSignedCompact(jwt, []jose.SignatureAlgorithm{jose.RS256, jose.ES256})
		require.NoError(t, err)
		payload, err := parsed.Verify(key)
		require.NoError(t, err)
		var claims map[string]any
		require.NoError(t, json.Unmarshal(payload, &claims))
		issued, _ := claims["iat"].(float64)
		assert.InDelta(t, time.Now().Unix(), issued, testTimeout.Seconds())
		for _, name := range []string{"iat", "nbf", "exp"} {
			moment, _ := claims[name].(float64)
			claims[name] = moment - issued
		}
		if id, ok := claims["jti"].(string); ok {
			claims["jti"] = uuidV4.MatchString(id)
		}
		header := parsed.Signatures[0].Protected
		return fmt.Sprint("assertion=", header.Algorithm, " ", header.KeyID, header.ExtraHeaders, claims)
	})
	return r
}
