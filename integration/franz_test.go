//go:build unix

package integration

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"log"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/aws"
	franzplain "github.com/twmb/franz-go/pkg/sasl/plain"
	franzscram "github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/klink/klink"
	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/franz"
	"github.com/klink/klink/certs"
	"github.com/klink/klink/config"
	"github.com/klink/klink/integration/broker"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/linkerr"
)

// mskSettings has the four settings that AWS documents for Java clients.
const mskSettings = `security.protocol=SASL_SSL
sasl.mechanism=AWS_MSK_IAM
sasl.jaas.config=software.amazon.msk.auth.iam.IAMLoginModule required;
sasl.client.callback.handler.class=software.amazon.msk.auth.iam.IAMClientCallbackHandler
`

func withMSKIAM(credentials func(context.Context) (aws.Auth, error)) config.Option {
	return config.WithMechanism("AWS_MSK_IAM", func(s config.Settings) (authenticator.Mechanism, error) {
		const handlerKey = "sasl.client.callback.handler.class"
		if class := s.Get(handlerKey); class != "" && !strings.HasSuffix(class, ".IAMClientCallbackHandler") {
			return nil, s.Errorf(handlerKey, "must be AWS's IAMClientCallbackHandler")
		}
		// Ignoring an option such as awsRoleArn would log in as someone else.
		if module := s.JAASModule(); module != "" && !strings.HasSuffix(module, ".IAMLoginModule") || len(s.JAASOptionNames()) > 0 {
			return nil, s.Errorf("sasl.jaas.config", "must be AWS's IAMLoginModule, without options")
		}
		return franz.Adapt(aws.ManagedStreamingIAM(credentials)), nil
	})
}

// madeUpAWSKeys stands where a program would ask the AWS SDK.
func madeUpAWSKeys(context.Context) (aws.Auth, error) {
	return aws.Auth{AccessKey: "made-up-id", SecretKey: "made-up-secret", SessionToken: "made-up-session"}, nil
}

func Example_mskIAM() {
	cfg, err := config.Read(strings.NewReader(mskSettings), withMSKIAM(madeUpAWSKeys))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(cfg.Protocol(), cfg.SASL.Name(), cfg.Warnings)
	// Output: SASL_SSL AWS_MSK_IAM []
}

func TestTheManualHasTheIAMSettingsThatAreTested(t *testing.T) {
	page, err := os.ReadFile("../docs/services.md")
	require.NoError(t, err)
	assert.Contains(t, string(page), mskSettings)
}

func TestMSKExampleRefusesWhatItWouldIgnore(t *testing.T) {
	for old, changed := range map[string]string{"required;": `required awsRoleArn="x";`, "IAMLogin": "Other", "IAMClient": "Other"} {
		_, err := config.Read(strings.NewReader(strings.Replace(mskSettings, old, changed, 1)), withMSKIAM(madeUpAWSKeys))
		require.ErrorContains(t, err, "must be AWS's")
	}
}

func franzMechanismsOf(user, password string) []sasl.Mechanism {
	auth := franzscram.Auth{User: user, Pass: password}
	return []sasl.Mechanism{franzplain.Auth{User: user, Pass: password}.AsMechanism(), auth.AsSha256Mechanism(), auth.AsSha512Mechanism()}
}

func TestAdaptedMechanismsLogIn(t *testing.T) {
	b := setUp(t)
	for _, mechanism := range franzMechanismsOf(broker.Alice.Name, broker.Alice.Password) {
		t.Run(mechanism.Name(), func(t *testing.T) {
			adapted := franz.Adapt(mechanism)
			peer := newClient(t, klink.Config{TLS: b.TLS(), SASL: adapted}).served(b.Addr(broker.SASLSSL))
			assert.Equal(t, mechanism.Name(), peer.SASL.Mechanism)

			_ = newClient(t, klink.Config{SASL: adapted}).refused(b.Addr(broker.SASLPlaintext), linkerr.Config)
			newClient(t, klink.Config{SASL: adapted, AllowCleartext: true}).served(b.Addr(broker.SASLPlaintext))
		})
	}
}

func TestAdaptedMechanismsReportAWrongPassword(t *testing.T) {
	b := setUp(t)
	for _, mechanism := range franzMechanismsOf(broker.Alice.Name, "wrong") {
		_ = newClient(t, klink.Config{TLS: b.TLS(), SASL: franz.Adapt(mechanism)}).refused(b.Addr(broker.SASLSSL), linkerr.BadCredentials)
	}
}

// mskStandIn checks the fields of an IAM login, and accepts it with reply.
type mskStandIn struct {
	t     *testing.T
	reply string
}

func (mskStandIn) Name() string { return "AWS_MSK_IAM" }

func (m mskStandIn) Start(context.Context, authenticator.Link) (authenticator.ServerExchange, error) {
	return m, nil
}

func (m mskStandIn) Step(_ context.Context, message []byte) ([]byte, *authenticator.Identity, error) {
	var fields map[string]string
	if err := json.Unmarshal(message, &fields); err != nil {
		return nil, nil, err
	}
	assert.Equal(m.t, "127.0.0.1", fields["host"])
	assert.Equal(m.t, "kafka-cluster:Connect", fields["action"])
	assert.Regexp(m.t, `^made-up-id/\d{8}/eu-west-1/kafka-cluster/aws4_request$`, fields["x-amz-credential"])
	assert.Equal(m.t, "made-up-session", fields["x-amz-security-token"])
	assert.Regexp(m.t, `^[0-9a-f]{64}$`, fields["x-amz-signature"])
	assert.NotContains(m.t, string(message), "made-up-secret")
	return []byte(m.reply), &authenticator.Identity{Principal: "made-up-id"}, nil
}

// serveOnLoopback polls a server until the test ends, and returns its address.
func (m mskStandIn) serveOnLoopback(ca *certs.Authority) string {
	identity, err := ca.Issue(certs.Leaf{CommonName: "msk", Hosts: []string{"127.0.0.1"}})
	require.NoError(m.t, err)
	server, err := klink.NewServerSelector(klink.ServerConfig{
		TLS: &tls.Config{Certificates: []tls.Certificate{identity}}, SASL: []authenticator.ServerMechanism{m},
	})
	require.NoError(m.t, err)
	listener, err := new(net.ListenConfig).Listen(m.t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(m.t, err)
	addr := listener.Addr().String()
	require.NoError(m.t, server.Listen("msk", listener))

	ended := make(chan error)
	go func() {
		var err error
		for err == nil {
			_, err = server.Poll(m.t.Context(), testTimeout)
		}
		ended <- server.Close()
	}()
	m.t.Cleanup(func() { assert.NoError(m.t, <-ended) })
	return addr
}

func TestAdaptedIAMLoginReachesAServer(t *testing.T) {
	leaktest.Check(t)
	t.Setenv("AWS_REGION", "eu-west-1") // A loopback address names no region.
	ca, err := certs.NewAuthority("msk")
	require.NoError(t, err)
	cfg, err := config.Read(strings.NewReader(mskSettings), withMSKIAM(madeUpAWSKeys),
		config.WithOverrides(map[string]string{"ssl.truststore.certificates": string(ca.PEM())}))
	require.NoError(t, err)
	dialer, err := klink.NewDialer(cfg)
	require.NoError(t, err)

	conn, err := dialer.DialContext(testContext(t), "tcp", mskStandIn{t, `{"request-id":"1"}`}.serveOnLoopback(ca))
	require.NoError(t, err)
	require.NoError(t, conn.Close())

	_, err = dialer.DialContext(testContext(t), "tcp", mskStandIn{t, ""}.serveOnLoopback(ca))
	require.ErrorIs(t, err, linkerr.ServerUnverified, "franz-go's mechanism wants a reply")
}
