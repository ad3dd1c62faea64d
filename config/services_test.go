package config_test

import (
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
	"github.com/klink/klink/config/oauth"
	"github.com/klink/klink/internal/testkit/tlstest"
)

// The blocks of docs/services.md, in their order. The login is the start of the first SASL message, or else
// the certificate's subject. The clouds' own logins have no protocol here: cmd/klink's tests log in with those.
var services = []struct{ name, protocol, mechanism, login string }{
	{"Confluent, API key", "SASL_SSL", "PLAIN", "\x00API_KEY\x00API_SECRET"},
	{"Confluent, OAuth", "SASL_SSL", "OAUTHBEARER",
		"n,,\x01auth=Bearer CLIENT_ID\x01identityPoolId=POOL_ID\x01logicalCluster=CLUSTER_ID\x01\x01"},
	{"MSK, SCRAM", "SASL_SSL", "SCRAM-SHA-512", "n,,n=USER,r="},
	{"MSK, mutual TLS", "SSL", "", "CN=orders"},
	{"MSK, IAM", "", "AWS_MSK_IAM", ""},
	{"MSK, IAM with a token", "", "OAUTHBEARER", ""},
	{"Google", "", "OAUTHBEARER", ""},
	{"Event Hubs, connection string", "SASL_SSL", "PLAIN",
		"\x00$ConnectionString\x00Endpoint=sb://NAMESPACE.servicebus.windows.net/;" +
			"SharedAccessKeyName=POLICY;SharedAccessKey=KEY"},
	{"Event Hubs, Entra ID", "SASL_SSL", "OAUTHBEARER", "n,,\x01auth=Bearer CLIENT_ID\x01\x01"},
	{"Redpanda", "SASL_SSL", "SCRAM-SHA-256", "n,,n=USER,r="},
}

func TestTheManualsServicesLoad(t *testing.T) {
	page, err := os.ReadFile("../docs/services.md")
	require.NoError(t, err)
	blocks := regexp.MustCompile("(?s)```properties\r?\n(.*?)```").FindAllStringSubmatch(string(page), -1)
	require.Len(t, blocks, len(services))

	// It stands in for each token endpoint, and gives a client its own id for a token.
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		id, _, _ := r.BasicAuth()
		_, _ = fmt.Fprintf(w, `{"access_token":%q}`, id)
	}))
	defer issuer.Close()
	identity, err := tlstest.NewCA(t, "private").Issue(certs.Leaf{CommonName: "orders"})
	require.NoError(t, err)
	keyStore, err := certs.EncodePEM(identity)
	require.NoError(t, err)

	for i, want := range services {
		t.Run(want.name, func(t *testing.T) {
			text := strings.ReplaceAll(blocks[i][1], "KEY_STORE", write(t, string(keyStore)))
			if want.protocol == "" {
				_, err := config.Read(strings.NewReader(text))
				require.ErrorContains(t, err, "needs the option")
				assert.Contains(t, text, "sasl.mechanism="+want.mechanism)
				return
			}
			cfg := read(t, text, oauth.Option())
			assert.Empty(t, cfg.Warnings)
			assert.Len(t, cfg.Brokers, 1)
			require.Equal(t, want.protocol, cfg.Protocol())
			if want.mechanism == "" {
				assert.Equal(t, want.login, cfg.TLS.Certificates[0].Leaf.Subject.String())
				return
			}
			require.Equal(t, want.mechanism, cfg.SASL.Name())
			if want.mechanism == "OAUTHBEARER" {
				cfg = read(t, text, oauth.Option(), override("sasl.oauthbearer.token.endpoint.url", issuer.URL))
			}
			assert.Regexp(t, "^"+regexp.QuoteMeta(want.login), opening(t, cfg))
		})
	}
}
