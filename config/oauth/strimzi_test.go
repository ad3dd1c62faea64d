package oauth

import (
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/oauthbearer"
	"github.com/klink/klink/certs"
	"github.com/klink/klink/config"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/linkerr"
)

const (
	strimziClient = `oauth.token.endpoint.uri="https://login.invalid/" oauth.client.id="id" `
	strimziSecret = strimziClient + `oauth.client.secret="hunter2" `
)

// TestMain removes Strimzi's variables, which would replace the tests' options.
func TestMain(m *testing.M) {
	for _, name := range strimziNames {
		for _, variable := range variablesFor(strimziPrefix + name) {
			_ = os.Unsetenv(variable)
		}
	}
	m.Run()
}

func strimzi(options string) string {
	return handlerKey + "=" + strimziHandler + "\n" + jaas + options + ";\n"
}

func TestStrimzisAccessTokenNeedsNoEndpoint(t *testing.T) {
	const harmless = ` oauth.username.claim="preferred_username" oauth.access.token.is.jwt="false" ` +
		`oauth.enable.metrics="false" oauth.sasl.extension.poolId="p"`
	location := fmt.Sprintf("oauth.access.token.location=%q", write(t, []byte("a\n")))
	for _, option := range []string{`oauth.access.token="a"`, location} {
		cfg := load(t, strimzi(option+harmless))
		assert.Equal(t, []string{"a", "poolId=p"}, fields(t, cfg))
		assert.Empty(t, cfg.Warnings)
	}
	cfg := load(t, strimzi(harmless), OptionWithSource(oauthbearer.Static("coded")))
	assert.Equal(t, []string{"coded", "poolId=p"}, fields(t, cfg))
}

func TestStrimzisVariablesWinUnlessProvidersAreOff(t *testing.T) {
	leaktest.Check(t)
	server := httptest.NewTLSServer(http.HandlerFunc(echo))
	defer server.Close()
	trust := write(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	client := fmt.Sprintf(`oauth.token.endpoint.uri=%q oauth.ssl.truststore.location=%q oauth.client.id="id" `,
		server.URL, trust)
	t.Setenv("OAUTH_CLIENT_SECRET", "hunter2")
	t.Setenv("oauth.scope", "s")

	cfg := load(t, strimzi(client))
	assert.Equal(t, []string{"id/hunter2/s"}, fields(t, cfg))
	assert.Empty(t, cfg.Warnings)
	assert.Contains(t, refusal(t, strimzi(client), config.WithoutProviders()), "no secret of this machine")

	own := strimzi(client + `oauth.client.secret="own"`)
	cfg = load(t, own)
	assert.Equal(t, []string{"id/hunter2/s"}, fields(t, cfg))
	require.Len(t, cfg.Warnings, 1)
	assert.Contains(t, cfg.Warnings[0], "OAUTH_CLIENT_SECRET replaces the option oauth.client.secret")
	assert.Equal(t, []string{"id/own/"}, fields(t, load(t, own, config.WithoutProviders())))

	t.Setenv("OAUTH_READ_TIMEOUT_SECONDS", "hunter2")
	assert.Contains(t, refusal(t, own), "from the environment variable OAUTH_READ_TIMEOUT_SECONDS, must be")
}

func TestStrimzisTrustStoreAndNameCheck(t *testing.T) {
	leaktest.Check(t)
	ca, err := certs.NewAuthority("issuer")
	require.NoError(t, err)
	stranger, err := certs.NewAuthority("stranger")
	require.NoError(t, err)
	serveAs := func(host string) string {
		leaf, err := ca.Issue(certs.Leaf{CommonName: "issuer", Hosts: []string{host}})
		require.NoError(t, err)
		server := httptest.NewUnstartedServer(http.HandlerFunc(echo))
		server.TLS = &tls.Config{Certificates: []tls.Certificate{leaf}}
		server.Config.ErrorLog = log.New(io.Discard, "", 0)
		server.StartTLS()
		t.Cleanup(server.Close)
		return fmt.Sprintf(`oauth.token.endpoint.uri=%q oauth.client.id="id" oauth.client.secret="s" `, server.URL)
	}
	named, misnamed := serveAs("127.0.0.1"), serveAs("login.invalid")
	trusting := func(ca *certs.Authority) string {
		return fmt.Sprintf("oauth.ssl.truststore.location=%q ", write(t, ca.PEM()))
	}
	inline := `oauth.ssl.truststore.type="PEM" oauth.ssl.truststore.certificates="` +
		strings.ReplaceAll(string(ca.PEM()), "\n", `\\n`) + `" `
	const anyName = `oauth.ssl.endpoint.identification.algorithm=""`
	for options, trusted := range map[string]bool{
		named + trusting(ca):                    true,
		named + trusting(stranger) + inline:     true,
		misnamed + trusting(ca) + anyName:       true,
		named:                                   false,
		named + trusting(stranger):              false,
		misnamed + trusting(ca):                 false,
		misnamed + trusting(stranger) + anyName: false,
		misnamed + anyName:                      false,
	} {
		// The brokers' trust store does not apply to the endpoint.
		cfg := load(t, strimzi(options)+"ssl.truststore.location="+write(t, ca.PEM()))
		assert.Equal(t, strings.HasSuffix(options, anyName), len(cfg.Warnings) == 1, cfg.Warnings)
		_, err := cfg.SASL.Start(t.Context(), authenticator.Link{Encrypted: true})
		if trusted {
			assert.NoError(t, err, options)
		} else {
			assert.ErrorIs(t, err, linkerr.CredentialsUnavailable)
			assert.ErrorContains(t, err, "failed to verify certificate", options)
		}
	}
}

func TestStrimzisTimesAreHonoured(t *testing.T) {
	text := strimzi(strimziSecret + `oauth.max.token.expiry.seconds="120" oauth.connect.timeout.seconds="2" ` +
		`oauth.read.timeout.seconds="-1"`)
	load(t, text, config.WithMechanism(mechanismName, func(s config.Settings) (authenticator.Mechanism, error) {
		require.True(t, wantsStrimzi(s))
		assert.Equal(t, 2*time.Second+halfTimeout, strimziEndpoint(newStrimziOptions(s)).Timeout)
		chosen, err := fromStrimzi(s)
		require.NoError(t, err)
		assert.Equal(t, 90*time.Second, chosen.refreshAfter)
		return chosen.mechanism(s)
	}))
}

func TestStrimziOptionWithoutEffectGetsAWarning(t *testing.T) {
	for option, want := range map[string]string{
		`oauth.client.assertion="hunter2"`: "oauth.client.assertion is unused: oauth.client.secret is set too",
		`oauth.access.token="a"`:           "oauth.client.secret is unused: oauth.access.token is set too",
		`oauth.http.retries="3"`:           "oauth.http.retries is unused",
	} {
		warnings := load(t, strimzi(strimziSecret+option)).Warnings
		require.Len(t, warnings, 1)
		assert.Contains(t, warnings[0], want)
	}
}

func TestStrimziOptionThatCannotBeHonouredIsNamed(t *testing.T) {
	for options, want := range map[string]string{
		strimziClient:                                                      "client.secret is not set",
		`oauth.client.secret="hunter2"`:                                    "token.endpoint.uri is not set",
		`oauth.access.token="a hunter2"`:                                   "access.token cannot be used",
		strimziSecret + `oauth.client.id=""`:                               "client.id is not set",
		strimziSecret + `oauth.token.endpoint.uri="http://a.invalid"`:      "token.endpoint.uri cannot be used",
		strimziSecret + `oauth.password.grant.username="a"`:                "password.grant.password is not set",
		strimziSecret + `oauth.jwks.endpoint.uri="hunter2"`:                "jwks.endpoint.uri is not an option",
		strimziSecret + `oauth.client.secret_hunter2="a"`:                  "client.secret is not an option",
		strimziSecret + `oauth.enable.metrics="true"`:                      "enable.metrics asks for JMX",
		strimziSecret + `oauth.include.accept.header="hunter2"`:            "include.accept.header must be",
		strimziSecret + `oauth.max.token.expiry.seconds="1h"`:              "max.token.expiry.seconds must be",
		strimziSecret + `oauth.ssl.truststore.type="PKCS11"`:               "ssl.truststore.type must be",
		strimziSecret + `oauth.ssl.truststore.location="/missing/hunter2"`: "ssl.truststore.location cannot",
		strimziSecret + `oauth.ssl.secure.random.implementation="PKCS11"`:  "ssl.secure.random.implementation names",
	} {
		assert.Contains(t, refusal(t, strimzi(options)), jaasKey+": oauth."+want)
	}
	assert.Contains(t, refusal(t, jaas+strimziSecret+";"), handlerKey+": must be "+strimziHandler)
}
