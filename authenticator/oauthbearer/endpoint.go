package oauthbearer

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/klink/klink/authenticator/oauthbearer/internal/issuerurl"
	"github.com/klink/klink/internal/limited"
	"github.com/klink/klink/internal/text/redact"
	"github.com/klink/klink/linkerr"
)

// errorCodes are the error codes of RFC 6749. Any other code is not shown, because it may quote the request.
var errorCodes = strings.Fields(`invalid_request invalid_client invalid_grant unauthorized_client
	unsupported_grant_type invalid_scope access_denied server_error temporarily_unavailable`)

// Endpoint is the token endpoint of an OAuth 2.0 or OpenID Connect provider.
type Endpoint struct {
	// URL must use HTTPS, unless its host is localhost or a loopback address. A redirect is an error.
	URL string
	// Scope lists the scopes to ask for, separated by spaces. It may be empty.
	Scope string
	// Parameters are added to each request, such as "audience". A parameter replaces the grant's own parameter of the
	// same name, such as "grant_type". Errors may show their values.
	Parameters map[string]string
	// Unescaped sends the client's id and secret without the URL encoding that RFC 6749 requires. With
	// [ClientCredentials], it also applies to the scope. Kafka's clients send them unescaped by default.
	Unescaped bool
	// Timeout bounds one request. Zero means 30 s.
	Timeout time.Duration
	// Transport makes the requests. The default trusts the system's CAs, uses the proxy that the environment names, and
	// keeps no connection open.
	Transport http.RoundTripper
}

// endpointClient sends the requests of every grant, and those for a managed identity.
type endpointClient struct {
	target *url.URL
	http   *http.Client
}

// tokenRequest is a POST of form, or a GET if form is empty.
type tokenRequest struct {
	form string
	// query is added to that of the endpoint's URL.
	query  string
	header http.Header
	// secrets are kept out of errors.
	secrets []string
}

func newEndpointClient(target *url.URL, endpoint Endpoint) (endpointClient, error) {
	if endpoint.Timeout < 0 {
		return endpointClient{}, errors.New("the token endpoint's timeout is negative")
	}
	client := &http.Client{
		Transport:     endpoint.Transport,
		Timeout:       cmp.Or(endpoint.Timeout, callTimeout),
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	if client.Transport == nil {
		client.Transport = &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	}
	return endpointClient{target, client}, nil
}

// fetch also returns the reply's HTTP status, which is 0 if there was no reply.
func (c endpointClient) fetch(ctx context.Context, r tokenRequest) (fetched token, status int, err error) {
	secrets := slices.Concat(r.secrets, issuerurl.Secrets(c.target))
	address := *c.target
	if r.query != "" {
		address.RawQuery = strings.TrimPrefix(address.RawQuery+"&"+r.query, "&")
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), strings.NewReader(r.form))
	if err != nil {
		return token{}, 0, unreachable(c.target, err, secrets)
	}
	maps.Copy(request.Header, r.header)
	request.Header.Set("Accept", "application/json")
	if r.form != "" {
		request.Method = http.MethodPost
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		request.Header.Set("Cache-Control", "no-cache")
	}
	asked := time.Now()
	response, err := c.http.Do(request)
	if err != nil {
		return token{}, 0, unreachable(c.target, err, secrets)
	}
	defer response.Body.Close()
	fetched, err = readReply(response, asked, filterFor(secrets))
	return fetched, response.StatusCode, err
}

// filterFor returns a filter that removes the secrets from an endpoint's text.
func filterFor(secrets []string) redact.Filter {
	return func(text string) string {
		for _, secret := range secrets {
			text = redact.Token(secret)(text)
		}
		return text
	}
}

// checkURL does not quote the URL, which may hold a secret.
func checkURL(text string) (*url.URL, error) {
	target, err := issuerurl.Parse(text)
	switch {
	case errors.Is(err, issuerurl.ErrCleartext):
		return nil, errors.New("the token endpoint must use https unless it is on loopback, " +
			"or anyone on the way could read the secret")
	case err != nil:
		return nil, errors.New("the token endpoint must be a URL such as https://login.example.com/token")
	case target.User != nil:
		return nil, errors.New("the token endpoint's URL must not hold a user or a password")
	}
	return target, nil
}

func unreachable(target *url.URL, err error, secrets []string) error {
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	// net/http quotes a reply that it cannot parse, and the reply may repeat a secret. A certificate error is safe to
	// show, because the endpoint has not received the request.
	unverified := errors.As(err, new(*tls.CertificateVerificationError))
	isQuoted := func(secret string) bool { return redact.Password(secret)(err.Error()) == "" }
	if !unverified && slices.ContainsFunc(secrets, isQuoted) {
		err = errors.New("the request failed")
	}
	failure := fmt.Errorf("no answer from the token endpoint at %s: %w", target.Host, err)
	if unverified {
		return failure
	}
	return transientError{failure}
}

func readReply(response *http.Response, asked time.Time, withoutSecrets redact.Filter) (token, error) {
	var reply struct {
		AccessToken string      `json:"access_token"`
		IDToken     string      `json:"id_token"`
		Refresh     string      `json:"refresh_token"`
		ExpiresIn   json.Number `json:"expires_in"`
		Error       string      `json:"error"`
		Description string      `json:"error_description"`
	}
	body, err := limited.Read(response.Body, maxReadSize)
	isJSON := json.Unmarshal(body, &reply) == nil
	bearer := cmp.Or(reply.AccessToken, reply.IDToken)
	switch {
	case response.StatusCode != http.StatusOK && response.StatusCode != http.StatusCreated,
		reply.Error != "" && bearer == "":
		description := withoutSecrets(reply.Description)
		return token{}, transientError{endpointRefusal(response.StatusCode, reply.Error, description)}
	case errors.Is(err, limited.TooLargeError(maxReadSize)):
		return token{}, fmt.Errorf("the token endpoint's reply cannot be read: %w", err)
	case err != nil:
		return token{}, transientError{fmt.Errorf("the token endpoint's reply was cut off: %w", err)}
	case !isJSON || bearer == "":
		return token{}, errors.New("the token endpoint's reply is not JSON with an access_token")
	}
	var expiry time.Time
	if lifetime, _ := reply.ExpiresIn.Float64(); lifetime > 0 {
		expiry = asked.Add(seconds(lifetime))
	}
	fetched, err := newToken(bearer, expiry)
	fetched.refreshToken = reply.Refresh
	return fetched, err
}

// endpointRefusal returns the error for a refused request. It shows the start of description, so the caller must remove
// any secret from that first.
func endpointRefusal(status int, code, description string) error {
	answer := strings.TrimSpace(fmt.Sprintf("%d %s", status, http.StatusText(status)))
	if slices.Contains(errorCodes, code) {
		answer += ": " + code
	}
	if description != "" {
		answer += fmt.Sprintf(": %.300q", description)
	}
	failure := linkerr.Errorf(linkerr.CredentialsUnavailable, "the token endpoint answered %s", answer)
	switch {
	case status >= http.StatusInternalServerError,
		status == http.StatusRequestTimeout, status == http.StatusTooManyRequests:
	// These stay retriable.
	case status >= http.StatusMultipleChoices && status < http.StatusBadRequest:
		failure.Retriable = false
		failure.Hint = "a redirect could take the secret elsewhere, so none is followed: give the final URL"
	default:
		failure.Retriable, failure.Hint = false, "check the endpoint's URL, the client's credentials, and the scope"
	}
	return failure
}
