package oauth

import (
	"strings"

	"github.com/klink/klink/authenticator/oauthbearer"
	"github.com/klink/klink/config"
)

const (
	metadataKey   = prefix + "metadata.authentication.type"
	azureMetadata = "azure_imds"
)

func managedIdentity(s config.Settings) (choice, error) {
	if err := s.CheckLocalSecret(metadataKey, "Azure's managed identity"); err != nil {
		return choice{}, err
	}
	given, err := pairs(s, configKey, strings.Split(s.Get(configKey), ","))
	if err != nil {
		return choice{}, err
	}
	query := given["query"]
	if delete(given, "query"); len(given) > 0 {
		return choice{}, s.Errorf(configKey, "takes only query=… with %s", azureMetadata)
	}
	endpoint, err := metadataEndpoint(s)
	if err != nil {
		return choice{}, err
	}
	// If the URL is invalid even without the query, an error should point at the URL.
	key := configKey
	if endpoint.URL != "" && checkSource(oauthbearer.AzureManagedIdentity(endpoint, "")) != nil {
		key = urlKey
	}
	return choice{source: oauthbearer.AzureManagedIdentity(endpoint, query), key: key}, nil
}

func metadataEndpoint(s config.Settings) (oauthbearer.Endpoint, error) {
	direct, err := transportFor(s)
	direct.proxy = nil // A proxy would see the token, or fetch the token of the proxy's own machine.
	return oauthbearer.Endpoint{URL: s.Get(urlKey), Timeout: requestTimeout(s), Transport: direct}, err
}
