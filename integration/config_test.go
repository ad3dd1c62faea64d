//go:build unix

package integration

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/certs"
	"github.com/klink/klink/config"
	"github.com/klink/klink/integration/broker"
	"github.com/klink/klink/linkerr"
)

const (
	scramJAAS = "sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required "
	// storePassword is as the tools take it; a Java file writes its backslash twice.
	storePassword = `st o\re=#:pw`
)

// settingsFiles keeps each file twice, since the broker's directory may be inside a container.
type settingsFiles struct {
	t      *testing.T
	broker *broker.Broker
	dir    string
	// forJava turns the paths that klink sees into those that Kafka's tools see.
	forJava []string
}

func (f *settingsFiles) path(name string) string { return filepath.Join(f.dir, name) }

func (f *settingsFiles) write(name, content string) (local, remote string) {
	f.t.Helper()
	require.NoError(f.t, os.WriteFile(f.path(name), []byte(content), 0o600))
	remote, err := f.broker.WriteFile("settings-"+name, []byte(strings.NewReplacer(f.forJava...).Replace(content)))
	require.NoError(f.t, err)
	f.forJava = append(f.forJava, f.path(name), remote)
	return f.path(name), remote
}

// generate runs a command that writes the named file.
func (f *settingsFiles) generate(name string, words ...string) {
	f.t.Helper()
	if _, err := exec.LookPath(words[0]); err != nil && os.Getenv("CI") != "true" {
		f.t.Skip(err)
	}
	command := exec.CommandContext(testContext(f.t), words[0], words[1:]...)
	command.Dir = f.dir
	output, err := command.CombinedOutput()
	require.NoError(f.t, err, "%s", output)
	content, err := os.ReadFile(f.path(name))
	require.NoError(f.t, err)
	f.write(name, string(content))
}

// writeStores has OpenSSL and keytool put a client's identity and the CA in each format.
func (f *settingsFiles) writeStores() (key, chain string) {
	rsaKey, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(f.t, err)
	identity, err := f.broker.CA.Issue(certs.Leaf{CommonName: "settings", Key: rsaKey})
	require.NoError(f.t, err)
	store, err := certs.EncodePEM(identity)
	require.NoError(f.t, err)
	f.write("client.pem", string(store))
	f.write("ca.pem", string(f.broker.CA.PEM()))
	f.generate("client.p12", "openssl", "pkcs12", "-export", "-in", "client.pem", "-name", "client",
		"-out", "client.p12", "-passout", "pass:"+storePassword)
	f.generate("encrypted.key", "openssl", "pkcs8", "-topk8", "-v1", "PBE-SHA1-3DES", "-in", "client.pem",
		"-out", "encrypted.key", "-passout", "pass:key-pass")
	f.generate("client.jks", "keytool", "-importkeystore", "-srckeystore", "client.p12",
		"-srcstorepass", storePassword, "-srcalias", "client",
		"-destkeystore", "client.jks", "-deststoretype", "JKS",
		"-deststorepass", storePassword, "-destkeypass", "key-pass")
	for name, format := range map[string]string{"trust.jks": "JKS", "trust.p12": "PKCS12"} {
		f.generate(name, "keytool", "-importcert", "-noprompt", "-file", "ca.pem", "-keystore", name,
			"-storetype", format, "-storepass", storePassword)
	}
	encrypted, err := os.ReadFile(f.path("encrypted.key"))
	require.NoError(f.t, err)
	return string(encrypted), string(store[strings.Index(string(store), "-----BEGIN CERTIFICATE"):])
}

func TestSameFileConnectsInKafkasToolsAndInKlink(t *testing.T) {
	scram := []broker.Mechanism{broker.SCRAMSHA256, broker.SCRAMSHA512}
	require.NoError(t, kafka.Get(t).PutSCRAMUsers(testContext(t),
		broker.User{Name: "$ConnectionString", Password: `a b",;${x}\z`, Mechanisms: scram},
		broker.User{Name: "latin", Password: "caf\u00c3\u00a9", Mechanisms: scram}))
	f := &settingsFiles{t: t, broker: setUp(t), dir: t.TempDir()}
	key, chain := f.writeStores()
	f.write("secrets", "password=secret-\u00bd\n")
	continued := strings.NewReplacer("\n", " \\\n  ").Replace
	fill := strings.NewReplacer("{dir}", f.dir, "{password}", strings.ReplaceAll(storePassword, `\`, `\\`)).Replace

	for _, c := range []struct{ name, listener, text string }{
		{"no security", broker.Plaintext, "client.id : settings\nacks=all"},
		{"JKS with a key password and an unlocked trust store", broker.SSL, `security.protocol=ssl
			ssl.truststore.location={dir}/trust.jks
			ssl.keystore.location={dir}/client.jks
			ssl.keystore.password={password}
			ssl.key.password=key-pass`},
		{"PKCS12 under the default type, TLS 1.2 and one suite", broker.SSL, `security.protocol=SSL
			ssl.truststore.location={dir}/trust.p12
			ssl.truststore.password={password}
			ssl.keystore.location={dir}/client.p12
			ssl.keystore.password={password}
			ssl.enabled.protocols=TLSv1.2
			ssl.cipher.suites=TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256`},
		{"inline encrypted PEM and a password in UTF-8", strictListener, `security.protocol=SASL_SSL
			sasl.mechanism=SCRAM-SHA-512
			ssl.truststore.type=PEM
			ssl.keystore.type=PEM
			ssl.key.password=key-pass
			` + scramJAAS + `username=latin password='café';
			ssl.truststore.certificates=` + continued(string(f.broker.CA.PEM())) + `
			ssl.keystore.key=` + continued(key) + `
			ssl.keystore.certificate.chain=` + continued(chain) + "\n"},
		{"PEM files and PLAIN", broker.SASLSSL, `security.protocol=SASL_SSL
			sasl.mechanism=PLAIN
			sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required ` +
			`username=alice password=alice-secret;
			ssl.truststore.type=PEM
			ssl.truststore.location={dir}/ca.pem
			ssl.keystore.type=PEM
			ssl.keystore.location={dir}/client.pem`},
		{"an awkward password over three CRLF lines", broker.SASLPlaintext, "security.protocol=SASL_PLAINTEXT \r\n" +
			"sasl.mechanism=SCRAM-SHA-256\r\n" +
			scramJAAS + "\\\r\n  username=\"$ConnectionString\" \\\r\n  " + `password="a b\\",;${x}\\\\z";` + "\r\n"},
		{"a password from a provider", broker.SASLPlaintext, `security.protocol=SASL_PLAINTEXT
			sasl.mechanism=SCRAM-SHA-512
			config.providers=file
			config.providers.file.class=org.apache.kafka.common.config.provider.FileConfigProvider
			` + scramJAAS + `username=half password="${file:{dir}/secrets:password}";`},
	} {
		t.Run(c.name, func(t *testing.T) {
			addr := f.broker.Addr(c.listener)
			local, remote := f.write(rand.Text(), "bootstrap.servers="+addr+"\n"+fill(c.text))
			cfg, err := config.Load(local)
			require.NoError(t, err)
			assert.Empty(t, cfg.Warnings)
			newClient(t, cfg).served(cfg.Brokers[0])

			output, err := f.broker.RunTool(testContext(t), broker.APIVersionsTool, "", "--bootstrap-server", addr,
				"--command-config", remote)
			require.NoError(t, err)
			assert.Contains(t, output, "Metadata(3)")
		})
	}

	t.Run("librdkafka's keys", func(t *testing.T) {
		chainFile, _ := f.write("chain.pem", chain)
		for _, identity := range []string{
			"ssl.keystore.location={dir}/client.p12\nssl.keystore.password=" + storePassword,
			"ssl.key.location={dir}/encrypted.key\nssl.key.password=key-pass\nssl.certificate.location=" + chainFile,
		} {
			text := fill("security.protocol=sasl_ssl\nsasl.mechanisms=SCRAM-SHA-512\n" +
				"sasl.username=$ConnectionString\nsasl.password=a b\",;${x}\\z\n" +
				"ssl.ca.location={dir}/ca.pem\n" + identity)
			cfg, err := config.Read(strings.NewReader(text))
			require.NoError(t, err)
			assert.Empty(t, cfg.Warnings)
			newClient(t, cfg).served(f.broker.Addr(strictListener))
		}
	})
}

func TestRefusedLoginSaysThatTheOtherDialectReadsThePasswordDifferently(t *testing.T) {
	b := setUp(t)
	text := "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=SCRAM-SHA-512\n" +
		fmt.Sprintf(`%susername=%s password="%s";`, scramJAAS, broker.Unnormalized.Name, broker.Unnormalized.Password)
	cfg, err := config.Read(strings.NewReader(text))
	require.NoError(t, err)
	failure := newClient(t, cfg).refused(b.Addr(broker.SASLPlaintext), linkerr.BadCredentials)
	assert.Contains(t, failure.Hint, "line 3: sasl.jaas.config was read as Java does")

	cfg, err = config.Read(strings.NewReader(text), config.WithDialect(config.Librdkafka))
	require.NoError(t, err)
	newClient(t, cfg).served(b.Addr(broker.SASLPlaintext))
}

func TestEmptyIdentificationAlgorithmStillRefusesAnUntrustedCA(t *testing.T) {
	b := setUp(t)
	untrusted, err := certs.NewAuthority("untrusted")
	require.NoError(t, err)
	cfg, err := config.FromMap(map[string]string{
		"security.protocol": "SSL", "ssl.endpoint.identification.algorithm": "",
		"ssl.truststore.certificates": string(untrusted.PEM()),
	})
	require.NoError(t, err)
	failure := newClient(t, cfg).refused(b.Addr(tls12Listener), linkerr.UnknownCA)
	assert.ErrorAs(t, failure, new(x509.UnknownAuthorityError))
}
