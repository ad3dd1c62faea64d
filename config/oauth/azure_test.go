package oauth

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/oauthbearer"
	"github.com/klink/klink/config"
)

const azure = metadataKey + "=azure_imds\n"

// Go never uses a proxy for loopback, and no test may ask another address. So this one looks at the transport.
func TestOnlyTheMetadataServiceIsAskedWithoutAProxy(t *testing.T) {
	_, err := config.Read(strings.NewReader(head), config.WithMechanism(mechanismName,
		func(s config.Settings) (authenticator.Mechanism, error) {
			endpoint, err := metadataEndpoint(s)
			require.NoError(t, err)
			require.IsType(t, transport{}, endpoint.Transport)
			assert.Nil(t, endpoint.Transport.(transport).proxy)
			assert.Empty(t, endpoint.URL, "oauthbearer has the default")

			usual, err := transportFor(s)
			require.NoError(t, err)
			assert.NotNil(t, usual.proxy)
			return oauthbearer.New(oauthbearer.Config{Source: oauthbearer.Static("unused")})
		}))
	require.NoError(t, err)
}

// Loading fetches nothing, so no endpoint is contacted.
func TestManagedIdentitySettingThatCannotBeHonouredNamesItsKey(t *testing.T) {
	for text, want := range map[string]string{
		"":                                configKey + ": a managed identity needs a query",
		configKey + "=params=hunter2":     configKey + ": takes only query=",
		configKey + "=query=a=b c":        configKey + ": a managed identity's query",
		urlKey + "=http://login.invalid/": urlKey + ": the token endpoint must use https",
		strimzi(`oauth.access.token="a"`): metadataKey + ": is set together",
	} {
		assert.Contains(t, refusal(t, azure+text), want)
	}
}
