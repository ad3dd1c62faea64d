package oauth_test

import (
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/certs"
	"github.com/klink/klink/config"
	"github.com/klink/klink/config/oauth"
)

func TestDefaultTrustStoreAppliesToTheTokenEndpoint(t *testing.T) {
	endpoint := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"access_token":"issued"}`)
	}))
	defer endpoint.Close()
	store := certs.Source{
		Content: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: endpoint.Certificate().Raw}),
	}
	cfg, err := config.FromMap(map[string]string{
		"security.protocol": "SASL_SSL", "sasl.mechanism": "OAUTHBEARER",
		"sasl.oauthbearer.token.endpoint.url":               endpoint.URL,
		"sasl.oauthbearer.client.credentials.client.id":     "id",
		"sasl.oauthbearer.client.credentials.client.secret": "secret",
	}, oauth.Option(), config.WithDefaultTrustStore(store))
	require.NoError(t, err)
	exchange, err := cfg.SASL.Start(t.Context(), authenticator.Link{Encrypted: true})
	require.NoError(t, err)
	message, _, err := exchange.Step(t.Context(), nil)
	require.NoError(t, err)
	assert.Contains(t, string(message), "Bearer issued")
}
