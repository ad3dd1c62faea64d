package config_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/config"
	"github.com/klink/klink/internal/testkit/tlstest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/observe"
)

const noDelay = "connection.failed.authentication.delay.ms=0\n"

func TestUsersChangeWithoutARestart(t *testing.T) {
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		head := noDelay + "security.protocol=SASL_PLAINTEXT\nsasl.enabled.mechanisms=" + mechanism + "\n" + jaasLine
		server := listen(t, head+`user_alice="one" user_bob="b";`)
		server.logIn(mechanism, "bob", "b").is(t, "bob")

		server.rewrite(head + `user_alice="two" user_carol="c";`)
		server.logIn(mechanism, "alice", "two").is(t, "alice")
		server.logIn(mechanism, "carol", "c").is(t, "carol")
		wrong := server.logIn(mechanism, "alice", "one")
		removed := server.logIn(mechanism, "bob", "b")
		wrong.fails(t, linkerr.BadCredentials)
		removed.fails(t, linkerr.BadCredentials)
		assert.Equal(t, wrong.err.Err.Error(), removed.err.Err.Error())

		server.rewrite(head + ";")
		server.logIn(mechanism, "alice", "two").fails(t, linkerr.BadCredentials)
		assert.Zero(t, server.Reloads())
	}
}

func TestTheRenewalOfARemovedUserFails(t *testing.T) {
	const head = servePlain + noDelay + "connections.max.reauth.ms=3600000\n"
	server := listen(t, head+aliceUser)
	client := read(t, "security.protocol=SASL_PLAINTEXT\n"+loginAs("PLAIN", "alice", secret))
	client.RenewAfter = time.Nanosecond
	server.connectWith(client).is(t, "alice")
	server.rewrite(head + jaasLine + `user_bob="b";`)
	require.NoError(t, server.sel.Send("1", []byte("a request, which starts the renewal")))
	server.await("server/1", false).fails(t, linkerr.BadCredentials)
}

func TestAListenersFileThatIsCutAnywhereKeepsItsUsers(t *testing.T) {
	dir := tempDir(t)
	password := writeIn(t, dir, "alice", secret)
	text := jaasLine + `user_alice="${dir:` + dir + `:alice}";` + "\n" + providers + noDelay +
		strings.TrimSpace(servePlain)
	var reports []string
	server := listen(t, text, config.WithReloadFailure(func(err error) { reports = append(reports, err.Error()) }))
	for end := range len(text) + 1 {
		server.rewrite(text[:end])
		require.Equal(t, end < len(text), server.sel.Stats().Reloads.Failing, text[:end])
		if end%10 == 0 {
			server.logIn("PLAIN", "alice", secret).is(t, "alice")
		}
	}

	reports = nil
	require.NoError(t, os.Remove(password))
	server.logIn("PLAIN", "alice", secret).is(t, "alice")
	refusal := server.logIn("PLAIN", "alice", "${dir:"+dir+":alice}").fails(t, linkerr.BadCredentials)
	assert.Contains(t, refusal, "the last good settings are in use")
	require.Len(t, reports, 1)
	assert.Contains(t, reports[0], "server.properties:1: sasl.jaas.config: has a reference")

	reports = nil
	require.NoError(t, os.Remove(server.rewrite("")))
	assert.True(t, server.Reloads().Failing)
	assert.Len(t, reports, 1, "the login and the fixed settings fail for one reason")

	server.rewrite(text)
	writeIn(t, dir, "alice", "new")
	server.logIn("PLAIN", "alice", "new").is(t, "alice")
	assert.False(t, server.Reloads().Failing)
}

func TestAnEditThatNeedsARestartIsReportedAndUsersStillChange(t *testing.T) {
	for _, line := range []string{
		"security.protocol=SASL_SSL", "sasl.enabled.mechanisms=SCRAM-SHA-512", "connections.max.reauth.ms=1000",
		"ssl.client.auth=required", "listener.name.a.plain.sasl.jaas.config=b", "PLAIN.sasl.jaas.config=b",
	} {
		var report error
		server := listen(t, servePlain+noDelay+aliceUser, config.WithReloadFailure(func(err error) { report = err }))
		server.rewrite(servePlain + noDelay + jaasLine + "user_bob=b;\n" + line)
		assert.Equal(t, observe.Reloads{Failed: 1, Failing: true}, server.Reloads())
		key, _, _ := strings.Cut(line, "=")
		assert.ErrorContains(t, report, ":5: "+key+": cannot change without a restart")
		server.logIn("PLAIN", "alice", secret).fails(t, linkerr.BadCredentials)
	}
}

func TestAListenersCertificatesChangeWithoutARestart(t *testing.T) {
	first, second := tlstest.NewCA(t, "first"), tlstest.NewCA(t, "second")
	client := func(trusted, issuer tlstest.CA) string {
		return useTLS + trustLine(t, trusted) + keyStoreLine(t, identityFrom(t, issuer.Authority))
	}
	dir := tempDir(t)
	head := useTLS + "ssl.client.auth=required\nssl.keystore.location=" +
		writeIn(t, dir, "key", serverIdentity(t, first)) + "\n"
	server := listen(t, head+trustLine(t, first))
	server.connect(client(first, first)).is(t, "CN=client")

	writeIn(t, dir, "key", serverIdentity(t, second))
	server.rewrite(head + trustLine(t, second))
	server.connect(client(second, second)).is(t, "CN=client")
	assert.NotNil(t, server.connect(client(second, first)).err)
	assert.Zero(t, server.Reloads())

	server.rewrite(head)
	got := server.connect(client(second, second))
	got.is(t, "CN=client")
	assert.Contains(t, strings.Join(got.peer.Warnings, "\n"), "no CA is named")
	assert.True(t, server.Reloads().Failing)
}
