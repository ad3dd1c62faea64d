package config_test

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/config"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/selector"
)

func TestProtocolIsReadInAnyCaseAndOnlySASLPlaintextAllowsCleartext(t *testing.T) {
	for _, protocol := range []string{"PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"} {
		cfg := read(t, usePlain+aliceLogin, override("security.protocol", strings.ToLower(protocol)+" "))
		assert.Equal(t, protocol, cfg.Protocol())
		assert.Equal(t, protocol == "SASL_PLAINTEXT", cfg.AllowCleartext)
	}
	assert.Equal(t, "PLAINTEXT", read(t, "").Protocol())
}

func TestBrokers(t *testing.T) {
	for text, want := range map[string][]string{
		"bootstrap.servers=a:1 , SASL_SSL://b:2,[::1]:3,a:1,": {"a:1", "b:2", "[::1]:3"},
		"metadata.broker.list=a b:2,[::1]":                    {"a:9092", "b:2", "[::1]:9092"},
	} {
		cfg := read(t, useTLS+text)
		assert.Equal(t, want, cfg.Brokers)
		assert.Empty(t, cfg.Warnings)
	}
	assert.Equal(t, []string{"b:2"}, read(t, "metadata.broker.list=a:1", override("bootstrap.servers", "b:2")).Brokers)
	assert.Contains(t, read(t, "bootstrap.servers=a").Warnings[0], "has no port")
}

func TestSocketKeysSetTheSelectorsOptions(t *testing.T) {
	for text, want := range map[string]selector.Options{
		"": {},
		"connections.max.idle.ms=5\nsocket.connection.setup.timeout.ms=7": {
			IdleTimeout: 5 * time.Millisecond, SetupTimeout: 7 * time.Millisecond,
		},
		"connections.max.idle.ms=-1":                   {IdleTimeout: -1},
		"connections.max.idle.ms=9223372036854775807":  {IdleTimeout: 100 * 365 * 24 * time.Hour},
		"send.buffer.bytes=-1\nreceive.buffer.bytes=9": {ReceiveBuffer: 9},
		"socket.send.buffer.bytes=8\nreceive.message.max.bytes=1000": {
			SendBuffer: 8, MaxFrameSize: 1000, IdleTimeout: -1, SetupTimeout: 30 * time.Second,
			ReconnectBackoff: 100 * time.Millisecond, MaxReconnectBackoff: 10 * time.Second,
		},
	} {
		assert.Equal(t, want, read(t, text).Options, text)
	}
	assert.Equal(t, "billing", read(t, "client.id = billing ").ClientID)
}

func TestReconnectBackoffFollowsTheDialect(t *testing.T) {
	const first, most, librdkafka = "reconnect.backoff.ms=", "\nreconnect.backoff.max.ms=", "metadata.broker.list=a:1\n"
	for text, want := range map[string][2]int64{
		first + "20" + most + "300":              {20, 300},
		first + "20":                             {20, 20},
		most + "300":                             {0, 300},
		first + "0" + most + "0":                 {1, 1},
		librdkafka + first + "20" + most + "300": {20, 300},
		librdkafka + first + "20":                {20, 10000},
		librdkafka + first + "20000":             {20000, 20000},
		librdkafka + most + "300":                {100, 300},
	} {
		cfg := read(t, text)
		got := [2]int64{cfg.ReconnectBackoff.Milliseconds(), cfg.MaxReconnectBackoff.Milliseconds()}
		assert.Equal(t, want, got, text)
	}
	assert.Contains(t, refusal(t, first+"-1"), "reconnect.backoff.ms: must be a whole number from 0")
}

func TestAddressFamilyFiltersAddresses(t *testing.T) {
	resolve := read(t, "broker.address.family=v4").Resolve
	found, err := resolve(t.Context(), "127.0.0.1:1")
	require.NoError(t, err)
	assert.Len(t, found, 1)
	_, err = resolve(t.Context(), "[::1]:1")
	assert.ErrorIs(t, err, linkerr.DNS)
}

func TestBadValueErrorGivesThePositionAndNotTheValue(t *testing.T) {
	for _, key := range []string{
		"security.protocol", "sasl.mechanism", "sasl.jaas.config", "ssl.protocol", "ssl.enabled.protocols",
		"ssl.cipher.suites", "ssl.curves.list", "ssl.endpoint.identification.algorithm", "bootstrap.servers",
		"enable.ssl.certificate.verification", "connections.max.idle.ms", "send.buffer.bytes", "client.dns.lookup",
		"ssl.truststore.certificates", "ssl.keystore.key", "ssl.truststore.password", "ssl.keystore.password",
		"ssl.certificate.pem", "reconnect.backoff.ms", "reconnect.backoff.max.ms",
	} {
		assert.Contains(t, refusal(t, usePlain+aliceLogin+key+"=alice:"+secret+"@host"), "line 4: "+key+": ")
	}
}

func TestErrorsNameTheFile(t *testing.T) {
	path := write(t, "\n\nsecurity.protocol=TLS")
	_, err := config.Load(path)
	assert.ErrorContains(t, err, path+":3: security.protocol: must be one of PLAINTEXT, SSL, SASL_PLAINTEXT, SASL_SSL")

	_, err = config.Load(filepath.Join(t.TempDir(), "missing"))
	assert.ErrorIs(t, err, fs.ErrNotExist)
	assert.ErrorIs(t, err, linkerr.Config)
}

func TestEmptyFileAndEmptyTrustStoreAreWarnedOf(t *testing.T) {
	path := write(t, "")
	cfg, err := config.Load(path)
	require.NoError(t, err)
	assert.Equal(t, []string{path + ": has no settings"}, cfg.Warnings)

	t.Setenv("KLINK_CA", "")
	for _, value := range []string{"", "${env:KLINK_CA}"} {
		assert.Equal(t, []string{"line 7: ssl.truststore.location: is empty, so the system's CAs are trusted"},
			read(t, providers+useTLS+"ssl.truststore.location="+value).Warnings)
	}
}

func TestSettingsAreLimitedToOneMiB(t *testing.T) {
	full := useTLS + strings.Repeat("#", 1<<20-len(useTLS))
	assert.Equal(t, "SSL", read(t, full).Protocol())
	assert.Contains(t, refusal(t, full+"#"), "1 MiB")
	_, err := config.Load(write(t, full+"#"))
	assert.ErrorContains(t, err, "1 MiB")
}

func TestMisspeltSecurityKeyIsGivenTheNearestRealOne(t *testing.T) {
	for key, nearest := range map[string]string{
		"Security.Protocol": "security.protocol", "secuirty.protocol": "security.protocol",
		"KAFKA_SSL_TRUSTSTORE_LOCATION": "ssl.truststore.location",
		"ssl.trust.store.location":      "ssl.truststore.location",
		"sasl.user":                     "sasl.username", "tls.ca.location": "ssl.ca.location",
		"bootstrap.server": "bootstrap.servers",
	} {
		want := fmt.Sprintf("line 1: %s: is not a known key, and is ignored: the nearest is %s", key, nearest)
		assert.Equal(t, []string{want}, read(t, key+"="+secret+"\n"+useTLS).Warnings)
	}
}

func TestFailurePointsOutAMisspeltKey(t *testing.T) {
	message := refusal(t, "security.protocol=SASL_SSL\nsasl.mechansim=PLAIN")
	assert.Contains(t, message, "line 2: sasl.mechansim is not a known key: the nearest is sasl.mechanism")
}

func TestProducerConsumerAndBrokerKeysAreIgnored(t *testing.T) {
	assert.Empty(t, read(t, useTLS+"acks=all\ngroup.id=g\nsession.timeout.ms=x\n"+
		"enable.idempotence=true\nssl.client.auth=none\n"+
		"group.protocol=consumer\nproducer.security.protocol=SSL\n"+
		"schema.registry.ssl.truststore.location=${a:b}").Warnings)
}

func TestUnusedSecuritySettingsAreWarnedOf(t *testing.T) {
	for text, want := range map[string]string{
		"ssl.key.password=x": "line 1: ssl.key.password: is unused: " +
			"security.protocol is not set, so links are PLAINTEXT",
		useTLS + aliceLogin: "line 2: sasl.jaas.config: is unused: " +
			"security.protocol is SSL",
		useTLS + "ssl.key.password=x": "line 2: ssl.key.password: is unused: " +
			"it goes with a setting that is not in use",
		useTLS + "security.protocol=PLAINTEXT": "line 2: security.protocol: " +
			"replaces the value on line 1",
		usePlain + aliceLogin + "sasl.kerberos.service.name=k": "line 4: sasl.kerberos.service.name: is unused: " +
			"the mechanism PLAIN does not read it",
		usePlain + aliceLogin + "sasl.password=x": "line 4: sasl.password: is unused: " +
			"sasl.jaas.config is set too, and wins",
	} {
		assert.Equal(t, []string{want}, read(t, text).Warnings)
	}
}

func TestWarningsArePrintableAndFew(t *testing.T) {
	var text strings.Builder
	for i := range 20000 {
		fmt.Fprintf(&text, "ssl.\\u001b[2J%d=x\n", i)
	}
	warnings := read(t, text.String()).Warnings
	assert.Len(t, warnings, 51)
	assert.NotContains(t, warnings[0], "\x1b")
}

func TestSecuritySettingThatCannotBeHonouredIsAnError(t *testing.T) {
	for _, key := range []string{
		"ssl.crl.location", "ssl.sigalgs.list", "ssl.engine.location", "ssl.providers", "ssl.engine.factory.class",
		"ssl.provider", "security.providers", "ssl.keymanager.algorithm", "ssl.trustmanager.algorithm",
		"ssl.secure.random.implementation", "ssl.keystore.type", "ssl.truststore.type", "ssl.ca.certificate.stores",
		"sasl.login.class", "sasl.login.callback.handler.class", "sasl.client.callback.handler.class",
		"plugin.library.paths",
	} {
		assert.Contains(t, refusal(t, usePlain+aliceLogin+key+"="+secret), "line 4: "+key+": ")
		assert.Empty(t, read(t, usePlain+aliceLogin+key+"=").Warnings)
	}
	assert.Empty(t,
		read(t, useTLS+"ssl.keymanager.algorithm=SunX509\nssl.keystore.type=pkcs12\nssl.provider=SunJSSE").Warnings)
}

func TestKeyJoinedToItsSecretIsTruncatedInWarnings(t *testing.T) {
	const kcat = "sasl.username=alice\n"
	for line, shown := range map[string]string{
		"sasl.password: " + secret + "==": "sasl.password…", "sasl.pasword " + secret + "==": "sasl.pasword …",
		"sasl.password" + secret + "==": "sasl.password…", "SASL.PASSWORD-" + secret + "=": "SASL.PASSWORD…",
	} {
		assert.Contains(t, strings.Join(read(t, kcat+line+"\n"+useTLS).Warnings, "\n"),
			"line 2: "+shown+": is not a known key")
		refusal(t, usePlain+kcat+line)
	}
	assert.Contains(t, read(t, "ssl.key.password"+secret).Warnings[0], "ssl.key.password…")
}

func TestQuotesAroundACredentialAreKeptAndWarnedOf(t *testing.T) {
	cfg := read(t, usePlain+"sasl.username='alice'\nsasl.password=\""+secret+`"`)
	assert.Equal(t, `'alice' "`+secret+`"`, sent(t, cfg))
	assert.Equal(t, []string{
		"line 3: sasl.username: has quotes around it, and they count as part of the username",
		"line 4: sasl.password: has quotes around it, and they count as part of the password",
	}, cfg.Warnings)
}
