package config_test

import (
	"crypto/tls"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/plain"
	"github.com/klink/klink/certs"
	"github.com/klink/klink/config"
	"github.com/klink/klink/internal/testkit/tlstest"
	"github.com/klink/klink/linkerr"
)

func TestEachMechanismHasTheUsersOfItsOwnModuleOrElseTheSharedOne(t *testing.T) {
	ca := tlstest.NewCA(t, "ca")
	server := listen(t, "security.protocol=sasl_ssl\r\n"+
		"sasl.enabled.mechanisms=plain, SCRAM-SHA-256,SCRAM-SHA-512,PLAIN\r\n"+
		keyStoreLine(t, serverIdentity(t, ca))+aliceUser+"connection.failed.authentication.delay.ms=0\n"+
		"scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required \\\n"+
		`  user_bob="b";`)
	assert.Empty(t, server.Warnings)
	assert.False(t, server.AllowCleartext)
	client := "security.protocol=SASL_SSL\n" + trustLine(t, ca)
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256"} {
		server.connect(client+loginAs(mechanism, "alice", secret)).is(t, "alice")
		server.connect(client+loginAs(mechanism, "alice", "b")).fails(t, linkerr.BadCredentials)
		server.connect(client+loginAs(mechanism, "bob", "b")).fails(t, linkerr.BadCredentials)
	}
	server.connect(client+loginAs("SCRAM-SHA-512", "bob", "b")).is(t, "bob")
	server.connect(client+loginAs("SCRAM-SHA-512", "alice", secret)).fails(t, linkerr.BadCredentials)
	assert.NotContains(t, fmt.Sprintf("%v %+v %#v %[2]v %#[2]v", server.ServerConfig, server.SASL, server.SASL), secret)
}

func TestClientCertificatesAreAskedForAsTheSettingsSay(t *testing.T) {
	ca, clients := tlstest.NewCA(t, "ca"), tlstest.NewCA(t, "clients")
	head := useTLS + keyStoreLine(t, serverIdentity(t, ca)) + trustLine(t, clients)
	anonymous := useTLS + trustLine(t, ca)
	known := anonymous + keyStoreLine(t, identityFrom(t, clients.Authority))
	// A client sends its certificate only if the server names its CA.
	forged := anonymous + keyStoreLine(t, identityFrom(t, tlstest.NewCA(t, "clients").Authority))

	required := listen(t, head+"ssl.client.auth=Required")
	assert.Empty(t, required.Warnings)
	required.connect(known).is(t, "CN=client")
	assert.NotNil(t, required.connect(anonymous).err)
	assert.NotNil(t, required.connect(forged).err)

	requested := listen(t, head+"ssl.client.auth=requested")
	assert.Contains(t, requested.Warnings[0], "connects as anonymous")
	requested.connect(known).is(t, "CN=client")
	requested.connect(anonymous).is(t, "")
	assert.NotNil(t, requested.connect(forged).err)

	none := listen(t, head)
	assert.Contains(t, none.Warnings[0], "no client is asked for a certificate")
	none.connect(known).is(t, "")
}

func TestAListenersVersionsSuitesAndTimesAreRead(t *testing.T) {
	ca := tlstest.NewCA(t, "ca")
	head, client := useTLS+keyStoreLine(t, serverIdentity(t, ca)), useTLS+trustLine(t, ca)
	newest := listen(t, head+"ssl.enabled.protocols=TLSv1.3")
	newest.connect(client).is(t, "")
	assert.NotNil(t, newest.connect(client+"ssl.enabled.protocols=TLSv1.2").err)
	got := listen(t, head+"ssl.cipher.suites=TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384").connect(client)
	require.Nil(t, got.err)
	assert.Equal(t, tls.TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384, got.peer.TLS.CipherSuite)

	server := listen(t, servePlain+aliceUser+"connections.max.reauth.ms=60000\nconnections.max.idle.ms=5000\n"+
		"connection.failed.authentication.delay.ms=250")
	assert.Equal(t, time.Minute, server.SessionLifetime)
	assert.Equal(t, 5*time.Second, server.IdleTimeout)
	assert.Equal(t, 250*time.Millisecond, server.FailureDelay)
	assert.Negative(t, listen(t, servePlain+aliceUser+"connection.failed.authentication.delay.ms=0").FailureDelay)
}

func TestASecuritySettingThatWouldHaveNoEffectOnAListenerIsAnError(t *testing.T) {
	ca := tlstest.NewCA(t, "ca")
	const open = "security.protocol=PLAINTEXT\n"
	secure, login := useTLS+keyStoreLine(t, serverIdentity(t, ca)), servePlain+aliceUser
	for _, c := range []struct{ text, want string }{
		{"", "security.protocol: is not set"},
		{"listeners=SASL_SSL://:9093", "security.protocol: is not set"},
		{open + "ssl.client.auth=required", ":2: ssl.client.auth: is for TLS, and security.protocol is PLAINTEXT"},
		{open + aliceUser, "sasl.jaas.config: is for SASL"},
		{open + "authorizer.class.name=a.B", "authorizer.class.name: klink checks who a client is"},
		{open + "super.users=User:root", "super.users: is not a setting that klink can honour"},
		{open + "user_bob:password" + secret + " x", "user_bob: is not a setting"},
		{useTLS, "ssl.keystore.location: is not set"},
		{useTLS + keyStoreLine(t, string(ca.PEM())), ":2: ssl.keystore.location: "},
		{useTLS + "listener.name.client.ssl.keystore.location=a", "client.ssl.keystore.location: is not read"},
		{secure + "sasl.enabled.mechanisms=PLAIN", "mechanisms: is for SASL, and security.protocol is SSL"},
		{secure + "connections.max.reauth.ms=1000", "connections.max.reauth.ms: is for SASL"},
		{secure + "ssl.client.auth=required", "ssl.client.auth: asks for client certificates, and no CA"},
		{secure + "ssl.client.auth=requested\nssl.truststore.location=", "ssl.client.auth: asks for client"},
		{secure + "ssl.client.auth=required\nssl.ca.location=probe", "ssl.client.auth: asks for client certificates"},
		{secure + "ssl.client.auth=true", "ssl.client.auth: must be one of"},
		{secure + "ssl.client.auht=required", "the nearest is ssl.client.auth"},
		{secure + "SSL_CLIENT_AUTH=required", "the nearest is ssl.client.auth"},
		{secure + "kafka.ssl.client.auth=required", "kafka.ssl.client.auth: is not a setting"},
		{secure + "ssl.crl.location=a", "ssl.crl.location: klink does not check revocation lists"},
		{secure + "ssl.principal.mapping.rules=RULE:^CN=(.*)$/$1/", "ssl.principal.mapping.rules: klink has no rules"},
		{secure + "principal.builder.class=a.B", "principal.builder.class: names Java code"},
		{secure + "ssl.cipher.suites=TLS_AES_256_GCM_SHA384", "ssl.cipher.suites: a Go server cannot choose"},
		{"security.protocol=SASL_PLAINTEXT\n" + aliceUser, "sasl.enabled.mechanisms: is not set"},
		{login + "ssl.keystore.location=a", "ssl.keystore.location: is for TLS"},
		{login + "connection.max.reauth.ms=1000", "the nearest is connections.max.reauth.ms"},
		{login + "sasl.enabled.mechanisms=PLAIN,OAUTHBEARER", "needs the option oauth.ServerOption()"},
		{login + "sasl.enabled.mechanisms=GSSAPI", "no server side for GSSAPI"},
		{login + "sasl.enabled.mechanisms=PLAIN SCRAM-SHA-256", "may list PLAIN, SCRAM-SHA-256, SCRAM-SHA-512"},
		{login + "scram-sha-256." + aliceUser, "scram-sha-256.sasl.jaas.config: is not read by any mechanism"},
		{login + "plain." + aliceUser, "since plain.sasl.jaas.config is set too"},
		{login + "sasl.oauthbearer.expected.issuer=a", "expected.issuer: is not read by any mechanism"},
		{login + "sasl.server.callback.handler.class=a.B", "sasl.server.callback.handler.class: names Java code"},
		{servePlain + "plain.sasl.server.callback.handler.class=a.B", "handler.class: names Java code"},
		{servePlain, "plain.sasl.jaas.config: is not set, nor is sasl.jaas.config"},
		{servePlain + `sasl.jaas.config=com.example.Ldap required user_a="b";`, "cannot run another class"},
		{servePlain + "plain." + jaasLine + `user_a="b"`, ":3: plain.sasl.jaas.config: "},
		{servePlain + jaasLine + `user_a="b" ` + secret + `="c";`, "PLAIN does not know 1 of its options"},
		{servePlain + jaasLine + `user_a="${PASSWORD}";`, "a variable that was not expanded"},
		{servePlain + jaasLine + `user_a="$PASSWORD";`, "a variable that was not expanded"},
		{servePlain + jaasLine + `user_a="${file:/users:a}";`, "no config provider gives a value"},
		{servePlain + jaasLine + manyUsers(1001), "has 1001 users, and the limit is 1000"},
	} {
		// The default trust store is for brokers, and must not make ssl.client.auth load.
		defaultTrust := config.WithDefaultTrustStore(certs.Source{Content: ca.PEM()})
		assert.Contains(t, serverRefusal(t, c.text, defaultTrust), c.want)
	}
	assert.Contains(t, serverRefusal(t, open, config.WithPrefix("a.")), "takes no prefix")
}

func manyUsers(count int) string {
	var options strings.Builder
	for i := range count {
		fmt.Fprintf(&options, `user_%d="p" `, i)
	}
	return options.String() + ";"
}

func TestDoubtfulSettingsOfAListenerGetAWarning(t *testing.T) {
	for text, want := range map[string]string{
		jaasLine + ";": "nobody can log in with PLAIN",
		jaasLine + `user_a="b" username="a" password="` + secret + `";`: "add no user",
		jaasLine + `user_a="";`:                           "1 of its users have an empty password",
		jaasLine + `user_a="pässword";`:                   "non-ASCII text",
		"plain." + jaasLine + ";\nplain." + aliceUser:     "replaces the value on line 3",
		aliceUser + "security.inter.broker.protocol=SSL":  "for the links that a broker opens",
		aliceUser + "max.connections.per.ip=5\nnode.id=1": "the program sets the limits",
	} {
		warnings := listen(t, servePlain+text).Warnings
		require.Len(t, warnings, 1, text)
		assert.Contains(t, warnings[0], want)
	}
}

type renamed struct {
	authenticator.ServerMechanism
	name string
}

func (r renamed) Name() string { return r.name }

func TestAServerMechanismOfYourOwnReadsItsSettings(t *testing.T) {
	builds := 0
	option := config.WithServerMechanism("plain", func(s config.Settings) (authenticator.ServerMechanism, error) {
		builds++
		s.Get("plain.sasl.server.callback.handler.class")
		return plain.Server(plain.Users(map[string]string{s.JAASOption("owner"): s.Get("sasl.key")})), nil
	})
	const text = servePlain + "plain.sasl.server.callback.handler.class=a.B\n" +
		"plain.sasl.jaas.config=a.Module required owner=alice;\nsasl.key="
	server := listen(t, text+"one", option)
	server.logIn("PLAIN", "alice", "one").is(t, "alice")
	server.rewrite(text + "two")
	server.logIn("PLAIN", "alice", "two").is(t, "alice")
	server.rewrite(text + "two\nnode.id=1")
	server.logIn("PLAIN", "alice", "two").is(t, "alice")
	assert.Equal(t, 2, builds)
	assert.Zero(t, server.Reloads())

	refusalOf := func(mechanism authenticator.ServerMechanism, err error) string {
		build := func(config.Settings) (authenticator.ServerMechanism, error) { return mechanism, err }
		return serverRefusal(t, servePlain, config.WithServerMechanism("PLAIN", build))
	}
	assert.Contains(t, refusalOf(nil, errors.New("no luck")), "sasl.enabled.mechanisms: no luck")
	assert.Contains(t, refusalOf(nil, nil), "returned no mechanism named PLAIN")
	assert.Contains(t, refusalOf(renamed{name: "OTHER"}, nil), "returned no mechanism named PLAIN")
	assert.Contains(t, serverRefusal(t, servePlain, config.WithServerMechanism("PLAIN", nil)), "was given no builder")
}
