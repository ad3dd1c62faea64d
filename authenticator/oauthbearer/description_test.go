package oauthbearer

import (
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/internal/testkit/leaktest"
)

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
			assert.NoError(t, json.NewEncoder(w).Encode(map[string]string{"error": "invalid_client", "error_description": description}))
		})
		err := loginError(t, mechanismOf(t, ClientCredentials(Endpoint{URL: address + "?key=hunter2"}, "id", secret)))
		require.ErrorContains(t, err, want)
		for _, hidden := range []string{secret[:8], "hunter2", header[14:26]} {
			assert.NotContains(t, err.Error(), hidden)
		}
	}
}
