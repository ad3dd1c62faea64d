package cloudtest

import (
	"context"
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/oauthbearer"
)

// The accounts of [Google], and the refresh token of the person.
const (
	ServiceAccount = "orders@project.iam.gserviceaccount.com"
	MachineAccount = "machine@project.iam.gserviceaccount.com"
	Person         = "alice@example.com"
	RefreshToken   = "1//0gRk7Qw2Zx9Lp4Vt6Hn8Jm"

	googleScope = "https://www.googleapis.com/auth/cloud-platform"
)

// Google is a token endpoint at /token, an impersonation endpoint and a metadata server, all at one URL.
type Google struct {
	URL string
	// KeyFile is the content of the key file of [ServiceAccount].
	KeyFile string
	// Lifetime is how long access tokens are valid, in whole seconds. Set it before the first request.
	Lifetime time.Duration

	key    *rsa.PrivateKey
	mu     sync.Mutex
	issued map[string]authenticator.Identity
}

var googleKey = sync.OnceValues(func() (*rsa.PrivateKey, error) { return rsa.GenerateKey(rand.Reader, 2048) })

// StartGoogle starts the endpoints, until the test ends.
func StartGoogle(t *testing.T) *Google {
	key, err := googleKey()
	require.NoError(t, err)
	g := &Google{Lifetime: time.Hour, key: key, issued: map[string]authenticator.Identity{}}

	const machine = "GET /computeMetadata/v1/instance/service-accounts/default/"
	routes := http.NewServeMux()
	routes.HandleFunc("POST /token", g.serveToken)
	routes.HandleFunc("POST /v1/projects/-/serviceAccounts/{call}", g.serveImpersonation)
	routes.HandleFunc(machine+"token", func(w http.ResponseWriter, _ *http.Request) { g.grant(w, MachineAccount, "") })
	routes.HandleFunc(machine+"email", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprint(w, MachineAccount)
	})
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)

	block := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})
	g.URL = server.URL
	g.KeyFile = fmt.Sprintf(`{"type":"service_account","client_email":%q,"private_key":%q,"token_uri":%q}`,
		ServiceAccount, block, g.URL+"/token")
	return g
}

// Issued returns how many access tokens have been issued.
func (g *Google) Issued() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return len(g.issued)
}

func (g *Google) issue(account string) (token string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	token = "ya29." + rand.Text()
	g.issued[token] = authenticator.Identity{Principal: account, Expiry: time.Now().Add(g.Lifetime)}
	return token
}

func (g *Google) owner(token string) (authenticator.Identity, bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	identity, known := g.issued[token]
	return identity, known
}

func (g *Google) grant(w http.ResponseWriter, account, idToken string) {
	w.Header().Set("Content-Type", "application/json")
	_, _ = fmt.Fprintf(w, `{"access_token":%q,"expires_in":%d,"id_token":%q}`,
		g.issue(account), g.Lifetime/time.Second, idToken)
}

func (g *Google) serveToken(w http.ResponseWriter, r *http.Request) {
	switch {
	case g.isSigned(r.PostFormValue("assertion")):
		g.grant(w, ServiceAccount, "")
	case r.PostFormValue("refresh_token") == RefreshToken:
		g.grant(w, Person, "e30."+base64.RawURLEncoding.EncodeToString([]byte(`{"email":"`+Person+`"}`))+".c2ln")
	case r.PostFormValue("subject_token") == WebIdentityToken:
		g.grant(w, "federated", "")
	default: // It quotes the request's secrets.
		http.Error(w, fmt.Sprint(r.PostForm), http.StatusBadRequest)
	}
}

func (g *Google) isSigned(assertion string) bool {
	parts, ok := decodeParts(assertion)
	if !ok {
		return false
	}
	sum := sha256.Sum256([]byte(assertion[:strings.LastIndexByte(assertion, '.')]))
	return rsa.VerifyPKCS1v15(&g.key.PublicKey, crypto.SHA256, sum[:], parts[2]) == nil &&
		strings.Contains(string(parts[1]), `"scope":"`+googleScope+`"`)
}

func (g *Google) serveImpersonation(w http.ResponseWriter, r *http.Request) {
	if _, known := g.owner(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")); !known {
		w.WriteHeader(http.StatusForbidden)
		return
	}
	token := g.issue(strings.TrimSuffix(r.PathValue("call"), ":generateAccessToken"))
	_, _ = fmt.Fprintf(w, `{"accessToken":%q,"expireTime":%q}`, token, time.Now().Add(g.Lifetime).Format(time.RFC3339))
}

func decodeParts(token string) (parts [][]byte, ok bool) {
	for part := range strings.SplitSeq(token, ".") {
		decoded, err := base64.RawURLEncoding.DecodeString(part)
		if err != nil {
			return nil, false
		}
		parts = append(parts, decoded)
	}
	return parts, len(parts) == 3
}

// Bearer returns a broker's half of OAUTHBEARER. It accepts an access token that g has issued, inside the JWT that
// Google's login handler makes. The session ends with the token.
func (g *Google) Bearer() authenticator.ServerMechanism {
	return oauthbearer.Server(func(_ context.Context, token string, _ map[string]string) (identity, error) {
		var header struct{ Typ, Alg string }
		var claims struct {
			Exp, Iat   int64
			Scope, Sub string
		}
		parts, ok := decodeParts(token)
		if !ok || json.Unmarshal(parts[0], &header) != nil || json.Unmarshal(parts[1], &claims) != nil {
			return authenticator.Identity{}, errors.New("the token is no JWT")
		}
		identity, known := g.owner(string(parts[2]))
		near := func(seconds int64, want time.Time) bool { return time.Unix(seconds, 0).Sub(want).Abs() < time.Minute }
		if !known || header.Typ != "JWT" || header.Alg != "GOOG_OAUTH2_TOKEN" || claims.Scope != "kafka" ||
			claims.Sub != identity.Principal || !near(claims.Exp, identity.Expiry) || !near(claims.Iat, time.Now()) {
			return authenticator.Identity{}, errors.New("wrong header, claims or access token")
		}
		return identity, nil
	})
}
