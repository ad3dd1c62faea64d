package keycloak

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink"
	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/config"
	"github.com/klink/klink/config/oauth"
	"github.com/klink/klink/integration/broker"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/rpc"
)

const (
	listener    = "OAUTH"
	prefix      = "\nsasl.oauthbearer."
	javaPackage = "org.apache.kafka.common.security.oauthbearer."
	loginModule = javaPackage + "OAuthBearerLoginModule required "

	// testTimeout is reached only by a test that is failing.
	testTimeout = 2 * time.Minute
)

// One test starts Keycloak for all of its cases.
func TestKeycloak(t *testing.T) {
	rsaKey, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	ecKey, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	stranger, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	keycloak := broker.StartKeycloak(t, realm(t, map[string]crypto.Signer{"RS256": rsaKey, "ES256": ecKey}))
	if !t.Run("it has sockets on loopback alone", func(t *testing.T) { checkSockets(t, keycloak) }) {
		return
	}
	issuer := keycloak.URL + "/realms/" + realmName
	tokenURL := issuer + "/protocol/openid-connect/token"
	kafka := startKafka(t, issuer)

	java := "sasl.login.callback.handler.class=" + javaPackage + "OAuthBearerLoginCallbackHandler" +
		prefix + "token.endpoint.url=" + tokenURL
	bySecret := func(secret string) string {
		return java + prefix + "header.urlencode=true" + prefix + "scope=email profile" +
			prefix + "client.credentials.client.id=secret" + prefix + "client.credentials.client.secret=" + secret
	}
	byKey := func(algorithm string, key crypto.Signer) string {
		return java + prefix + "assertion.private.key.file=" + writeKey(t, key) +
			prefix + "assertion.algorithm=" + algorithm +
			prefix + "assertion.claim.iss=" + algorithm + prefix + "assertion.claim.sub=" + algorithm +
			prefix + "assertion.claim.aud=" + issuer + prefix + "assertion.claim.jti.include=true"
	}
	strimzi := func(options string) string {
		return "sasl.login.callback.handler.class=io.strimzi.kafka.oauth.client.JaasClientOauthLoginCallbackHandler\n" +
			fmt.Sprintf("sasl.jaas.config=%s oauth.token.endpoint.uri=%q %s;", loginModule, tokenURL, options)
	}
	public := "oauth.client.id=public "
	for name, settings := range map[string]string{
		"secret":          bySecret(secret),
		"RS256 assertion": byKey("RS256", rsaKey),
		"ES256 assertion": byKey("ES256", ecKey),
		"Strimzi secret":  strimzi(fmt.Sprintf("oauth.client.id=secret oauth.client.secret=%q", secret)),
		"Strimzi password": strimzi(public +
			fmt.Sprintf("oauth.password.grant.username=alice oauth.password.grant.password=%q", password)),
		"Strimzi refresh": strimzi(public + fmt.Sprintf("oauth.refresh.token=%q", refreshToken(t, tokenURL))),
	} {
		t.Run("a link logs in and renews by "+name, func(t *testing.T) { logInAndRenew(t, kafka, load(t, settings)) })
	}
	for name, settings := range map[string]string{
		"another secret": bySecret("hunter2-hunter2-hunter2"),
		"another key":    byKey("RS256", stranger),
		"no jti":         strings.TrimSuffix(byKey("RS256", rsaKey), "true") + "false",
	} {
		t.Run("it refuses "+name, func(t *testing.T) {
			_, err := load(t, settings).SASL.Start(t.Context(), authenticator.Link{Encrypted: true})
			require.ErrorIs(t, err, linkerr.CredentialsUnavailable)
			t.Log(err)
			assert.Regexp(t, `answered 40[01] .*_client: "\w`, err.Error())
			assert.NotRegexp(t, "hunter2|eyJ", err.Error())
			assert.False(t, linkerr.IsRetriable(err))
		})
	}
	t.Run("it still has sockets on loopback alone", func(t *testing.T) { checkSockets(t, keycloak) })
}

func checkSockets(t *testing.T, keycloak broker.Keycloak) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has /proc")
	}
	addresses := boundAddresses(t, keycloak.PID)
	t.Log(addresses)
	assert.Contains(t, addresses, netip.MustParseAddrPort(strings.TrimPrefix(keycloak.URL, "http://")))
	for _, address := range addresses {
		assert.True(t, address.Addr().IsLoopback(), address)
	}
}

// startKafka gives the broker Keycloak's keys in a file, since one in a container cannot reach our loopback.
func startKafka(t *testing.T, issuer string) *broker.Broker {
	response, err := http.Get(issuer + "/protocol/openid-connect/certs")
	require.NoError(t, err)
	const keysURL = "file:" + broker.Dir + "/keys.json"
	ctx, cancel := context.WithTimeout(t.Context(), testTimeout)
	defer cancel()
	kafka, err := broker.Start(ctx, broker.Config{
		Listeners: []broker.Listener{{
			Name: listener, Protocol: broker.ProtocolSASLSSL, Mechanisms: []broker.Mechanism{"OAUTHBEARER"},
			Settings: map[string]string{
				"oauthbearer.sasl.jaas.config":                   loginModule + ";",
				"oauthbearer.sasl.server.callback.handler.class": javaPackage + "OAuthBearerValidatorCallbackHandler",
				// Sessions are long, so that it is the token which ends them.
				"oauthbearer.connections.max.reauth.ms": "7200000",
			},
		}},
		Settings: map[string]string{
			"sasl.oauthbearer.jwks.endpoint.url": keysURL,
			"sasl.oauthbearer.expected.audience": "kafka",
			"sasl.oauthbearer.expected.issuer":   issuer,
		},
		Files:      map[string][]byte{"keys.json": bodyOf(t, response)},
		JVMOptions: []string{"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls=" + keysURL},
	})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, kafka.Stop()) })
	return kafka
}

func refreshToken(t *testing.T, tokenURL string) string {
	response, err := http.PostForm(tokenURL, url.Values{
		"grant_type": {"password"}, "client_id": {"public"}, "username": {"alice"}, "password": {password},
	})
	require.NoError(t, err)
	var reply struct {
		RefreshToken string `json:"refresh_token"`
	}
	require.NoError(t, json.Unmarshal(bodyOf(t, response), &reply))
	return reply.RefreshToken
}

func load(t *testing.T, settings string) klink.Config {
	path := write(t, []byte("security.protocol=SASL_SSL\nsasl.mechanism=OAUTHBEARER\n"+settings))
	cfg, err := config.Load(path, oauth.Option())
	require.NoError(t, err)
	assert.Empty(t, cfg.Warnings)
	return cfg
}

// logInAndRenew makes requests over one link, for longer than two tokens last.
func logInAndRenew(t *testing.T, kafka *broker.Broker, cfg klink.Config) {
	ctx, cancel := context.WithTimeout(t.Context(), testTimeout)
	defer cancel()
	before, err := kafka.Counts(ctx, listener)
	require.NoError(t, err)
	cfg.TLS, cfg.SetupTimeout = kafka.TLS(), testTimeout
	client, err := rpc.NewClient(cfg)
	require.NoError(t, err)
	defer client.Close()

	pace := time.NewTicker(200 * time.Millisecond)
	defer pace.Stop()
	for end := time.Now().Add((2*tokenSeconds + 1) * time.Second); time.Now().Before(end); <-pace.C {
		_, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, client.Broker(kafka.Addr(listener)))
		require.NoError(t, err)
	}
	after, err := kafka.Counts(ctx, listener)
	require.NoError(t, err)
	assert.Equal(t, 1, after.Connections-before.Connections)
	assert.Equal(t, 1, after.Logins-before.Logins)
	assert.GreaterOrEqual(t, after.Renewals-before.Renewals, 2)
}
