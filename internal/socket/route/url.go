package route

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
)

const (
	// maxURL leaves room for a token as the password of an HTTP proxy.
	maxURL = 8 << 10
	// maxSOCKSField is the longest user name, and the longest password, in RFC 1929.
	maxSOCKSField = 255

	schemeSOCKS5 = "socks5"
	schemeHTTP   = "http"
)

// URL is a proxy's URL as the user wrote it. The zero URL means no proxy.
type URL struct {
	// text is a pointer so that fmt cannot print it, even from an unexported field, where fmt calls no method.
	text *string
}

// NewURL keeps text without checking it. An empty text gives the zero URL.
func NewURL(text string) URL {
	if text == "" {
		return URL{}
	}
	return URL{&text}
}

// String returns the scheme, the host and the port. It shows no part of a malformed URL.
func (u URL) String() string {
	switch proxy, err := u.parse(); {
	case err != nil:
		return "<malformed URL>"
	case proxy == nil:
		return ""
	default:
		return proxy.String()
	}
}

// Check returns an error if the URL is not valid. The error's text has no subject: the caller puts the setting's name
// before it.
func (u URL) Check() error {
	_, err := u.parse()
	return err
}

// proxy is a URL that has been checked.
type proxy struct {
	scheme, addr string
	login        *url.Userinfo // nil without a user
}

// String omits the user name as well as the password, because some proxies take a token as the user name.
func (p *proxy) String() string { return p.scheme + "://" + p.addr }

// parse returns nil for the zero URL. Its errors quote nothing: in a malformed URL, any part may be the password.
func (u URL) parse() (*proxy, error) {
	if u.text == nil {
		return nil, nil
	}
	if len(*u.text) > maxURL {
		return nil, fmt.Errorf("is longer than %d KiB", maxURL>>10)
	}
	scheme, _, _ := strings.Cut(*u.text, "://")
	switch scheme = strings.ToLower(scheme); scheme {
	case schemeSOCKS5, schemeHTTP:
	case "socks5h": // This is curl's name for SOCKS5 in which the proxy resolves names.
		scheme = schemeSOCKS5
	case "https":
		return nil, errors.New("starts with https://, and klink cannot speak TLS to a proxy: " +
			"use its http:// or socks5:// port")
	default:
		return nil, errors.New("must start with socks5:// or http://")
	}
	// A / ? or # in a password ends the host early. The start of the password could then be parsed as a port.
	parsed, err := url.Parse(*u.text)
	if err != nil || strings.TrimPrefix(parsed.Path, "/") != "" || strings.ContainsAny(*u.text, "?#") {
		return nil, fmt.Errorf("is not %s://[USER:PASSWORD@]HOST:PORT: "+
			"percent-encode any punctuation in the user and the password", scheme)
	}
	addr, ok := canonical(parsed.Host)
	if !ok {
		return nil, fmt.Errorf("needs a host and a port, as in %s://proxy.example.com:1080", scheme)
	}
	if err := checkLogin(scheme, parsed.User); err != nil {
		return nil, err
	}
	return &proxy{scheme: scheme, addr: addr, login: parsed.User}, nil
}

func checkLogin(scheme string, login *url.Userinfo) error {
	password, _ := login.Password()
	switch user := login.Username(); {
	case login != nil && user == "":
		return errors.New("has an @ and no user name")
	case scheme == schemeSOCKS5 && max(len(user), len(password)) > maxSOCKSField:
		return fmt.Errorf("has a user name or a password of more than %d bytes, which SOCKS5 cannot send",
			maxSOCKSField)
	case scheme == schemeHTTP && strings.Contains(user, ":"):
		return errors.New("has a colon in the user name, which HTTP cannot send")
	default:
		return nil
	}
}
