package config_test

import (
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/config"
	"github.com/klink/klink/config/oauth"
	"github.com/klink/klink/internal/testkit/jwttest"
	"github.com/klink/klink/linkerr"
)

const (
	oauthPackage = "org.apache.kafka.common.security.oauthbearer."
	serveTokens  = noDelay + "security.protocol=SASL_PLAINTEXT\nsasl.enabled.mechanisms=OAUTHBEARER\n" +
		"sasl.oauthbearer.expected.issuer=" + jwttest.Issuer + "\nsasl.oauthbearer.expected.audience=web, kafka\n"
	keySetLine = "sasl.oauthbearer.jwks.endpoint.url="
)

func (l *listener) logInWithToken(token string) outcome {
	l.t.Helper()
	return l.connect("security.protocol=SASL_PLAINTEXT\nsasl.mechanism=OAUTHBEARER\n"+
		"sasl.oauthbearer.access.token="+token, oauth.Option())
}

func TestAListenerVerifiesTokensWithTheKeysAtItsURL(t *testing.T) {
	key := jwttest.NewKey("a")
	endpoint := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, jwttest.Set(key.JWK()))
	}))
	defer endpoint.Close()
	ca := write(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: endpoint.Certificate().Raw})))
	text := serveTokens + keySetLine + endpoint.URL + "\n" +
		"oauthbearer.sasl.server.callback.handler.class=" + oauthPackage + "OAuthBearerValidatorCallbackHandler\n"
	claims := jwttest.Claims().With(jwttest.Object{"groups": []string{"producers"}, "azp": "orders"})

	var report error
	untrusting := listen(t, text, oauth.ServerOption(), config.WithReloadFailure(func(err error) { report = err }))
	untrusting.logInWithToken(key.Sign(claims)).fails(t, linkerr.CredentialsUnavailable)
	assert.ErrorContains(t, report, "certificate")

	text += "oauthbearer.sasl.jaas.config=" + oauthPackage + `OAuthBearerLoginModule required ` +
		`unsecuredLoginStringClaim_sub="unused" ssl.truststore.location="` + ca + "\";\n"
	server := listen(t, text, oauth.ServerOption())
	assert.Empty(t, server.Warnings)
	got := server.logInWithToken(key.Sign(claims))
	got.is(t, "alice")
	assert.True(t, got.peer.Claims.Has("groups", "producers"))
	assert.WithinDuration(t, time.Unix(claims["exp"].(int64), 0), time.Now().Add(got.peer.SASL.Lifetime), time.Minute)
	server.logInWithToken(jwttest.NewKey("a").Sign(claims)).fails(t, linkerr.BadCredentials)

	early := key.Sign(claims.With(jwttest.Object{"nbf": time.Now().Unix() + 25}))
	server.logInWithToken(early).is(t, "alice")
	server.rewrite(text + "sasl.oauthbearer.sub.claim.name=azp\nsasl.oauthbearer.clock.skew.seconds=0")
	server.logInWithToken(key.Sign(claims)).is(t, "orders")
	assert.Contains(t, server.logInWithToken(early).fails(t, linkerr.BadCredentials), "not valid yet")
	assert.Zero(t, server.Reloads())
}

func TestTokensAndPasswordsShareAListener(t *testing.T) {
	key := jwttest.NewKey("a")
	server := listen(t, strings.Replace(serveTokens, "OAUTHBEARER", "OAUTHBEARER,PLAIN", 1)+aliceUser+
		keySetLine+"file:"+write(t, jwttest.Set(key.JWK())), oauth.ServerOption())
	require.Empty(t, server.Warnings)
	server.logInWithToken(key.Sign(jwttest.Claims())).is(t, "alice")
	server.logIn("PLAIN", "alice", secret).is(t, "alice")
}

func TestAListenerThatWouldTakeTooManyTokensIsAnError(t *testing.T) {
	const text = serveTokens + keySetLine + "https://127.0.0.1:1/keys\n"
	const module = "sasl.jaas.config=" + oauthPackage + "OAuthBearerLoginModule required "
	for line, want := range map[string]string{
		keySetLine: "jwks.endpoint.url: is not set",
		keySetLine + "http://login.test/" + secret:          "jwks.endpoint.url: the URL of the keys must use https",
		keySetLine + "file:/missing/" + secret:              "jwks.endpoint.url: the file of keys cannot be used",
		"sasl.oauthbearer.expected.issuer=":                 "expected.issuer: is not set",
		"sasl.oauthbearer.expected.audience= ,":             "expected.audience: is not set",
		"sasl.oauthbearer.allow.unverified.issuer=true":     "allow.unverified.issuer: klink always checks",
		"sasl.oauthbearer.allow.unverified.audience=true":   "allow.unverified.audience: klink always checks",
		"sasl.oauthbearer.clock.skew.seconds=-1":            "clock.skew.seconds: must be a whole number",
		"sasl.oauthbearer.jwt.validator.class=a.B":          "jwt.validator.class: names Java code",
		"oauthbearer.sasl.server.callback.handler.class=aB": "handler.class: names Java code",
		"sasl.jaas.config=a.Module required;":               "needs the login module",
		module + `unsecuredValidatorRequiredScope="a";`:     "OAUTHBEARER does not know 1 of its options",
		module + `oauth.custom.claim.check="@.a == 1";`:     "OAUTHBEARER does not know 1 of its options",
	} {
		assert.Contains(t, serverRefusal(t, text+line, oauth.ServerOption()), want)
	}
}
