package main

import (
	"bytes"
	"context"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/internal/testkit/jwttest"
	"github.com/klink/klink/klinktest"
)

const federatedToken = "a-token-that-kubernetes-wrote"

func tempFile(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return filepath.ToSlash(path)
}

// settingsIn returns the first block of settings on a page of the manual that has text.
func settingsIn(t *testing.T, page, text string) string {
	content, err := os.ReadFile("../../docs/" + page)
	require.NoError(t, err)
	blocks := regexp.MustCompile("(?s)```properties\r?\n(.*?)```").FindAllStringSubmatch(string(content), -1)
	i := slices.IndexFunc(blocks, func(block []string) bool { return strings.Contains(block[1], text) })
	require.GreaterOrEqual(t, i, 0, "docs/%s has no settings with %s", page, text)
	return blocks[i][1]
}

// provider is an OAuth provider on loopback. The subject of a token says how its client has authenticated.
type provider struct {
	*httptest.Server
	// key signs the tokens, and clientKey signs the assertions.
	key, clientKey jwttest.Key
}

func startProvider(t *testing.T) *provider {
	p := &provider{key: jwttest.NewKey("provider"), clientKey: jwttest.NewKey("client")}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /keys", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, jwttest.Set(p.key.JWK()))
	})
	routes.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		subject := p.authenticate(r)
		if subject == "" {
			http.Error(w, `{"error":"invalid_client"}`, http.StatusUnauthorized)
			return
		}
		token := p.key.Sign(jwttest.Claims().With(jwttest.Object{"sub": subject}))
		_, _ = fmt.Fprintf(w, `{"access_token":%q}`, token)
	})
	p.Server = httptest.NewTLSServer(routes)
	t.Cleanup(p.Close)
	return p
}

func (p *provider) caPEM() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.Certificate().Raw}))
}

// authenticate returns the subject for a token request, or "" to refuse it.
func (p *provider) authenticate(r *http.Request) string {
	const resource = "https://NAMESPACE.servicebus.windows.net"
	id, secret, _ := r.BasicAuth()
	switch r.Method + " " + r.URL.Path + " " + r.PostFormValue("grant_type") {
	case "POST /realms/REALM/protocol/openid-connect/token client_credentials":
		if id == "CLIENT_ID" && secret == "CLIENT_SECRET" {
			return "secret"
		}
		if p.isSigned(r.PostFormValue("client_assertion"), "CLIENT_ID", "/realms/REALM") {
			return "signed assertion"
		}
	case "POST /token urn:ietf:params:oauth:grant-type:jwt-bearer":
		if p.isSigned(r.PostFormValue("assertion"), "SUBJECT", "/token") {
			return "jwt-bearer"
		}
	case "POST /TENANT/oauth2/v2.0/token client_credentials":
		if r.PostFormValue("client_assertion") == federatedToken && r.PostFormValue("client_id") == "CLIENT_ID" &&
			r.PostFormValue("scope") == resource+"/.default" {
			return "workload identity"
		}
	case "GET /metadata/identity/oauth2/token ":
		if r.Header.Get("Metadata") == "true" && r.FormValue("resource") == resource {
			return "managed identity"
		}
	}
	return ""
}

func (p *provider) isSigned(assertion, subject, audiencePath string) bool {
	var claims jwt.Claims
	parsed, err := jwt.ParseSigned(assertion, []jose.SignatureAlgorithm{jose.ES256})
	return err == nil && parsed.Claims(p.clientKey.Signer.Public(), &claims) == nil &&
		claims.Validate(jwt.Expected{Subject: subject, AnyAudience: jwt.Audience{p.URL + audiencePath}}) == nil
}

// principalBroker answers each request with the principal of its link.
type principalBroker struct {
	*klinktest.Server
	// renewed is set once a request has arrived on a link that has renewed its session.
	renewed atomic.Bool
}

func startPrincipalBroker(t *testing.T, half authenticator.ServerMechanism, lifetime time.Duration) *principalBroker {
	broker := &principalBroker{}
	var err error
	broker.Server, err = klinktest.Start(klinktest.Options{
		OwnMechanisms: []authenticator.ServerMechanism{half}, SessionLifetime: lifetime,
		Handler: func(_ context.Context, request klinktest.Request) ([]byte, error) {
			if request.Peer.SASL.Renewals > 0 {
				broker.renewed.Store(true)
			}
			return append(request.Payload[4:8:8], request.Peer.Principal...), nil
		},
	})
	require.NoError(t, err)
	t.Cleanup(func() { broker.Close() })
	return broker
}

// klinkCommand returns a klink that has the variables of this process, which TestMain has isolated, and then variables.
func klinkCommand(t *testing.T, variables []string, args ...string) *exec.Cmd {
	require.Equal(t, "true", os.Getenv("AWS_EC2_METADATA_DISABLED"), "cloudtest.Isolate must be in force")
	command := exec.CommandContext(t.Context(), "klink", args...)
	isStrimzis := func(variable string) bool { return strings.HasPrefix(strings.ToUpper(variable), "OAUTH") }
	inherited := slices.DeleteFunc(os.Environ(), isStrimzis)
	command.Env = slices.Concat(inherited, []string{"GORACE=atexit_sleep_ms=0", "KAFKA_OPTS="}, variables)
	return command
}

// startProxy runs klink proxy on loopback. The function stop ends it, and returns its log.
func startProxy(t *testing.T, variables []string, args ...string) (addr string, stop func() string) {
	command := klinkCommand(t, variables, append([]string{"proxy", "--json", "--listen", "127.0.0.1:0"}, args...)...)
	stderr, err := command.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, command.Start())
	var whole bytes.Buffer
	log := io.TeeReader(stderr, &whole)
	stop = sync.OnceValue(func() string {
		_ = command.Process.Kill()
		_, _ = io.Copy(io.Discard, log)
		_ = command.Wait()
		return whole.String()
	})
	t.Cleanup(func() { stop() })
	for lines := json.NewDecoder(log); ; {
		var line struct{ Msg, Addr string }
		require.NoError(t, lines.Decode(&line), "%s", &whole)
		if line.Msg == "listening" {
			return line.Addr, stop
		}
	}
}
