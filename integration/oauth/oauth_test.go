package oauth

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/oauth2"

	"github.com/klink/klink"
	"github.com/klink/klink/authenticator/oauthbearer"
	"github.com/klink/klink/config"
	"github.com/klink/klink/config/oauth"
	"github.com/klink/klink/integration/broker"
	"github.com/klink/klink/linkerr"
)

// testTimeout is reached only by a test that is failing.
const testTimeout = time.Minute

func write(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return filepath.ToSlash(path)
}

func fromFile(t *testing.T, settings string) klink.Config {
	cfg, err := config.Load(write(t, "security.protocol=SASL_SSL\nsasl.mechanism=OAUTHBEARER\n"+settings),
		oauth.Option())
	require.NoError(t, err)
	return cfg
}

func fromCode(t *testing.T, source oauthbearer.Source) klink.Config {
	mechanism, err := oauthbearer.New(oauthbearer.Config{
		Source: source, Extensions: map[string]string{"logicalCluster": "lkc-1"},
	})
	require.NoError(t, err)
	return klink.Config{SASL: mechanism}
}

func oidc(client string) string {
	return "sasl.oauthbearer.method=oidc\nsasl.oauthbearer.token.endpoint.url=" + tokenURL +
		"\nsasl.oauthbearer.client.id=" + client + "\nsasl.oauthbearer.client.secret=" + secret
}

func dial(t *testing.T, cfg klink.Config, listener string) (net.Conn, error) {
	b := kafka.Get(t)
	cfg.TLS, cfg.SetupTimeout = b.TLS(), testTimeout
	dialer, err := klink.NewDialer(cfg)
	require.NoError(t, err)
	conn, err := dialer.DialContext(t.Context(), "tcp", b.Addr(listener))
	if err == nil {
		t.Cleanup(func() { conn.Close() })
		require.NoError(t, conn.SetDeadline(time.Now().Add(testTimeout)))
	}
	return conn, err
}

// askMetadata makes a request that the broker answers only within a session.
func askMetadata(t *testing.T, conn net.Conn, correlationID int32) {
	request := kmsg.NewRequestFormatter().AppendRequest(nil, &kmsg.MetadataRequest{Version: 8}, correlationID)
	_, err := conn.Write(request)
	require.NoError(t, err)
	var header struct{ Length, CorrelationID int32 }
	require.NoError(t, binary.Read(conn, binary.BigEndian, &header))
	require.Equal(t, correlationID, header.CorrelationID)
	_, err = io.CopyN(io.Discard, conn, int64(header.Length)-4)
	require.NoError(t, err)
}

func TestBrokerTakesEverySource(t *testing.T) {
	const handler = "sasl.login.callback.handler.class=" + javaPackage + "OAuthBearerLoginCallbackHandler\n" +
		"sasl.oauthbearer.token.endpoint.url="
	token := signed("kafka", time.Hour)
	file := write(t, token+"\r\n")
	for listener, configs := range map[string]map[string]klink.Config{
		signedListener: {
			"static": fromCode(t, oauthbearer.Static(token)),
			"file":   fromCode(t, oauthbearer.File(file)),
			"token source": fromCode(t,
				oauthbearer.TokenSource(oauth2.StaticTokenSource(&oauth2.Token{AccessToken: token}))),
			"endpoint": fromCode(t,
				oauthbearer.ClientCredentials(oauthbearer.Endpoint{URL: tokenURL, Unescaped: true}, "a", secret)),

			"static setting": fromFile(t, "sasl.oauthbearer.access.token="+token),
			"java file":      fromFile(t, handler+"file:"+file),
			"java endpoint": fromFile(t, handler+tokenURL+"\nsasl.jaas.config="+loginModule+
				`clientId=a clientSecret="`+secret+`" extension_a=b;`),
			"librdkafka endpoint": fromFile(t, oidc("a")+"\nsasl.oauthbearer.extensions=a=b,c=d"),
		},
		unsignedListener: {
			"unsigned":      fromCode(t, oauthbearer.Unsigned(map[string]any{"sub": "alice"}, time.Hour)),
			"java unsigned": fromFile(t, "sasl.jaas.config="+loginModule+"unsecuredLoginStringClaim_sub=alice;"),
			"librdkafka unsigned": fromFile(t,
				"enable.sasl.oauthbearer.unsecure.jwt=true\nsasl.oauthbearer.config=principal=alice scope=a,b"),
		},
	} {
		for name, cfg := range configs {
			t.Run(name, func(t *testing.T) {
				conn, err := dial(t, cfg, listener)
				require.NoError(t, err)
				askMetadata(t, conn, 1)
			})
		}
	}
}

func TestRefusalHasTheBrokersReasonAndNotTheToken(t *testing.T) {
	token := signed("another-service", time.Hour)
	for _, cfg := range []klink.Config{
		fromCode(t, oauthbearer.Static(token)),
		fromFile(t, "sasl.oauthbearer.access.token="+token),
		fromCode(t, oauthbearer.Unsigned(map[string]any{"sub": "alice", "iss": "test", "aud": "kafka"}, time.Hour)),
	} {
		_, err := dial(t, cfg, signedListener)
		require.ErrorIs(t, err, linkerr.BadCredentials)
		assert.ErrorContains(t, err, `the server says: {"status":"invalid_token"}`)
		assert.NotContains(t, err.Error(), "eyJ")
	}
}

func TestBriefTokensRotateWithoutAReconnect(t *testing.T) {
	const links, renewals = 3, 3
	b, cfg := kafka.Get(t), fromFile(t, oidc(briefClient))
	ctx, cancel := context.WithTimeout(t.Context(), testTimeout)
	defer cancel()
	conns := make([]net.Conn, links)
	for i := range conns {
		var err error
		conns[i], err = dial(t, cfg, rotatingListener)
		require.NoError(t, err)
	}
	pace := time.NewTicker(50 * time.Millisecond)
	defer pace.Stop()
	var counts broker.Counts
	for request := int32(1); counts.Renewals < links*renewals; request++ {
		<-pace.C
		for _, conn := range conns {
			askMetadata(t, conn, request)
		}
		var err error
		counts, err = b.Counts(ctx, rotatingListener)
		require.NoError(t, err)
	}
	assert.Equal(t, broker.Counts{Connections: links, Logins: links, Renewals: counts.Renewals}, counts)
	assert.Greater(t, int(briefTokens.Load()), renewals, "each renewal has a new token")
	assert.Less(t, int(briefTokens.Load()), counts.Renewals, "links share a token")
}
