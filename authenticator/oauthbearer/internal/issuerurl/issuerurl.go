// Package issuerurl checks the URL of a token endpoint or of a key set.
package issuerurl

import (
	"errors"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// The errors of [Parse]. Callers replace them with messages that say which URL is wrong.
var (
	ErrMalformed = errors.New("not an HTTP URL")
	ErrCleartext = errors.New("HTTP without TLS outside loopback")
)

// Parse accepts https, and http on loopback. The result has its host in lower case.
func Parse(text string) (*url.URL, error) {
	target, err := url.Parse(text)
	if err != nil || target.Hostname() == "" || target.Scheme != "https" && target.Scheme != "http" {
		return nil, ErrMalformed
	}
	target.Host = strings.ToLower(target.Host)
	ip, _ := netip.ParseAddr(target.Hostname())
	if target.Scheme == "http" && target.Hostname() != "localhost" && !ip.IsLoopback() {
		return nil, ErrCleartext
	}
	return target, nil
}

// Secrets returns the values in the URL's query, which may be secrets.
func Secrets(target *url.URL) (secrets []string) {
	const shortestSecret = 6 // A shorter value, as in v=2, would match most texts.
	for _, values := range target.Query() {
		values = slices.DeleteFunc(values, func(value string) bool { return len(value) < shortestSecret })
		secrets = append(secrets, values...)
	}
	return secrets
}
