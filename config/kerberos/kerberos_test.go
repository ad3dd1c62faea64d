package kerberos

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink"
	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/config"
	"github.com/klink/klink/linkerr"
)

const jaas = jaasKey + "=com.sun.security.auth.module.Krb5LoginModule required "

// newLoader reads settings in which {dir} has a keytab of alice@A.TEST and bob@B.TEST, and no cache.
func newLoader(t *testing.T) func(settings string) (klink.Config, error) {
	dir, keys := t.TempDir(), keytab.New()
	for name, realm := range map[string]string{"alice": "A.TEST", "bob": "B.TEST"} {
		require.NoError(t, keys.AddEntry(name, realm, "secret", time.Now(), 1, etypeID.AES128_CTS_HMAC_SHA1_96))
	}
	content, err := keys.Marshal()
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "keytab"), content, 0o600))
	t.Setenv("KRB5_CONFIG", "testdata/krb5.conf")
	t.Setenv("KRB5CCNAME", filepath.Join(dir, "default-cache"))
	return func(settings string) (klink.Config, error) {
		settings = strings.ReplaceAll(settings, "{dir}", filepath.ToSlash(dir))
		return config.Read(strings.NewReader("security.protocol=SASL_SSL\n"+settings), Option())
	}
}

// With no KDC and no cache, a login's error shows which credentials it tried.
func TestSettingsChooseTheCredentialsHoweverTheFileIsSaved(t *testing.T) {
	load := newLoader(t)
	const alice, bob = "no KDC for the realm A.TEST", "no KDC for the realm B.TEST"
	for _, test := range []struct{ settings, tried, service, warning string }{
		{jaas + `useKeyTab=true storeKey=true keyTab="{dir}/keytab" principal="bob@B.TEST";` + "\n" + serviceKey + "=k",
			bob, "k", ""},
		{jaas + `useKeyTab=TRUE useTicketCache=true keyTab="file:{dir}/keytab" principal=alice serviceName=j;`,
			alice, "j", ""},
		{jaas + `useTicketCache=true ticketCache="{dir}/named-cache";`, "named-cache", "kafka", ""},
		{jaas + `useTicketCache=true renewTGT=true;`, "default-cache", "kafka", "does not renew a ticket cache"},
		{jaas + `useTicketCache=true useKeyTab=true keyTab="{dir}/missing";`,
			"default-cache", "kafka", "the keytab does not exist"},
		{jaas + `useTicketCache=true useKeyTab=false keyTab="{dir}/keytab";`,
			"default-cache", "kafka", "keyTab is unused"},
		{keytabKey + "={dir}/keytab\n" + principalKey + "=bob@B.TEST\n" + serviceKey + "=k", bob, "k", ""},
		{"sasl.mechanisms=gssapi", "default-cache", "kafka", ""},
		{"sasl.mechanism=GSSAPI", "default-cache", "kafka", ""},
		{serviceKey + "=k\nsasl.kerberos.ticket.renew.jitter=0.1", "default-cache", "k", "jitter: is unused"},
		{serviceKey + "=k\n" + kinitKey + "=kinit -R", "default-cache", "k", "is never run"},
	} {
		for _, end := range []string{"\n", " \r\n\r\n"} {
			cfg, err := load(strings.ReplaceAll(test.settings+"\n", "\n", end))
			require.NoError(t, err, test.settings)
			_, err = cfg.SASL.Start(t.Context(), authenticator.Link{Host: "broker"})
			assert.ErrorContains(t, err, test.tried, test.settings)
			assert.Contains(t, cfg.SASL.(authenticator.Adviser).Advice(), "runs as "+test.service+"/", test.settings)
			if test.warning == "" {
				assert.Empty(t, cfg.Warnings, test.settings)
			} else {
				assert.Contains(t, strings.Join(cfg.Warnings, "\n"), test.warning)
			}
		}
	}
}

func TestErrorsPointAtTheirSetting(t *testing.T) {
	load := newLoader(t)
	for settings, want := range map[string]string{
		"":                          "GSSAPI is only its default",
		"sasl.username=alice":       "line 2: sasl.username: is for PLAIN and SCRAM",
		keytabKey + "={dir}/keytab": "line 2: sasl.kerberos.keytab: the keytab",
		keytabKey + "={dir}/keytab\nsasl.mechanism=GSSAPI": "klist -k",
		jaas + `principal=alice;`:                          "klink asks for no password",
		jaas + `useKeyTab=true keyTab="{dir}/missing";`: "line 2: sasl.jaas.config: " +
			"the keytab",
		jaas + `useKeyTab=true useTicketCache=true keyTab="{dir}/keytab" principal=eve;`: "no key for eve@A.TEST",
		jaas + "useTicketCache=true serviceName=a;\n" + serviceKey + "=b": "line 3: " +
			"sasl.kerberos.service.name: differs",
		jaasKey + "=org.apache.kafka.common.security.plain.PlainLoginModule required;": "this is another module",
	} {
		_, err := load(settings)
		require.ErrorIs(t, err, linkerr.Config, settings)
		assert.ErrorContains(t, err, want)
	}
}

func TestWithoutProvidersUsesNoKeytabAndNoTicketCache(t *testing.T) {
	newLoader(t)
	keytab := filepath.ToSlash(filepath.Join(filepath.Dir(os.Getenv("KRB5CCNAME")), "keytab"))
	for _, settings := range []string{
		jaas + `useKeyTab=true keyTab="` + keytab + `" principal="bob@B.TEST";`,
		jaas + `useKeyTab=true keyTab="` + keytab + `.missing" useTicketCache=true;`,
		jaas + `useTicketCache=true ticketCache="` + keytab + `.cache";`,
		keytabKey + "=" + keytab + "\n" + principalKey + "=bob@B.TEST",
		"sasl.mechanism=GSSAPI",
		serviceKey + "=kafka",
	} {
		_, err := config.Read(strings.NewReader("security.protocol=SASL_SSL\n"+settings),
			Option(), config.WithoutProviders())
		assert.ErrorContains(t, err, "needs a keytab or a ticket cache", settings)
	}
}

func TestANewKeytabIsANewRevision(t *testing.T) {
	cfg, err := newLoader(t)(keytabKey + "={dir}/keytab\n" + principalKey + "=bob@B.TEST")
	require.NoError(t, err)
	revision := cfg.SASL.(authenticator.Rotating).Revision
	before := revision(t.Context())
	assert.Equal(t, before, revision(t.Context()))

	keys := keytab.New()
	require.NoError(t, keys.AddEntry("bob", "B.TEST", "newer", time.Now(), 2, etypeID.AES128_CTS_HMAC_SHA1_96))
	content, err := keys.Marshal()
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(filepath.Dir(os.Getenv("KRB5CCNAME")), "keytab"), content, 0o600))
	assert.NotEqual(t, before, revision(t.Context()))
}
