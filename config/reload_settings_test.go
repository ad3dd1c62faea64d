package config_test

import (
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink"
	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/plain"
	"github.com/klink/klink/certs"
	"github.com/klink/klink/config"
	"github.com/klink/klink/config/oauth"
	"github.com/klink/klink/internal/testkit/tlstest"
)

// loadFile returns the settings of a file, and a function that rewrites the file.
func loadFile(t *testing.T, text string, options ...config.Option) (klink.Config, func(text string)) {
	t.Helper()
	dir := tempDir(t)
	cfg, err := config.Load(writeIn(t, dir, "client.properties", text), options...)
	require.NoError(t, err)
	return cfg, func(text string) { writeIn(t, dir, "client.properties", text) }
}

func identityFrom(t *testing.T, ca *certs.Authority) string {
	identity, err := ca.Issue(certs.Leaf{CommonName: "client"})
	require.NoError(t, err)
	encoded, err := certs.EncodePEM(identity)
	require.NoError(t, err)
	return string(encoded)
}

// issuer returns the CA of the client's certificate, and why the stores are out of date.
func issuer(t *testing.T, cfg klink.Config) (string, error) {
	material, stale := cfg.Stores.Current()
	leaf, err := x509.ParseCertificate(material.Identities[0].Certificate[0])
	require.NoError(t, err)
	return leaf.Issuer.CommonName, stale
}

func TestTheMechanismIsBuiltAgainOnlyWhenItsOwnSettingsChange(t *testing.T) {
	const head = "security.protocol=SASL_SSL\nsasl.mechanism=API-KEY\n"
	builds := 0
	cfg, rewrite := loadFile(t, head+"app.key=one", config.WithMechanism("API-KEY",
		func(s config.Settings) (authenticator.Mechanism, error) {
			builds++
			return plain.New("app", s.Get("app.key")), nil
		}))
	for _, text := range []string{
		head + "app.key=one", "# A comment.\r\nclient.id=other\r\n" + head + "app.key = one \r\n",
	} {
		rewrite(text)
		assert.Equal(t, "app one", sent(t, cfg))
	}
	assert.Equal(t, 1, builds, "a new mechanism would have lost its SCRAM keys or its token")

	t.Chdir(t.TempDir())
	rewrite(head + "app.key=" + secret)
	assert.Equal(t, "app "+secret, sent(t, cfg))
	assert.Equal(t, "app "+secret, sent(t, cfg))
	assert.Equal(t, 2, builds)
	assert.NotContains(t, fmt.Sprintf("%v %+v %#v", cfg.SASL, cfg.SASL, cfg.SASL), secret)
}

func TestAFileThatIsCutAnywhereLeavesTheLastGoodSettingsInUse(t *testing.T) {
	dir, ca := tempDir(t), tlstest.NewCA(t, "ca")
	writeIn(t, dir, "password", secret)
	writeIn(t, dir, "other.pem", string(tlstest.NewCA(t, "other").PEM()))
	text := jaasLine + `username=alice password="${dir:` + dir + ":password}\";\n" + usePlain + providers +
		"ssl.truststore.location=" + writeIn(t, dir, "ca.pem", string(ca.PEM()))
	cfg, rewrite := loadFile(t, text)
	for end := range len(text) + 1 {
		rewrite(text[:end])
		require.Equal(t, "alice "+secret, sent(t, cfg), text[:end])
		material, stale := cfg.Stores.Current()
		require.True(t, ca.Pool().Equal(material.Roots), text[:end])
		require.Equal(t, end < len(text), stale != nil, text[:end])
	}
}

func TestTheStartOfAURLGetsNoSecret(t *testing.T) {
	const text = "security.protocol=SASL_SSL\nsasl.mechanism=OAUTHBEARER\n" +
		"sasl.oauthbearer.client.id=id\nsasl.oauthbearer.client.secret=" +
		secret + "\nsasl.oauthbearer.token.endpoint.url=https://login.invalid.invalid"
	cfg, rewrite := loadFile(t, text, oauth.Option())
	revision := cfg.SASL.(authenticator.Rotating).Revision // Unlike a login, it fetches no token.
	before := revision(t.Context())
	rewrite(strings.TrimSuffix(text, ".invalid"))
	assert.Equal(t, before, revision(t.Context()))
	assert.Contains(t, cfg.SASL.(authenticator.Adviser).Advice(), "only the start of its last value")
}

func TestANewProtocolOrMechanismKeepsTheLastGoodLogin(t *testing.T) {
	const text = "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\nsasl.username=alice\nsasl.password="
	for old, changed := range map[string]string{"SASL_PLAINTEXT": "SASL_SSL", "=PLAIN": "=SCRAM-SHA-256"} {
		cfg, rewrite := loadFile(t, text+"old")
		rewrite(strings.Replace(text, old, changed, 1) + secret)
		assert.Equal(t, "alice old", sent(t, cfg))
		assert.Contains(t, cfg.SASL.(authenticator.Adviser).Advice(), "without a new load")
	}
}

func TestTheSecretOfAnotherClusterIsNotSent(t *testing.T) {
	const text = "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\nsasl.username=alice\nsasl.password="
	for brokers, want := range map[string]string{"b:1,c:1": secret, "production:1": "old", "": "old"} {
		cfg, rewrite := loadFile(t, text+"old\nbootstrap.servers=a:1,b:1")
		rewrite(text + secret + "\nbootstrap.servers=" + brokers)
		assert.Equal(t, "alice "+want, sent(t, cfg))
	}
}

func TestPEMTextFromAProviderIsReloaded(t *testing.T) {
	dir, first, second := tempDir(t), tlstest.NewCA(t, "first"), tlstest.NewCA(t, "second")
	writeIn(t, dir, "key", identityFrom(t, first.Authority))
	writeIn(t, dir, "ca", string(first.PEM()))
	cfg := read(t, providers+useTLS+
		"ssl.keystore.key=${dir:"+dir+":key}\nssl.truststore.certificates=${dir:"+dir+":ca}")
	before, _ := cfg.Stores.Current()
	unchanged, _ := cfg.Stores.Current()
	assert.Same(t, before, unchanged, "sessions still resume")

	next := identityFrom(t, second.Authority)
	writeIn(t, dir, "key", next[:len(next)/2])
	name, stale := issuer(t, cfg)
	assert.Equal(t, "first", name)
	assert.Error(t, stale)

	require.NoError(t, os.Remove(dir+"/key"))
	writeIn(t, dir, "ca", string(second.PEM()))
	material, _ := cfg.Stores.Current()
	assert.True(t, second.Pool().Equal(material.Roots), "a missing key does not keep the old CA trusted")

	writeIn(t, dir, "key", next)
	name, stale = issuer(t, cfg)
	assert.Equal(t, "second", name)
	assert.NoError(t, stale)
}

func TestAKeyAndItsPasswordMayChangeInEitherOrder(t *testing.T) {
	encrypted := func(name string) string {
		identity := tlstest.NewCA(t, name).Identity(certs.Leaf{CommonName: "client"})[0]
		der, err := x509.MarshalPKCS8PrivateKey(identity.PrivateKey)
		require.NoError(t, err)
		//nolint:staticcheck // It is the one encrypted form that the standard library writes.
		key, err := x509.EncryptPEMBlock(rand.Reader, "PRIVATE KEY", der, []byte(name), x509.PEMCipherAES128)
		require.NoError(t, err)
		return string(pem.EncodeToMemory(key)) +
			string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: identity.Certificate[0]}))
	}
	dir := tempDir(t)
	text := useTLS + "ssl.keystore.location=" + writeIn(t, dir, "key.pem", encrypted("one")) + "\nssl.key.password="
	cfg, rewrite := loadFile(t, text+"one")
	for _, step := range []struct {
		change func()
		want   string
		stale  bool
	}{
		{func() { rewrite(text + "two") }, "one", true},
		{func() { writeIn(t, dir, "key.pem", encrypted("two")) }, "two", false},
		{func() { writeIn(t, dir, "key.pem", encrypted("three")) }, "two", true},
		{func() { rewrite(text + "three") }, "three", false},
	} {
		step.change()
		name, stale := issuer(t, cfg)
		assert.Equal(t, step.want, name)
		assert.Equal(t, step.stale, stale != nil)
	}
}
