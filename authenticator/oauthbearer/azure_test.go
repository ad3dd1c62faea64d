package oauthbearer

import (
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/linkerr"
)

// No test may ask the real address, so this one only looks at the client.
func TestMetadataClientHasAzuresAddressAndNoProxy(t *testing.T) {
	client, err := newMetadataClient(Endpoint{})
	require.NoError(t, err)
	assert.Equal(t, "http://169.254.169.254/metadata/identity/oauth2/token", client.target.String())
	require.IsType(t, &http.Transport{}, client.http.Transport)
	assert.Nil(t, client.http.Transport.(*http.Transport).Proxy)
}

// Making a source fetches nothing, so none of these is contacted.
func TestManagedIdentityRefusesBadArguments(t *testing.T) {
	const loopback = "http://127.0.0.1:1/"
	for want, source := range map[string]Source{
		"must use https":  AzureManagedIdentity(Endpoint{URL: "http://" + azureMetadataHost + ".invalid/"}, "a=b"),
		"needs a query":   AzureManagedIdentity(Endpoint{}, ""),
		"URL-encoded":     AzureManagedIdentity(Endpoint{URL: loopback}, "resource=a b"),
		"takes no scope":  AzureManagedIdentity(Endpoint{URL: loopback, Scope: "a"}, "a=b"),
		"hold a user or ": AzureManagedIdentity(Endpoint{URL: "http://a@127.0.0.1:1/"}, "a=b"),
	} {
		assert.ErrorContains(t, source.err, want)
	}
}

func TestManagedIdentityAsksWithItsQueryAndHeader(t *testing.T) {
	leaktest.Check(t)
	address := serve(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "GET /token?v=1&resource=https://a true",
			r.Method+" "+r.RequestURI+" "+r.Header.Get("Metadata"))
		_, _ = io.WriteString(w, `{"access_token":"issued","refresh_token":"","expires_in":"3599","expires_on":"1"}`)
	})
	fetched, err := AzureManagedIdentity(Endpoint{URL: address + "/token?v=1"}, "resource=https://a").fetch(t.Context())
	require.NoError(t, err)
	assert.Equal(t, "issued", fetched.bearer)
	assert.WithinDuration(t, time.Now().Add(time.Hour), fetched.expiry, time.Minute)
}

func TestManagedIdentityRetriesWhileTheServiceIsUpdated(t *testing.T) {
	leaktest.Check(t)
	for status, retried := range map[int]bool{400: false, 403: false, 404: true, 410: true, 429: true, 500: true} {
		address := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			_, _ = io.WriteString(w, `{"error":"invalid_request","error_description":"api://kafka is unknown"}`)
		})
		_, err := AzureManagedIdentity(Endpoint{URL: address}, "resource=api://kafka").fetch(t.Context())
		assert.ErrorIs(t, err, linkerr.CredentialsUnavailable)
		assert.ErrorContains(t, err, "api://kafka is unknown")
		assert.Equal(t, retried, isTransient(err), status)
	}
}
