//go:build unix

package listener

import (
	"context"
	"encoding/binary"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink"
	"github.com/klink/klink/certs"
	"github.com/klink/klink/config"
	"github.com/klink/klink/config/oauth"
	"github.com/klink/klink/integration/broker"
	"github.com/klink/klink/internal/testkit/jwttest"
	"github.com/klink/klink/internal/testkit/tlstest"
)

const kafkaSecurity = "org.apache.kafka.common.security."

func TestJavaLogsInToAListenerFromAFile(t *testing.T) {
	java, ca, key := broker.LocalJava(t), tlstest.NewCA(t, "ca"), jwttest.NewKey("a")
	identity, err := certs.EncodePEM(ca.Identity(certs.Leaf{CommonName: "both", Hosts: []string{"127.0.0.1"}})[0])
	require.NoError(t, err)
	shared := lines("security.protocol=SASL_SSL", "ssl.keystore.type=PEM", "ssl.truststore.type=PEM",
		"ssl.keystore.location="+write(t, string(identity)), "ssl.truststore.location="+write(t, string(ca.PEM())))
	addr := serve(t, write(t, shared+lines(
		"ssl.client.auth=required", "connections.max.reauth.ms=600000",
		"sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
		"plain.sasl.jaas.config="+kafkaSecurity+`plain.PlainLoginModule required user_ann="p,w=d \u00e4";`,
		"sasl.jaas.config="+kafkaSecurity+`scram.ScramLoginModule required user_bob="p,w=d \u00e4";`,
		"sasl.oauthbearer.jwks.endpoint.url=file:"+write(t, jwttest.Set(key.JWK())),
		"sasl.oauthbearer.expected.issuer="+jwttest.Issuer, "sasl.oauthbearer.expected.audience="+jwttest.Audience)))

	client := func(mechanism, module string, more ...string) string {
		return write(t, shared+lines(more...)+
			lines("bootstrap.servers="+addr, "sasl.mechanism="+mechanism, "sasl.jaas.config="+kafkaSecurity+module+";"))
	}
	password := func(mechanism, module, user string) string {
		return client(mechanism, module+` required username="`+user+`" password="p,w=d \u00e4"`)
	}
	token := func(token string) string {
		return client("OAUTHBEARER", "oauthbearer.OAuthBearerLoginModule required",
			"sasl.login.callback.handler.class="+kafkaSecurity+"oauthbearer.OAuthBearerLoginCallbackHandler",
			"sasl.oauthbearer.token.endpoint.url=file:"+write(t, token))
	}
	output, err := java.Run(testContext(t), "testdata/LogIn.java", "",
		password("PLAIN", "plain.PlainLoginModule", "ann"),
		password("PLAIN", "plain.PlainLoginModule", "bob"),
		password("SCRAM-SHA-256", "scram.ScramLoginModule", "bob"),
		password("SCRAM-SHA-512", "scram.ScramLoginModule", "bob"),
		password("SCRAM-SHA-512", "scram.ScramLoginModule", "ann"),
		token(key.Sign(jwttest.Claims())),
		token(key.Sign(jwttest.Claims().With(jwttest.Object{"aud": "web"}))))
	require.NoError(t, err)
	assert.Equal(t, lines("ann", "refused", "bob", "bob", "refused", "alice", "refused"), output)
}

// serve runs a listener that has one topic for each client, named after its principal.
func serve(t *testing.T, path string) string {
	settings, err := config.LoadServer(path, oauth.ServerOption())
	require.NoError(t, err)
	sel, err := klink.NewServerSelector(settings)
	require.NoError(t, err)
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	addr := socket.Addr().(*net.TCPAddr)
	require.NoError(t, sel.Listen("client", socket))
	var loop sync.WaitGroup
	t.Cleanup(loop.Wait)
	loop.Go(func() {
		defer sel.Close()
		for t.Context().Err() == nil {
			got, _ := sel.Poll(t.Context(), time.Minute) // It fails when the test ends.
			for _, request := range got.Receives {
				info, _ := sel.Info(request.ID)
				_ = sel.Send(request.ID, reply(request.Payload, addr, info.Peer.Principal)) // The client may have left.
			}
		}
	})
	return addr.String()
}

// reply answers ApiVersions, and takes any other request for Metadata.
func reply(request []byte, addr *net.TCPAddr, topic string) []byte {
	var response kmsg.Response = &kmsg.MetadataResponse{
		Brokers: []kmsg.MetadataResponseBroker{{Host: addr.IP.String(), Port: int32(addr.Port)}},
		Topics:  []kmsg.MetadataResponseTopic{{Topic: &topic}},
	}
	if kmsg.Key(binary.BigEndian.Uint16(request)) == kmsg.ApiVersions {
		// Later versions of Metadata have another header.
		response = &kmsg.ApiVersionsResponse{ApiKeys: []kmsg.ApiVersionsResponseApiKey{
			{ApiKey: kmsg.Metadata.Int16(), MaxVersion: 8},
		}}
	}
	response.SetVersion(int16(binary.BigEndian.Uint16(request[2:])))
	return response.AppendTo(append([]byte{}, request[4:8]...))
}

func lines(each ...string) string { return strings.Join(each, "\n") + "\n" }

func write(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func testContext(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 4*time.Minute)
	t.Cleanup(cancel)
	return ctx
}
