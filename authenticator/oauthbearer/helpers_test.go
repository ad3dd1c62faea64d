package oauthbearer

import (
	"encoding/base64"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator"
)

// The examples of RFC 7628, sections 4.1 and 4.3.
const (
	rfcToken   = "vF9dft4qmTc2Nvb3RlckBhbHRhdmlzdGEuY29tCg=="
	rfcMessage = "bixhPXVzZXJAZXhhbXBsZS5jb20sAWhvc3Q9c2VydmVyLmV4YW1wbGUuY29tAXBvcnQ9" +
		"MTQzAWF1dGg9QmVhcmVyIHZGOWRmdDRx" +
		"bVRjMk52YjNSbGNrQmhiSFJoZG1semRHRXVZMjl0Q2c9PQEB"
	rfcRefusal = "eyJzdGF0dXMiOiJpbnZhbGlkX3Rva2VuIiwic2NvcGUiOiJleGFtcGxlX3Njb3Bl" +
		"Iiwib3BlbmlkLWNvbmZpZ3VyYXRpb24iOiJo" +
		"dHRwczovL2V4YW1wbGUuY29tLy53ZWxsLWtub3duL29wZW5pZC1jb25maWd1cmF0aW9uIn0="
	rfcAcknowledgement = "AQ=="
)

var private = authenticator.Link{Encrypted: true}

func decoded(t *testing.T, text string) []byte {
	t.Helper()
	data, err := base64.StdEncoding.DecodeString(text)
	require.NoError(t, err)
	return data
}

func mechanismOf(t *testing.T, source Source) authenticator.Mechanism {
	t.Helper()
	mechanism, err := New(Config{Source: source})
	require.NoError(t, err)
	return mechanism
}

// sent returns the token of a login, or of the renewal of a session that ends at sessionExpiry.
func sent(t *testing.T, mechanism authenticator.Mechanism, sessionExpiry time.Time) (string, error) {
	exchange, err := mechanism.Start(t.Context(), authenticator.Link{Encrypted: true, SessionExpiry: sessionExpiry})
	if err != nil {
		return "", err
	}
	opening, _, err := exchange.Step(t.Context(), nil)
	if err != nil {
		return "", err
	}
	login, err := parseMessage(string(opening))
	return login.bearer, err
}

func loginToken(t *testing.T, mechanism authenticator.Mechanism) string {
	t.Helper()
	bearer, err := sent(t, mechanism, time.Time{})
	require.NoError(t, err)
	return bearer
}

func loginError(t *testing.T, mechanism authenticator.Mechanism) error {
	t.Helper()
	_, err := sent(t, mechanism, time.Time{})
	require.Error(t, err)
	return err
}

func jwtUntil(expiry time.Time) string {
	return "e30." + base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"exp":%d}`, expiry.Unix())) + ".c2ln"
}
