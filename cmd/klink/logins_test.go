package main

import (
	"crypto/x509"
	"encoding/pem"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink"
	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/oauthbearer"
	"github.com/klink/klink/authenticator/oauthbearer/jwks"
	"github.com/klink/klink/certs"
	"github.com/klink/klink/config"
	"github.com/klink/klink/config/oauth"
	"github.com/klink/klink/internal/testkit/cloudtest"
	"github.com/klink/klink/internal/testkit/jwttest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/probe"
)

// documentedLogin is a file of the manual, with what it needs to log in.
type documentedLogin struct {
	name, settings, principal string
	half                      authenticator.ServerMechanism
	variables                 []string
	// providerCA is the CA of the token endpoint, unless the settings name it.
	providerCA string
}

// start starts a broker. It returns the variables and the arguments with which klink logs in to it.
func (l documentedLogin) start(t *testing.T, lifetime time.Duration) (b *principalBroker, variables, args []string) {
	b = startPrincipalBroker(t, l.half, lifetime)
	trust := "KAFKA_OPTS=-Djavax.net.ssl.trustStore=" + tempFile(t, string(b.CA().PEM())+l.providerCA)
	return b, append([]string{trust}, l.variables...), []string{"-F", tempFile(t, l.settings), "-b", b.Addr()}
}

func cloudLogins(t *testing.T) []documentedLogin {
	amazon, google := cloudtest.StartAWS(t), cloudtest.StartGoogle(t)
	keys := []string{
		"AWS_REGION=us-east-1",
		"AWS_ACCESS_KEY_ID=" + cloudtest.AccessKeyID, "AWS_SECRET_ACCESS_KEY=" + cloudtest.SecretAccessKey,
	}
	return []documentedLogin{
		{
			name: "AWS_MSK_IAM", settings: settingsIn(t, "services.md", "IAMClientCallbackHandler"),
			principal: "alice", half: amazon.IAM("127.0.0.1"), variables: keys,
		},
		{
			name: "IAM with a token", settings: settingsIn(t, "services.md", "IAMOAuthBearerLoginCallbackHandler"),
			principal: "alice", half: amazon.Bearer(), variables: keys,
		},
		{
			name: "Google", settings: settingsIn(t, "services.md", "GcpLoginCallbackHandler"),
			principal: cloudtest.ServiceAccount, half: google.Bearer(),
			variables: []string{"GOOGLE_APPLICATION_CREDENTIALS=" + tempFile(t, google.KeyFile)},
		},
	}
}

func oauthLogins(t *testing.T) []documentedLogin {
	p := startProvider(t)
	validator, err := jwks.New(jwks.Config{
		File: tempFile(t, jwttest.Set(p.key.JWK())), Issuer: jwttest.Issuer, Audiences: []string{jwttest.Audience},
	})
	require.NoError(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(p.clientKey.Signer)
	require.NoError(t, err)
	fillIn := strings.NewReplacer("https://login.example.com", p.URL, "CA_FILE", tempFile(t, p.caPEM()),
		"KEY_FILE", tempFile(t, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))))
	login := func(text, principal string, variables ...string) documentedLogin {
		return documentedLogin{
			name: principal, settings: fillIn.Replace(settingsIn(t, "oauth.md", text)), principal: principal,
			half: oauthbearer.Server(validator.Verify), variables: variables, providerCA: p.caPEM(),
		}
	}

	// Without this line, the request would go to the real metadata address.
	managed := login("azure_imds", "managed identity")
	managed.settings += "sasl.oauthbearer.token.endpoint.url=" + p.URL + "/metadata/identity/oauth2/token\n"
	strimzi := login("io.strimzi", "secret")
	strimzi.name, strimzi.providerCA = "Strimzi", ""
	return []documentedLogin{
		managed, strimzi,
		login("claim.jti.include", "signed assertion"),
		login("grant-type:jwt-bearer", "jwt-bearer"),
		login("AZURE_FEDERATED_TOKEN_FILE", "workload identity",
			"AZURE_AUTHORITY_HOST="+p.URL+"/", "AZURE_TENANT_ID=TENANT", "AZURE_CLIENT_ID=CLIENT_ID",
			"AZURE_FEDERATED_TOKEN_FILE="+tempFile(t, federatedToken+"\n")),
	}
}

func assertNoSecret(t *testing.T, output string) {
	// Each JWT starts with eyJ, and each of Google's access tokens with ya29.
	for _, secret := range []string{"eyJ", "ya29.", "CLIENT_SECRET", federatedToken, cloudtest.SecretAccessKey} {
		assert.NotContains(t, output, secret)
	}
}

func TestTheProxyLogsInAndRenewsWithEachDocumentedFile(t *testing.T) {
	// Each case mostly waits for its renewal, so all run at once. t.Parallel would run only one for each core.
	var cases sync.WaitGroup
	defer cases.Wait()
	for _, login := range append(cloudLogins(t), oauthLogins(t)...) {
		cases.Go(func() {
			t.Run(login.name, func(t *testing.T) {
				broker, variables, args := login.start(t, 3*time.Second)
				addr, stop := startProxy(t, variables, args...)
				err := cloudtest.Connect(t, klink.Config{}, addr).AskUntil(t, login.principal, broker.renewed.Load)
				log := stop()
				require.NoError(t, err, log)
				assert.NotContains(t, log, `"WARN"`)
				assertNoSecret(t, log)
			})
		})
	}
}

// TestCloudScripts does the same for the files of Amazon and Google.
func TestTheProbeLogsInAndRenewsWithEachDocumentedOAuthFile(t *testing.T) {
	for _, login := range oauthLogins(t) {
		t.Run(login.name, func(t *testing.T) {
			t.Parallel()
			_, variables, args := login.start(t, 30*time.Minute)
			output, err := klinkCommand(t, variables, append([]string{"probe", "--renew"}, args...)...).CombinedOutput()
			report := string(output)
			require.NoError(t, err, report)
			assert.Contains(t, report, "OAUTHBEARER, the session lasts 30m")
			assert.Contains(t, report, "the session was renewed")
			assert.NotContains(t, report, "warning")
			assertNoSecret(t, report)
		})
	}
}

func TestTheProxyAdmitsOnlyTheTokensThatItsKeySetVerifies(t *testing.T) {
	p := startProvider(t)
	login := cloudLogins(t)[2]
	broker, variables, args := login.start(t, 0)
	identity, err := broker.CA().Issue(certs.Leaf{CommonName: "proxy", Hosts: []string{"127.0.0.1"}})
	require.NoError(t, err)
	keyStore, err := certs.EncodePEM(identity)
	require.NoError(t, err)
	listener := strings.NewReplacer(
		"/etc/klink/server.pem", tempFile(t, string(keyStore)),
		"https://login.example.com/keys", p.URL+"/keys", "https://login.example.com", jwttest.Issuer,
	).Replace(settingsIn(t, "server.md", "jwks.endpoint.url")) +
		"sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required " +
		`ssl.truststore.location="` + tempFile(t, p.caPEM()) + "\";\n"
	addr, stop := startProxy(t, variables, append(args, "--server-config", tempFile(t, listener))...)
	clientWith := func(token string) klink.Config {
		client, err := config.FromMap(map[string]string{
			"bootstrap.servers": addr, "security.protocol": "SASL_SSL", "sasl.mechanism": "OAUTHBEARER",
			"ssl.truststore.certificates": string(broker.CA().PEM()), "sasl.oauthbearer.access.token": token,
		}, oauth.Option())
		require.NoError(t, err)
		return client
	}

	claims := jwttest.Claims()
	public, err := x509.MarshalPKIXPublicKey(p.key.Signer.Public())
	require.NoError(t, err)
	for name, token := range map[string]string{
		"another key":      jwttest.NewKey(p.key.ID).Sign(claims),
		"alg none":         jwttest.Unsigned(jwttest.Object{"alg": "none", "kid": p.key.ID}, claims.String()),
		"an HMAC":          jwttest.HMAC(p.key.ID, public, claims),
		"another audience": p.key.Sign(claims.With(jwttest.Object{"aud": "web"})),
		"another issuer":   p.key.Sign(claims.With(jwttest.Object{"iss": "https://other.test"})),
	} {
		err := probe.Run(t.Context(), clientWith(token), probe.Options{BootstrapOnly: true}).Err()
		require.ErrorIs(t, err, linkerr.BadCredentials, name)
		assert.ErrorContains(t, err, "invalid_token", name)
	}
	principal, err := cloudtest.Connect(t, clientWith(p.key.Sign(claims)), addr).Principal()
	require.NoError(t, err)
	assert.Equal(t, login.principal, principal, "the broker sees the proxy's own login")

	log := stop()
	assert.Contains(t, log, "invalid_token")
	assertNoSecret(t, log)
}
