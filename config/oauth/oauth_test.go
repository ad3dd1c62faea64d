package oauth

import (
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink"
	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/oauthbearer"
	"github.com/klink/klink/certs"
	"github.com/klink/klink/config"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/linkerr"
)

const (
	head    = "security.protocol=SASL_SSL\nsasl.mechanism=oauthbearer\n"
	handler = handlerKey + "=" + javaPackage + "OAuthBearerLoginCallbackHandler\n"
	jaas    = jaasKey + "=" + loginModule + " required "
	oidc    = "sasl.oauthbearer.method=OIDC\nsasl.oauthbearer.client.id=id\nsasl.oauthbearer.client.secret=hunter2+\n"
)

func load(t *testing.T, text string, options ...config.Option) klink.Config {
	t.Helper()
	cfg, err := config.Read(strings.NewReader(head+text), append([]config.Option{Option()}, options...)...)
	require.NoError(t, err)
	return cfg
}

// refusal returns the error of settings that must not load. Their secrets are all "hunter2".
func refusal(t *testing.T, text string, options ...config.Option) string {
	t.Helper()
	_, err := config.Read(strings.NewReader(head+text), append([]config.Option{Option()}, options...)...)
	require.ErrorIs(t, err, linkerr.Config, text)
	assert.NotContains(t, err.Error(), "hunter2")
	return err.Error()
}

// fields returns what a login sends after "Bearer": the token, and then each extension.
func fields(t *testing.T, cfg klink.Config) []string {
	t.Helper()
	exchange, err := cfg.SASL.Start(t.Context(), authenticator.Link{Encrypted: true})
	require.NoError(t, err)
	opening, _, err := exchange.Step(t.Context(), nil)
	require.NoError(t, err)
	return strings.Split(strings.TrimRight(strings.TrimPrefix(string(opening), "n,,\x01auth=Bearer "), "\x01"), "\x01")
}

// echo issues a token that spells out the request.
func echo(w http.ResponseWriter, r *http.Request) {
	id, secret, _ := r.BasicAuth()
	_ = json.NewEncoder(w).Encode(map[string]string{
		"access_token": id + "/" + strings.ReplaceAll(secret, "%", "~") + "/" + r.FormValue("scope"),
	})
}

func write(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return filepath.ToSlash(path)
}

func TestEachSourceLoadsInBothDialectsHoweverTheFileIsSaved(t *testing.T) {
	leaktest.Check(t)
	server := httptest.NewServer(http.HandlerFunc(echo))
	defer server.Close()
	url, file := urlKey+"="+server.URL+"\n", write(t, []byte("filed\n"))
	newer := prefix + "client.credentials.client.id=id\n" + prefix + "client.credentials.client.secret=hunter2+\n"
	for text, want := range map[string]string{
		url + handler + jaas +
			`clientId=id clientSecret="hunter2+" scope=s extension_logicalCluster="lkc-A";`: "id/hunter2+/s " +
			"logicalCluster=lkc-A",

		url + handler + jaas + `clientId=" id" clientSecret="hunter2+\t " scope=" s ";`: "id/hunter2+/s",
		url + handler + newer + prefix + "scope=s\n" + prefix + "header.urlencode=true": "id/hunter2~2B/s",
		url + oidc + extensionsKey + "=logicalCluster=lkc-A, identityPoolId = p=1,": "id/hunter2+/ " +
			"identityPoolId=p=1 logicalCluster=lkc-A",

		handler + urlKey + "=file:" + file:                   "filed",
		methodKey + "=oidc\n" + urlKey + "=file:" + file:     "filed",
		urlKey + "=FILE:///" + strings.TrimPrefix(file, "/"): "filed",
		tokenKey + "=fixed\n" + jaas + ";":                   "fixed",
		tokenKey + "=fixed\n" + extensionsKey + "=a=b":       "fixed a=b",
	} {
		for _, saved := range []string{text, strings.ReplaceAll(text+"\n", "\n", " \r\n\r\n")} {
			cfg := load(t, saved)
			assert.Equal(t, want, strings.Join(fields(t, cfg), " "), saved)
			assert.Empty(t, cfg.Warnings, saved)
			assert.NotContains(t, fmt.Sprintf("%+v %#v", cfg, cfg), "hunter2")
		}
	}
	overridden := load(t, url+oidc,
		config.WithOverrides(map[string]string{prefix + "client.credentials.client.id": "other"}))
	assert.Equal(t, []string{"other/hunter2+/"}, fields(t, overridden))
}

func TestUnsignedTokenHasTheClaimsOfTheSettings(t *testing.T) {
	for _, text := range []string{
		jaas + `unsecuredLoginStringClaim_azp=al unsecuredLoginPrincipalClaimName=azp ` +
			`unsecuredLoginListClaim_roles="|a|b" ` +
			`unsecuredLoginScopeClaimName=roles unsecuredLoginLifetimeSeconds="60" ` +
			`unsecuredLoginExtension_traceId="7";`,
		unsignedKey + "=true\n" + configKey +
			"=principalClaimName=azp principal=al  scopeClaimName=roles scope=a,b lifeSeconds=60 extension_traceId=7",
	} {
		cfg := load(t, text)
		sent := fields(t, cfg)
		payload, err := base64.RawURLEncoding.DecodeString(strings.Split(sent[0], ".")[1])
		require.NoError(t, err)
		var claims struct {
			Azp      string
			Roles    []string
			Iat, Exp float64
		}
		require.NoError(t, json.Unmarshal(payload, &claims))
		assert.Equal(t, "al", claims.Azp)
		assert.Equal(t, []string{"a", "b"}, claims.Roles)
		assert.InDelta(t, 60, claims.Exp-claims.Iat, 0.01)
		assert.Equal(t, []string{"traceId=7"}, sent[1:])
		require.Len(t, cfg.Warnings, 1)
		assert.Contains(t, cfg.Warnings[0], "development")
	}
}

func TestEndpointIsVerifiedWithItsOwnStores(t *testing.T) {
	leaktest.Check(t)
	ca, err := certs.NewAuthority("issuer")
	require.NoError(t, err)
	stranger, err := certs.NewAuthority("stranger")
	require.NoError(t, err)
	leaf, err := ca.Issue(certs.Leaf{CommonName: "issuer", Hosts: []string{"127.0.0.1"}})
	require.NoError(t, err)
	identity, err := certs.EncodePEM(leaf)
	require.NoError(t, err)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintf(w, `{"access_token":"certificates-%d"}`, len(r.TLS.VerifiedChains))
	}))
	server.TLS = &tls.Config{
		Certificates: []tls.Certificate{leaf}, ClientAuth: tls.VerifyClientCertIfGiven, ClientCAs: ca.Pool(),
	}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()

	base, trust := urlKey+"="+server.URL+"\n"+oidc, write(t, ca.PEM())
	for text, want := range map[string]string{
		"https.ca.location=" + trust:                                       "certificates-0",
		"https.ca.pem=" + strings.ReplaceAll(string(ca.PEM()), "\n", `\n`): "certificates-0",
		jaas + fmt.Sprintf("ssl.truststore.location=%q ssl.truststore.type=PEM ssl.keystore.location=%q;",
			trust, write(t, identity)): "certificates-1",
	} {
		assert.Equal(t, []string{want}, fields(t, load(t, base+text)))
	}
	for _, text := range []string{"ssl.ca.location=" + trust, "https.ca.location=" + write(t, stranger.PEM())} {
		_, err = load(t, base+text).SASL.Start(t.Context(), authenticator.Link{Encrypted: true})
		assert.ErrorContains(t, err, "certificate", text)
	}
}

func TestSourceFromCodeReplacesAHandler(t *testing.T) {
	cfg := load(t, handlerKey+"=com.example.Handler\n"+jaas+"extension_a=b;",
		OptionWithSource(oauthbearer.Static("coded")))
	assert.Equal(t, []string{"coded", "a=b"}, fields(t, cfg))
	require.Len(t, cfg.Warnings, 1)
	assert.Contains(t, cfg.Warnings[0], "is not run")
}

func TestSettingThatCannotBeHonouredNamesItsKey(t *testing.T) {
	const (
		url    = urlKey + "=https://login.invalid/\n"
		static = tokenKey + "=hunter2\n"
	)
	for text, want := range map[string]string{
		"": urlKey + ": is not set",
		handler + jaas + "unsecuredLoginStringClaim_sub=a;": urlKey + ": is not set",
		url:                        "client.id: is not set",
		url + jaas + "clientId=a;": "client.secret: is not set",
		url + static:               "remove one",
		oidc + urlKey + "=http://login.invalid": urlKey +
			": the token endpoint must use https",
		urlKey + "=file://token":                             "another host",
		urlKey + "=/run/hunter2":                             urlKey + ": must start with https://",
		urlKey + `="https://login.invalid"`:                  "no quotes",
		urlKey + "=file:/100%hunter2":                        urlKey + ": is not the URL of a file",
		urlKey + "=file:/token#hunter2":                      "%23",
		tokenKey + "=Bearer hunter2":                         tokenKey + ": the token has a character",
		static + jaas + "extension_logical_cluster=hunter2;": jaasKey + `: "logical_cluster" cannot name`,
		static + extensionsKey + "=a=b,hunter2": extensionsKey +
			": item 2 is not name=value",
		static + extensionsKey + "=a=b,a=c":                                "repeats",
		static + extensionsKey + "=auth=hunter2":                           extensionsKey + `: "auth" cannot name`,
		static + jaasKey + "=com.example.Module required;":                 "needs the login module",
		static + handlerKey + "=com.example.Handler":                       handlerKey + ": names Java code",
		grantKey + "=password":                                             grantKey + ": must be",
		retrieverKey + "=com.example.Retriever":                            retrieverKey + ": names Java code",
		metadataKey + "=aws_iam":                                           metadataKey + ": must be",
		url + oidc + jaas + "ssl.cipher.suites=a;":                         "cannot apply",
		url + oidc + jaas + "ssl.truststore.password=hunter2;":             "password but no store",
		url + oidc + "https.ca.location=/missing/hunter2":                  "https.ca.location: a store",
		oidc + unsignedKey + "=true":                                       "remove one",
		unsignedKey + "=true":                                              "needs principal=NAME",
		unsignedKey + "=true\n" + configKey + "=principal=a hunter2=b":     "takes only",
		unsignedKey + "=true\n" + configKey + "=principal=a lifeSeconds=0": "at least a second",
		jaas + "unsecuredLoginStringClaim_a=b;":                            "needs a principal",
		jaas + "unsecuredLoginNumberClaim_n=x;":                            "must be a number",
	} {
		assert.Contains(t, refusal(t, text), want)
	}
}
