package integration

// These tests check the broker with clients other than klink, so that a fault in the set-up is
// not taken for one in the library.

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/klink/klink/integration/broker"
)

func TestBrokerServesEveryListener(t *testing.T) {
	b := kafka.Get(t)
	serves := func(name, listener string, options ...kgo.Opt) {
		t.Run(name, func(t *testing.T) {
			before := countsNow(t, b, listener)
			metadata, err := franzMetadata(t, b.Addr(listener), options...)
			require.NoError(t, err)
			require.Len(t, metadata.Brokers, 1)
			assert.Equal(t, b.Addr(listener), fmt.Sprintf("%s:%d", metadata.Brokers[0].Host, metadata.Brokers[0].Port))
			want := broker.Counts{Connections: 1, Logins: 1}
			if listener == broker.Plaintext {
				want.Logins = 0
			}
			assert.Equal(t, want, countsNow(t, b, listener).Since(before))
		})
	}
	serves(broker.Plaintext, broker.Plaintext)
	serves(broker.SSL, broker.SSL, kgo.DialTLSConfig(b.MutualTLS()))
	for _, user := range []broker.User{broker.Alice, broker.Punctuated, broker.Unnormalized, broker.SHA256Only} {
		for _, mechanism := range user.Mechanisms {
			login, suffix := franzLogin(mechanism, user), fmt.Sprintf("/%s/%s", mechanism, user.Name)
			serves(broker.SASLPlaintext+suffix, broker.SASLPlaintext, login)
			serves(broker.SASLSSL+suffix, broker.SASLSSL, login, kgo.DialTLSConfig(b.TLS()))
		}
	}
}

func TestBrokerRequiresAClientCertificateOnSSL(t *testing.T) {
	b := kafka.Get(t)
	before := countsNow(t, b, broker.SSL)
	_, err := franzMetadata(t, b.Addr(broker.SSL), kgo.DialTLSConfig(b.TLS()))
	require.Error(t, err)
	after, err := b.AwaitCounts(testContext(t), broker.SSL, func(c broker.Counts) bool {
		return c.Since(before).FailedLogins > 0
	})
	require.NoError(t, err)
	assert.Zero(t, after.Since(before).Logins)
}

func TestBrokerKnowsAUserOnlyUnderItsMechanisms(t *testing.T) {
	b := kafka.Get(t)
	_, err := franzMetadata(t, b.Addr(broker.SASLPlaintext), franzLogin(broker.SCRAMSHA512, broker.SHA256Only))
	assert.ErrorIs(t, err, kerr.SaslAuthenticationFailed)
}

func TestBrokerAppliesANewPasswordAtOnce(t *testing.T) {
	b := kafka.Get(t)
	for _, password := range []string{"first", "second"} {
		user := broker.User{Name: "rotated", Password: password, Mechanisms: []broker.Mechanism{broker.SCRAMSHA512}}
		require.NoError(t, b.PutSCRAMUsers(testContext(t), user))
		_, err := franzMetadata(t, b.Addr(broker.SASLPlaintext), franzLogin(broker.SCRAMSHA512, user))
		assert.NoError(t, err, password)
	}
}

func TestBrokerAppliesAListenersOwnSettings(t *testing.T) {
	b := kafka.Get(t)
	conn, err := (&tls.Dialer{Config: b.TLS()}).DialContext(testContext(t), "tcp", b.Addr(tls12Listener))
	require.NoError(t, err)
	defer conn.Close()
	assert.Equal(t, "TLS 1.2", tls.VersionName(conn.(*tls.Conn).ConnectionState().Version))
}

func TestBrokerServesAListenersOwnCertificate(t *testing.T) {
	b := kafka.Get(t)
	_, err := (&tls.Dialer{Config: b.TLS()}).DialContext(testContext(t), "tcp", b.Addr(expiredListener))
	var invalid x509.CertificateInvalidError
	require.ErrorAs(t, err, &invalid)
	assert.Equal(t, x509.Expired, invalid.Reason)
}

func TestBrokerCarriesARecordBetweenKafkasOwnTools(t *testing.T) {
	b, ctx := kafka.Get(t), testContext(t)
	topic, err := b.CreateTopic(ctx, 1)
	require.NoError(t, err)
	properties := broker.ClientProperties(broker.ProtocolSASLSSL).WithLogin(broker.SCRAMSHA512, broker.Unnormalized)
	login, err := b.WriteProperties(properties)
	require.NoError(t, err)
	mutual, err := b.WriteProperties(broker.ClientProperties(broker.ProtocolSSL))
	require.NoError(t, err)

	_, err = b.RunTool(ctx, broker.ConsoleProducerTool, "hello\n",
		"--bootstrap-server", b.Addr(broker.SASLSSL), "--command-config", login, "--topic", topic.Name, "--sync")
	require.NoError(t, err)
	consumed, err := b.RunTool(ctx, broker.ConsoleConsumerTool, "",
		"--bootstrap-server", b.Addr(broker.SSL), "--command-config", mutual, "--topic", topic.Name,
		"--partition", "0", "--offset", "earliest", "--max-messages", "1")
	require.NoError(t, err)
	assert.Equal(t, "hello\n", consumed)
}

func countsNow(t *testing.T, b *broker.Broker, listener string) broker.Counts {
	t.Helper()
	counts, err := b.Counts(testContext(t), listener)
	require.NoError(t, err)
	return counts
}

// franzMetadata makes one request with franz-go, on one connection.
func franzMetadata(t *testing.T, addr string, options ...kgo.Opt) (*kmsg.MetadataResponse, error) {
	t.Helper()
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(addr), kgo.DisableClientMetrics())...)
	require.NoError(t, err)
	defer client.Close()
	return kmsg.NewPtrMetadataRequest().RequestWith(testContext(t), client.SeedBrokers()[0])
}

func franzLogin(mechanism broker.Mechanism, user broker.User) kgo.Opt {
	return kgo.SASL(map[broker.Mechanism]sasl.Mechanism{
		broker.Plain:       plain.Auth{User: user.Name, Pass: user.Password}.AsMechanism(),
		broker.SCRAMSHA256: scram.Auth{User: user.Name, Pass: user.Password}.AsSha256Mechanism(),
		broker.SCRAMSHA512: scram.Auth{User: user.Name, Pass: user.Password}.AsSha512Mechanism(),
	}[mechanism])
}
