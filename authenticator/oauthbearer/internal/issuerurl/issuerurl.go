// Package issuerurl checks the URL of a token endpoint or of a key set.
package issuerurl

import (
	"errors"
	"net/netip"
	"net/url"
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
