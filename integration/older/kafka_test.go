//go:build unix

package older

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink"
	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/gssapi"
	"github.com/klink/klink/authenticator/oauthbearer"
	"github.com/klink/klink/authenticator/plain"
	"github.com/klink/klink/authenticator/scram"
	"github.com/klink/klink/certs"
	"github.com/klink/klink/integration/broker"
	"github.com/klink/klink/linkerr"
)

const (
	realm = "KLINK.TEST"
	// everyListener offers every mechanism, with sessions that end. tls12Listener wants a certificate.
	everyListener, tls12Listener = "EVERY", "TLS12"
)

var (
	releases = map[broker.Release]*broker.Shared{broker.Kafka39: {}, broker.Kafka28: {}}
	kdc      *broker.KDC
)

func TestMain(m *testing.M) {
	os.Exit(broker.RunWithKDC([]string{realm}, func(started *broker.KDC) (int, error) {
		kdc = started
		if err := configure(); err != nil {
			return 0, err
		}
		return broker.RunAll(m, releases[broker.Kafka39], releases[broker.Kafka28]), nil
	}))
}

func configure() error {
	const service = "kafka/" + broker.Host + "@" + realm
	errs := []error{os.Setenv("KRB5_CONFIG", kdc.Krb5Conf)}
	for principal, keytab := range map[string]string{service: "kafka.keytab", "alice@" + realm: "alice.keytab"} {
		errs = append(errs, kdc.Run("kadmin.local", "addprinc", "-randkey", principal),
			kdc.Run("kadmin.local", "ktadd", "-k", kdc.Path(keytab), principal))
	}
	keys, err := os.ReadFile(kdc.Path("kafka.keytab"))
	every := broker.Listener{
		Name: everyListener, Protocol: broker.ProtocolSASLSSL,
		Mechanisms: []broker.Mechanism{broker.Plain, broker.SCRAMSHA256, broker.SCRAMSHA512, "OAUTHBEARER", "GSSAPI"},
		Settings: map[string]string{
			"connections.max.reauth.ms": "3600000",
			"oauthbearer.sasl.jaas.config": "org.apache.kafka.common.security.oauthbearer." +
				"OAuthBearerLoginModule required;",
			"gssapi.sasl.jaas.config": fmt.Sprintf(`com.sun.security.auth.module.Krb5LoginModule required `+
				`useKeyTab=true storeKey=true `+
				`isInitiator=false keyTab="%s/kafka.keytab" principal=%q;`, broker.Dir, service),
		},
	}
	tls12 := broker.Listener{
		Name: tls12Listener, Protocol: broker.ProtocolSSL, Settings: map[string]string{
			"ssl.enabled.protocols": "TLSv1.2", "ssl.client.auth": "required",
		},
	}
	for release, shared := range releases {
		shared.Config = broker.Config{
			Release:   release,
			Listeners: append(broker.StandardListeners(), every, tls12),
			Settings: map[string]string{
				"delegation.token.secret.key": "test-only", "sasl.kerberos.service.name": "kafka",
			},
			Files: map[string][]byte{
				"kafka.keytab": keys, "krb5.conf": []byte("[libdefaults]\ndefault_realm = " + realm + "\n"),
			},
			JVMOptions: []string{"-Djava.security.krb5.conf=" + broker.Dir + "/krb5.conf"},
		}
	}
	return errors.Join(append(errs, err)...)
}

func eachRelease(t *testing.T, test func(t *testing.T, b *broker.Broker)) {
	for release, shared := range releases {
		t.Run(string(release), func(t *testing.T) { test(t, shared.Get(t)) })
	}
}

func unsignedToken(t *testing.T, expiry time.Time) authenticator.Mechanism {
	encode := base64.RawURLEncoding.EncodeToString
	claims := fmt.Appendf(nil, `{"sub":"alice","exp":%d}`, expiry.Unix())
	token := encode([]byte(`{"alg":"none"}`)) + "." + encode(claims) + "."
	mechanism, err := oauthbearer.New(oauthbearer.Config{Source: oauthbearer.Static(token)})
	require.NoError(t, err)
	return mechanism
}

// delegationToken returns Alice's, once it logs in.
func delegationToken(t *testing.T, b *broker.Broker) authenticator.Mechanism {
	dialer, err := klink.NewDialer(klink.Config{
		TLS: b.TLS(), SASL: scram.SHA512(broker.Alice.Name, broker.Alice.Password),
	})
	require.NoError(t, err)
	client, err := kgo.NewClient(kgo.SeedBrokers(b.Addr(everyListener)), kgo.Dialer(dialer.DialContext))
	require.NoError(t, err)
	defer client.Close()
	ctx, cancel := context.WithTimeout(t.Context(), testTimeout)
	defer cancel()
	issued, err := kmsg.NewPtrCreateDelegationTokenRequest().RequestWith(ctx, client)
	require.NoError(t, err)
	require.Zero(t, issued.ErrorCode)
	token := scram.DelegationToken(scram.HashSHA256, issued.TokenID, base64.StdEncoding.EncodeToString(issued.HMAC))
	require.Eventually(t, func() bool {
		_, err := ask(klink.Config{TLS: b.TLS(), SASL: token}, b.Addr(everyListener))
		return err == nil
	}, testTimeout, 50*time.Millisecond)
	return token
}

func TestEachMechanismLogsInAndRenews(t *testing.T) {
	eachRelease(t, func(t *testing.T, b *broker.Broker) {
		kerberos, err := gssapi.New(gssapi.Config{Principal: "alice@" + realm, Keytab: kdc.Path("alice.keytab")})
		require.NoError(t, err)
		mechanisms := append(passwords(broker.Alice.Password), unsignedToken(t, time.Now().Add(time.Hour)), kerberos,
			delegationToken(t, b))
		for _, mechanism := range mechanisms {
			cfg := klink.Config{TLS: b.TLS(), SASL: mechanism, RenewAfter: time.Nanosecond}
			assert.Equal(t, 1, requireServed(t, cfg, b.Addr(everyListener)).SASL.Renewals, mechanism.Name())
		}
	})
}

func TestEachProtocolIsServed(t *testing.T) {
	eachRelease(t, func(t *testing.T, b *broker.Broker) {
		login := plain.New(broker.Alice.Name, broker.Alice.Password)
		for listener, cfg := range map[string]klink.Config{
			broker.Plaintext: {}, broker.SSL: {TLS: b.MutualTLS()}, tls12Listener: {TLS: b.MutualTLS()},
			broker.SASLPlaintext: {SASL: login, AllowCleartext: true}, broker.SASLSSL: {TLS: b.TLS(), SASL: login},
		} {
			requireServed(t, cfg, b.Addr(listener))
		}
	})
}

func TestEachCommonMistakeHasItsCause(t *testing.T) {
	eachRelease(t, func(t *testing.T, b *broker.Broker) {
		// The broker lists the issuers that it accepts. So the client sends an untrusted certificate only if its CA
		// has the same name as the trusted one.
		stranger, err := certs.NewAuthority(b.CA.Certificate().Subject.CommonName)
		require.NoError(t, err)
		identity, err := stranger.Issue(certs.Leaf{CommonName: "client"})
		require.NoError(t, err)
		untrusted := &tls.Config{RootCAs: b.CA.Pool(), Certificates: []tls.Certificate{identity}}
		login := scram.SHA512(broker.Alice.Name, broker.Alice.Password)
		mistakes := map[string]mistake{
			"no TLS": {b.Addr(broker.SSL), klink.Config{}, linkerr.PeerSpeaksTLS},
			"TLS to a plaintext port": {
				b.Addr(broker.Plaintext), klink.Config{TLS: b.TLS()}, linkerr.PeerNotTLS,
			},
			"no login": {
				b.Addr(broker.SASLSSL), klink.Config{TLS: b.TLS()}, linkerr.PeerRequiresSASL,
			},
			"a login to a port without": {
				b.Addr(broker.SSL), klink.Config{TLS: b.MutualTLS(), SASL: login}, linkerr.PeerWithoutSASL,
			},
			"another CA": {
				b.Addr(broker.SASLSSL), klink.Config{TLS: &tls.Config{}, SASL: login}, linkerr.UnknownCA,
			},
			"another name": {
				b.Addr(broker.SSL), klink.Config{TLS: &tls.Config{RootCAs: b.CA.Pool(), ServerName: "other"}},
				linkerr.NameMismatch,
			},
			"no certificate": {
				b.Addr(broker.SSL), klink.Config{TLS: b.TLS()}, linkerr.ClientCertRequired,
			},
			"no certificate, TLS 1.2": {
				b.Addr(tls12Listener), klink.Config{TLS: b.TLS()}, linkerr.ClientCertRequired,
			},
			"an untrusted certificate": {
				b.Addr(broker.SSL), klink.Config{TLS: untrusted}, linkerr.ClientCertRefused,
			},
			"an untrusted certificate, TLS 12": {
				b.Addr(tls12Listener), klink.Config{TLS: untrusted}, linkerr.ClientCertRefused,
			},
			"another mechanism": {
				b.Addr(broker.SASLSSL), klink.Config{TLS: b.TLS(), SASL: unsignedToken(t, time.Now().Add(time.Hour))},
				linkerr.MechanismUnsupported,
			},
		}
		for _, wrong := range passwords("wrong") {
			mistakes["a wrong password for "+wrong.Name()] = mistake{
				b.Addr(broker.SASLSSL), klink.Config{TLS: b.TLS(), SASL: wrong}, linkerr.BadCredentials,
			}
		}
		checkMistakes(t, mistakes)
	})
}
