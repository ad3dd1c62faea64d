package cloudtest

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// The keys of the user alice, and the token of a web identity.
const (
	AccessKeyID      = "AKIAALICE0123456789Q"
	SecretAccessKey  = "wJalrXUtn7MDENGbPxRfiCY0secret0of0alice"
	WebIdentityToken = "eyJ3ZWIiOiJpZGVudGl0eSJ9.8Hq2kVx0Zr5Tn1Lm"
)

// AWS is an account with the user alice. Its STS grants every role but one whose name is "denied". Its brokers
// are in us-east-1.
type AWS struct {
	// STSURL is the value for AWS_ENDPOINT_URL_STS.
	STSURL string
	// Lifetime is how long the credentials that STS issues are valid. Set it before the first request.
	Lifetime time.Duration

	mu       sync.Mutex
	keys     map[string]key
	requests []STSRequest
}

type key struct {
	secret, token, principal string
	expiry                   time.Time
}

// STSRequest is a request for a role.
type STSRequest struct {
	Form url.Values
	// Caller is the principal whose key id is in the signature, and Region is the signature's.
	Caller, Region string
}

// StartAWS starts the account's STS, until the test ends.
func StartAWS(t *testing.T) *AWS {
	account := &AWS{
		Lifetime: time.Hour,
		keys:     map[string]key{AccessKeyID: {secret: SecretAccessKey, principal: "alice"}},
	}
	server := httptest.NewServer(http.HandlerFunc(account.serveSTS))
	t.Cleanup(server.Close)
	account.STSURL = server.URL
	return account
}

// UseAWS is [StartAWS], and has the SDK of this process use that STS and alice's keys.
func UseAWS(t *testing.T) *AWS {
	account := StartAWS(t)
	t.Setenv("AWS_ENDPOINT_URL_STS", account.STSURL)
	t.Setenv("AWS_ACCESS_KEY_ID", AccessKeyID)
	t.Setenv("AWS_SECRET_ACCESS_KEY", SecretAccessKey)
	return account
}

// Requests returns what STS has been asked.
func (a *AWS) Requests() []STSRequest {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.requests)
}

// Issue returns new temporary credentials for a principal.
func (a *AWS) Issue(principal string) (id, secret, token string, expiry time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	id, secret, token = "ASIA"+rand.Text()[:16], rand.Text(), rand.Text()+"+/= "+rand.Text()
	expiry = time.Now().Add(a.Lifetime)
	a.keys[id] = key{secret, token, principal, expiry}
	return id, secret, token, expiry
}

var credentialScope = regexp.MustCompile(`Credential=(\w+)/\d+/([\w-]+)/sts/`)

func (a *AWS) serveSTS(w http.ResponseWriter, r *http.Request) {
	_ = r.ParseForm() // A bad form has no role, and is refused.
	request := STSRequest{Form: r.PostForm}
	a.mu.Lock()
	if scope := credentialScope.FindStringSubmatch(r.Header.Get("Authorization")); scope != nil {
		request.Caller, request.Region = a.keys[scope[1]].principal, scope[2]
	}
	a.requests = append(a.requests, request)
	a.mu.Unlock()

	role, webToken := path.Base(r.PostForm.Get("RoleArn")), r.PostForm.Get("WebIdentityToken")
	if role == "denied" || role == "." || request.Caller == "" && strings.TrimSpace(webToken) != WebIdentityToken {
		w.WriteHeader(http.StatusForbidden)
		// It quotes the request's secrets, as the real STS does when a signature is wrong.
		_, _ = fmt.Fprintf(w,
			"<ErrorResponse><Error><Code>AccessDenied</Code><Message>%s %s</Message></Error></ErrorResponse>",
			webToken, r.Header.Get("Authorization"))
		return
	}
	id, secret, token, expiry := a.Issue(role + "/" + r.PostForm.Get("RoleSessionName"))
	_, _ = fmt.Fprintf(w, `<%[1]sResponse><%[1]sResult><Credentials>
		<AccessKeyId>%s</AccessKeyId><SecretAccessKey>%s</SecretAccessKey>
		<SessionToken>%s</SessionToken><Expiration>%s</Expiration>
		</Credentials></%[1]sResult></%[1]sResponse>`,
		r.PostForm.Get("Action"), id, secret, token, expiry.UTC().Format(time.RFC3339Nano))
}
