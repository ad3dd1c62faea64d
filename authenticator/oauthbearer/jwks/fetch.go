package jwks

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"

	"github.com/klink/klink/authenticator/oauthbearer/internal/issuerurl"
	"github.com/klink/klink/internal/limited"
	"github.com/klink/klink/internal/text/redact"
)

// maxKeySetSize is about fifty times the size of a large issuer's key set.
const maxKeySetSize = 1 << 20

func fromFile(path string) (func(context.Context) (keySet, error), error) {
	path, err := filepath.Abs(path) // The working directory may change.
	return func(context.Context) (keySet, error) {
		data, err := limited.ReadRegular(path, maxKeySetSize)
		var keys keySet
		if err == nil {
			keys, err = parseKeySet(data)
		}
		if err != nil {
			// The path is not shown. A stray backslash in a settings file can join it to the next line,
			// which may hold a secret.
			return nil, fmt.Errorf("the file of keys cannot be used: %w", limited.WithoutPath(err))
		}
		return keys, nil
	}, err
}

// fromURL shows only the host in errors, since the rest of the URL may hold a secret.
func fromURL(address string, transport http.RoundTripper) (func(context.Context) (keySet, error), error) {
	target, err := issuerurl.Parse(address)
	switch {
	case errors.Is(err, issuerurl.ErrCleartext):
		return nil, errors.New("the URL of the keys must use https unless it is on loopback, " +
			"or anyone on the way could supply keys")
	case err != nil:
		return nil, errors.New("the keys need a URL such as https://login.example.com/keys")
	}
	if transport == nil {
		transport = &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	}
	client := &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return func(ctx context.Context) (keySet, error) {
		keys, err := download(ctx, client, address)
		if withURL, ok := errors.AsType[*url.Error](err); ok {
			err = withURL.Err
		}
		if err == nil {
			return keys, nil
		}
		// net/http quotes a reply that it cannot parse, and the reply may repeat the query.
		isQuoted := func(secret string) bool { return redact.Password(secret)(err.Error()) == "" }
		if slices.ContainsFunc(issuerurl.Secrets(target), isQuoted) {
			err = errors.New("the request failed")
		}
		return nil, fmt.Errorf("the key set at %s cannot be fetched: %w", target.Host, err)
	}, nil
}

func download(ctx context.Context, client *http.Client, address string) (keySet, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "application/json, application/jwk-set+json")
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the answer is %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	data, err := limited.Read(response.Body, maxKeySetSize)
	if err != nil {
		return nil, err
	}
	return parseKeySet(data)
}
