package oauthbearer

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/klink/klink/linkerr"
)

const (
	// azureMetadataHost is Azure's Instance Metadata Service (IMDS). It is link-local, and has no HTTPS.
	azureMetadataHost = "169.254.169.254"
	azureMetadataURL  = "http://" + azureMetadataHost + "/metadata/identity/oauth2/token"
)

// AzureManagedIdentity fetches the tokens of the machine's managed identity from Azure's metadata service (IMDS).
// The query is sent as written, such as "api-version=2018-02-01&resource=https://NAMESPACE.servicebus.windows.net".
//
// If endpoint.URL is empty, the metadata service's standard URL is used. If endpoint.Transport is nil, no proxy is
// used, because a proxy would see the token or fetch its own machine's token. endpoint.Scope and
// endpoint.Parameters must be empty.
func AzureManagedIdentity(endpoint Endpoint, query string) Source {
	switch {
	case endpoint.Scope != "" || len(endpoint.Parameters) > 0:
		return Source{err: errors.New("a managed identity takes no scope or parameters: put the resource in the query")}
	case endpoint.URL == "" && query == "":
		return Source{err: errors.New("a managed identity needs a query with api-version and resource")}
	case strings.ContainsFunc(query, func(r rune) bool { return r <= ' ' || r > '~' || r == '#' }):
		return Source{err: errors.New("a managed identity's query must be URL-encoded, with no blank and no #")}
	}
	client, err := newMetadataClient(endpoint)
	if err != nil {
		return Source{err: err}
	}
	request := tokenRequest{query: query, header: http.Header{"Metadata": {"true"}}}
	return Source{fetch: func(ctx context.Context) (token, error) {
		fetched, status, err := client.fetch(ctx, request)
		if refusal, ok := errors.AsType[*linkerr.Error](err); ok && !refusal.Retriable {
			// The service answers 404 or 410 while it is being updated.
			refusal.Retriable = status == http.StatusNotFound || status == http.StatusGone
			refusal.Hint = "check that this machine has the managed identity, and the query's resource and client_id"
		}
		return fetched, err
	}}
}

func newMetadataClient(endpoint Endpoint) (endpointClient, error) {
	address := cmp.Or(endpoint.URL, azureMetadataURL)
	target, err := url.Parse(address)
	if err != nil || target.Scheme != "http" || target.Hostname() != azureMetadataHost || target.User != nil {
		if target, err = checkURL(address); err != nil {
			return endpointClient{}, err
		}
	}
	if endpoint.Transport == nil {
		endpoint.Transport = &http.Transport{DisableKeepAlives: true}
	}
	return newEndpointClient(target, endpoint)
}
