package oauth

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/certs"
	"github.com/klink/klink/config"
)

// recipes has a part of the request that each block of docs/oauth.md makes, in their order.
var recipes = []string{
	"&client_assertion=eyJ",
	"jwt-bearer&assertion=eyJ",
	"/tenant/oauth2/v2.0/token client_assertion_type=urn%3Aietf%3Aparams%3Aoauth%3Aclient-assertion-type%3Ajwt-bearer" +
		"&client_assertion=federated&grant_type=client_credentials&client_id=client" +
		"&scope=https%3A%2F%2FNAMESPACE.servicebus.windows.net%2F.default",
	"?api-version=2018-02-01&resource=https://NAMESPACE.servicebus.windows.net&client_id=CLIENT_ID",
	"/realms/REALM/protocol/openid-connect/token grant_type=client_credentials",
}

func TestTheManualsRecipesFetchAToken(t *testing.T) {
	page, err := os.ReadFile("../../docs/oauth.md")
	require.NoError(t, err)
	client, _, _ := strings.Cut(string(page), "\n## Server")
	blocks := regexp.MustCompile("(?s)```properties\r?\n(.*?)```").FindAllStringSubmatch(client, -1)
	require.Len(t, blocks, len(recipes))

	requests := make(chan string, len(recipes))
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request strings.Builder
		assert.NoError(t, r.Write(&request))
		_, body, _ := strings.Cut(request.String(), "\r\n\r\n")
		requests <- r.RequestURI + " " + body
		_, _ = fmt.Fprint(w, `{"access_token":"issued"}`)
	}))
	defer server.Close()
	trust := write(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	t.Setenv("AZURE_AUTHORITY_HOST", server.URL+"/")
	t.Setenv("AZURE_TENANT_ID", "tenant")
	t.Setenv("AZURE_CLIENT_ID", "client")
	t.Setenv("AZURE_FEDERATED_TOKEN_FILE", write(t, []byte("federated")))
	fillIn := strings.NewReplacer("https://login.example.com", server.URL,
		"KEY_FILE", write(t, newKey(t)), "CA_FILE", trust)

	for i, want := range recipes {
		text := fillIn.Replace(blocks[i][1])
		if strings.Contains(text, azureMetadata) {
			text += urlKey + "=" + server.URL + "\n"
		}
		require.Regexp(t, regexp.QuoteMeta(server.URL)+"|AZURE_AUTHORITY_HOST", text, "it must ask loopback")
		for _, saved := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")} {
			options := []config.Option{Option()}
			if !strings.Contains(text, trust) {
				options = append(options, config.WithDefaultTrustStore(certs.Source{Path: trust}))
			}
			cfg, err := config.Read(strings.NewReader(saved), options...)
			require.NoError(t, err)
			assert.Empty(t, cfg.Warnings)
			require.Equal(t, []string{"issued"}, fields(t, cfg))
			assert.Contains(t, <-requests, want)
		}
	}
}
