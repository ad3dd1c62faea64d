package google

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"cloud.google.com/go/compute/metadata"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"
)

const (
	scope       = "https://www.googleapis.com/auth/cloud-platform"
	tokenHeader = `{"typ":"JWT","alg":"GOOG_OAUTH2_TOKEN"}`

	// principalVariable names the account if the credentials do not, as with a federated identity.
	principalVariable = "GOOGLE_MANAGED_KAFKA_AUTH_PRINCIPAL"
)

// impersonatedAccount finds the e-mail address in a service_account_impersonation_url.
var impersonatedAccount = regexp.MustCompile(`/serviceAccounts/([^/]+):generateAccessToken$`)

// tokenSource fetches the tokens of one mechanism.
type tokenSource struct {
	// foundFile is set once the credentials have come from a file.
	foundFile atomic.Bool
}

// fetch looks up the credentials again at each call, for two reasons. It then sees a key file that has been
// replaced. It also gets a new access token, whereas the library would reuse the last one until shortly before it
// expires.
func (s *tokenSource) fetch(ctx context.Context) (bearer string, expiry time.Time, err error) {
	requests := &recorder{ctx: ctx}
	// A redirect could take the secret elsewhere.
	noRedirects := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	ctx = context.WithValue(ctx, oauth2.HTTPClient, &http.Client{Transport: requests, CheckRedirect: noRedirects})

	credentials, err := google.FindDefaultCredentials(ctx, scope)
	if err != nil {
		return "", time.Time{}, noCredentials()
	}
	// If gcloud's file is gone or cannot be read, the library silently uses the machine's account.
	if credentials.JSON != nil {
		s.foundFile.Store(true)
	} else if s.foundFile.Load() {
		return "", time.Time{}, lostFile()
	}
	access, err := credentials.TokenSource.Token()
	if err != nil || access.AccessToken == "" || access.Expiry.IsZero() {
		return "", time.Time{}, requests.explain(err)
	}
	subject := cmp.Or(strings.TrimSpace(os.Getenv(principalVariable)), accountInFile(credentials.JSON), userOf(access))
	if subject == "" && credentials.JSON == nil {
		if subject, err = metadata.EmailWithContext(ctx, "default"); err != nil {
			return "", time.Time{}, requests.explain(err)
		}
	}
	if subject == "" {
		return "", time.Time{}, noSubject()
	}
	return wrap(access, subject), access.Expiry, nil
}

// accountInFile returns the service account that a file of credentials logs in as, or "".
func accountInFile(content []byte) string {
	var file struct {
		Email            string `json:"client_email"`
		ImpersonationURL string `json:"service_account_impersonation_url"`
	}
	_ = json.Unmarshal(content, &file) // The library has parsed it, unless there is no file.
	if found := impersonatedAccount.FindStringSubmatch(file.ImpersonationURL); found != nil {
		return found[1]
	}
	return file.Email
}

// userOf returns the e-mail address in the ID token that comes with a person's access token, or "". The ID token needs
// no verification, because the broker authenticates the access token.
func userOf(access *oauth2.Token) string {
	idToken, _ := access.Extra("id_token").(string)
	parts := strings.Split(idToken, ".")
	if len(parts) != 3 {
		return ""
	}
	var claims struct {
		Email string `json:"email"`
	}
	payload, err := base64.RawURLEncoding.DecodeString(parts[1])
	if err != nil || json.Unmarshal(payload, &claims) != nil {
		return ""
	}
	return claims.Email
}

// wrap returns the bearer token that Google's brokers expect: a JWT with the access token instead of a signature.
func wrap(access *oauth2.Token, subject string) string {
	claims, _ := json.Marshal(struct { // Numbers and strings cannot fail.
		Expiry   int64  `json:"exp"`
		IssuedAt int64  `json:"iat"`
		Scope    string `json:"scope"`
		Subject  string `json:"sub"`
	}{access.Expiry.Unix(), time.Now().Unix(), "kafka", subject})
	encode := base64.RawURLEncoding.EncodeToString
	return encode([]byte(tokenHeader)) + "." + encode(claims) + "." + encode([]byte(access.AccessToken))
}
