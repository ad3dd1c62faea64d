package config_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/config"
	"github.com/klink/klink/linkerr"
)

const (
	aliceModule = plainModule + `username="alice" password="` + secret + `";`
	workerLogin = jaasLine + "username=\"worker\" password=\"other\";\n"
	brokerLine  = "bootstrap.servers=a:1\n"
)

func under(prefix, lines string) string {
	return prefix + strings.ReplaceAll(strings.TrimSuffix(lines, "\n"), "\n", "\n"+prefix) + "\n"
}

func TestPrefixedSettingsGiveWhatCleanOnesDo(t *testing.T) {
	const clean = brokerLine + usePlain + aliceLogin
	for name, c := range map[string]struct{ prefix, text string }{
		"every key":    {"spring.kafka.properties.", under("spring.kafka.properties.", clean)},
		"no final dot": {"producer", under("producer.", clean)},
		"Spring's own keys": {"spring.kafka.properties.",
			"spring.kafka.bootstrap-servers=a:1\n" + under("spring.kafka.properties.", usePlain+aliceLogin)},
		"Spring's properties": {"spring.kafka.",
			"spring.kafka.bootstrapServers=a:1\n" + under("spring.kafka.properties.", usePlain+aliceLogin)},
		"Spring's producer": {"spring.kafka.producer.", under("spring.kafka.producer.properties.", aliceLogin) +
			under("spring.kafka.", brokerLine+usePlain) + under("spring.kafka.properties.", workerLogin)},
		"Connect": {"producer.",
			under("producer.", aliceLogin) + brokerLine + usePlain + workerLogin + under("consumer.", workerLogin)},
		"MirrorMaker": {"dc.", "clusters=dc, dc-2\n" + usePlain +
			under("dc.", brokerLine+aliceLogin) + under("dc-2.", useTLS+workerLogin)},
		"MirrorMaker's admin": {"A.admin.",
			"clusters=A\n" + under("A.", brokerLine+usePlain+workerLogin) + under("A.admin.", aliceLogin)},
		"variables": {"CONNECT_", "CONNECT_BOOTSTRAP_SERVERS=a:1\nCONNECT_SECURITY_PROTOCOL=SASL_SSL # TLS\n" +
			"CONNECT_SASL_MECHANISM=PLAIN\n" +
			"CONNECT_SASL_JAAS_CONFIG=" + aliceModule},
		"shell": {"K_", "#!/bin/sh\nexport K_BOOTSTRAP_SERVERS=\"a:1\"\n" +
			"export K_SECURITY_PROTOCOL='SASL_SSL'\nexport K_SASL_MECHANISM=PLAIN\n" +
			`export K_SASL_JAAS_CONFIG="` + strings.ReplaceAll(aliceModule, `"`, `\"`) + `"`},
		"YAML": {"spring.kafka.", "other: profile\n---\nbase: &base\n  sasl.mechanism: PLAIN\n" +
			"spring:\n  kafka:\n    bootstrap-servers:\n      - a:1\n    security:\n      protocol: \"SASL_SSL\"\n" +
			"    properties:\n      <<: *base\n      \"[sasl.jaas.config]\": >\n        " + aliceModule},
	} {
		t.Run(name, func(t *testing.T) {
			for _, saved := range []string{c.text, "\ufeff" + strings.ReplaceAll(c.text, "\n", "\r\n")} {
				cfg := read(t, saved, config.WithPrefix(c.prefix))
				assert.Equal(t, "SASL_SSL", cfg.Protocol())
				assert.Equal(t, []string{"a:1"}, cfg.Brokers)
				assert.Equal(t, "alice "+secret, sent(t, cfg))
				assert.Empty(t, cfg.Warnings)
			}
		})
	}
}

func TestPrefixNeverDropsSecuritySettings(t *testing.T) {
	for text, want := range map[string]string{
		under("other.", useTLS): `no key starts with "app.consumer."`,
		under("app.", brokerLine) + under("app.producer.", useTLS): "--prefix app.producer. ",
		under("app.", brokerLine) + useTLS:                         "put app.consumer. before it",
		under("app.", useTLS) + "app.consumer.security.protocol=":  "app.security.protocol",
		under("app.", useTLS+"ssl.bundle=b"):                       "line 2: app.ssl.bundle: ",
		under("app.", useTLS+"ssl.trust-store-location=classpath:ca.jks"): "line 2: app.ssl.trust-store-location: " +
			"names a resource",
	} {
		assert.Contains(t, refusal(t, text, config.WithPrefix("app.consumer.")), want)
	}
}

func TestKeysWithoutThePrefixAreARouteOrAWarning(t *testing.T) {
	for prefix, text := range map[string]string{
		"app.": "app.security.protocol=SSL\nklink.connect.to=a:1=b:2\nssl.truststore.location=ca.pem",
		"APP_": "APP_SECURITY_PROTOCOL=SSL\nKLINK_CONNECT_TO=a:1=b:2\nSSL_TRUSTSTORE_LOCATION=ca.pem",
	} {
		cfg := read(t, text, config.WithPrefix(prefix))
		assert.Equal(t, map[string]string{"a:1": "b:2"}, cfg.ConnectTo)
		require.Len(t, cfg.Warnings, 1)
		assert.Contains(t, cfg.Warnings[0], "is not read: put "+prefix+" before it")
	}
}

func TestAStoreMayHaveTheTypeJCEKS(t *testing.T) {
	assert.Equal(t, "SSL", read(t, useTLS+"ssl.keystore.type=JCEKS\nssl.truststore.type=jceks").Protocol())
}

func TestAnotherClustersSettingsAreNotUsed(t *testing.T) {
	mirror := "clusters=A,B\n" + under("A.", brokerLine) + under("B.", brokerLine+usePlain+aliceLogin)
	assert.Equal(t, "PLAINTEXT", read(t, mirror, config.WithPrefix("A.")).Protocol())
	assert.Contains(t, refusal(t, aliceLogin+under("target.", brokerLine+usePlain), config.WithPrefix("target.")),
		"sasl.jaas.config: is not set")
}

func TestPrefixedSettingsReloadAndDoNotFallBackOnTheWorkers(t *testing.T) {
	const worker = brokerLine + usePlain + workerLogin
	path := write(t, worker+under("producer.", aliceLogin))
	cfg, err := config.Load(path, config.WithPrefix("producer."))
	require.NoError(t, err)

	writeIn(t, filepath.Dir(path), "file", worker)
	assert.Equal(t, "alice "+secret, sent(t, cfg))
	assert.Contains(t, cfg.SASL.(authenticator.Adviser).Advice(), "no longer set under the prefix")

	writeIn(t, filepath.Dir(path), "file", worker+"producer."+jaasLine+`username="alice" password="new";`)
	assert.Equal(t, "alice new", sent(t, cfg))
}

func TestPrefixedSettingsObeyWithoutProviders(t *testing.T) {
	t.Setenv("KLINK_PASSWORD", secret)
	text := providers + under("app.", usePlain+jaasLine+`username="alice" password="${env:KLINK_PASSWORD}";`)
	assert.Equal(t, "alice "+secret, sent(t, read(t, text, config.WithPrefix("app."))))
	assert.Contains(t, refusal(t, text, config.WithPrefix("app."), config.WithoutProviders()), "turned providers off")
	assert.Contains(t,
		refusal(t, under("app.", useTLS+"ssl.key-store-location=k"),
			config.WithPrefix("app."), config.WithoutProviders()),
		"no secret of this machine")
}

func TestFromEnv(t *testing.T) {
	for name, value := range map[string]string{
		"KT_BOOTSTRAP_SERVERS": "a:1", "KT_SECURITY_PROTOCOL": "SASL_SSL",
		"KT_SASL_MECHANISM": "PLAIN", "KT_SASL_USERNAME": "alice",
		"KT_SASL_PASSWORD": `a\b`, "KT_PRODUCER_SASL_PASSWORD": secret,
		"KT_HEAP_OPTS": "-Xmx1G", "CLIENT_ID": "unrelated",
	} {
		t.Setenv(name, value)
	}
	for prefix, want := range map[string]string{
		"KT_": `alice a\b`, "KT": `alice a\b`, "KT_PRODUCER_": "alice " + secret,
	} {
		cfg, err := config.FromEnv(prefix)
		require.NoError(t, err)
		assert.Equal(t, want, sent(t, cfg))
		assert.Empty(t, cfg.ClientID)
		assert.Empty(t, cfg.Warnings)
	}
	t.Setenv("KT_SASL_PASSWORD", secret+"\n")
	cfg, err := config.FromEnv("KT_")
	require.NoError(t, err)
	assert.Contains(t, cfg.SASL.(authenticator.Adviser).Advice(), "KT_SASL_PASSWORD ends in a newline")

	_, err = config.FromEnv("TK_")
	assert.ErrorContains(t, err, `no environment variable starts with "TK_"`)
	assert.ErrorContains(t, err, "KT_")
	t.Setenv("KT_SECURITY_PROTOCOL", "TLS")
	_, err = config.FromEnv("KT_")
	assert.ErrorContains(t, err, "KT_SECURITY_PROTOCOL: must be one of")
}

// FuzzPrefix puts a protocol after any settings. The links must be secure, unless the settings name PLAINTEXT.
func FuzzPrefix(f *testing.F) {
	f.Add("clusters=A,B\nA.bootstrap.servers=a:1\nB.client-id=b", "A.producer.")
	f.Add("export K_CLIENT_ID='a'", "K_")
	f.Add("a:\n  b: c", "a")
	f.Fuzz(func(t *testing.T, before, prefix string) {
		if strings.ContainsAny(before, "\\\x00") || strings.ContainsAny(prefix, "\\\x00\r\n#!=: \t\f") ||
			strings.Contains(strings.ToLower(before), "location") {
			t.Skip("the protocol may not be an entry of its own, or the settings name a file")
		}
		cfg, err := config.Read(strings.NewReader("a=b\n"+before+"\n"+prefix+".security.protocol=SSL"),
			config.WithPrefix(prefix+"."), config.WithoutProviders())
		if err != nil {
			require.ErrorIs(t, err, linkerr.Config)
			require.NotRegexp(t, controlCharacter, err.Error())
		} else if !strings.Contains(strings.ToUpper(before), "PLAINTEXT") {
			require.NotEqual(t, "PLAINTEXT", cfg.Protocol())
		}
	})
}
