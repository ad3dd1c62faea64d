package config_test

import (
	"crypto/tls"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klink/klink/config"
	"github.com/klink/klink/config/internal/keys"
	"github.com/klink/klink/config/internal/suites"
	"github.com/klink/klink/config/oauth"
	"github.com/klink/klink/internal/hostport"
	"github.com/klink/klink/internal/properties"
	"github.com/klink/klink/internal/testkit/tlstest"
	"github.com/klink/klink/linkerr"
)

const controlCharacter = `[\x00-\x1f\x7f]`

// FuzzRead surrounds a password with any settings. No message may show it, and CRLF must change nothing.
func FuzzRead(f *testing.F) {
	const useOAuth = "security.protocol=SASL_SSL\nsasl.mechanism=OAUTHBEARER\n"
	for _, seed := range []string{
		usePlain + jaasLine + "\\\n  username=\"a\\\\b\" password='é' tokenauth=false;\n" +
			"ssl.protocol=TLSv1.2\nssl.enabled.protocols=TLSv1.2, TLSv1",
		"security.protocol=sasl_plaintext\nsasl.mechanisms=SCRAM-SHA-512\nsasl.username=\"a\\:b\"\n" +
			"metadata.broker.list=a b:1 SSL://[::1]",
		useTLS + "ssl.cipher.suites=ECDHE+AESGCM:!SHA1\nssl.curves.list=X25519:P-256\n" +
			"enable.ssl.certificate.verification=0\nssl.provider=SunJSSE",
		useTLS + "ssl.endpoint.identification.algorithm=\nssl.truststore.certificates=" +
			properties.Escape(string(tlstest.NewCA(f, "ca").PEM())),
		"bootstrap.servers=a:1,\\\n b:2\nclient.id=\\u0041\nconnections.max.idle.ms=0\n" +
			"send.buffer.bytes=-1\nssl.keystor.type : x\nclient.id=b\\",
		"config.providers=env\n" +
			"config.providers.env.class=org.apache.kafka.common.config.provider.EnvVarConfigProvider\n" +
			"client.id=${x:y}${env:A}",
		useOAuth + "enable.sasl.oauthbearer.unsecure.jwt=true\n" +
			"sasl.oauthbearer.config=principal=a scope=b,c lifeSeconds=9 extension_d=e\n" +
			"sasl.oauthbearer.extensions=f=g, h=i",
		useOAuth + `sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required ` +
			`unsecuredLoginStringClaim_sub="a" ` +
			`unsecuredLoginListClaim_scope="|b|c" unsecuredLoginNumberClaim_n="1.5" extension_d="e";`,
	} {
		f.Add(seed, "")
		f.Add("", seed)
	}
	f.Fuzz(func(t *testing.T, before, after string) {
		text := before + "\nsasl.password=" + secret + "\n" + after
		if strings.Contains(before+after, secret) {
			t.Skip("the password is no secret")
		}
		said := readOffline(t, text)
		require.NotContains(t, said, secret)
		if !strings.Contains(text, "\r") {
			require.Equal(t, said, readOffline(t, strings.ReplaceAll(text, "\n", "\r\n")))
		}
	})
}

// readOffline returns what a load says. It lets the text choose no file, no variable and no token endpoint.
func readOffline(t *testing.T, text string) string {
	java, _ := properties.ParseJava([]byte(text))
	literal, _ := properties.ParseLiteral([]byte(text))
	namesFile := func(e properties.Entry) bool { return strings.Contains(keys.Fold(e.Key), "location") }
	if slices.ContainsFunc(slices.Concat(java, literal), namesFile) {
		t.Skip("the settings name a file")
	}
	cfg, err := config.Read(strings.NewReader(text), config.WithoutProviders(), oauth.Option(),
		override("sasl.oauthbearer.token.endpoint.url", ""))
	if err != nil {
		require.ErrorIs(t, err, linkerr.Config)
		require.NotRegexp(t, controlCharacter, err.Error())
		return err.Error()
	}
	for _, addr := range cfg.Brokers {
		_, _, err := hostport.Split(addr)
		require.NoError(t, err)
	}
	if cfg.TLS != nil {
		require.True(t, tls.VersionTLS12 <= cfg.TLS.MinVersion && cfg.TLS.MinVersion <= cfg.TLS.MaxVersion)
		require.True(t, !cfg.TLS.InsecureSkipVerify || len(cfg.Warnings) > 0)
	}
	require.Equal(t, cfg.Protocol() == "SASL_PLAINTEXT", cfg.AllowCleartext)
	said := fmt.Sprint(cfg.Protocol(), len(cfg.Brokers), cfg.Warnings)
	require.NotRegexp(t, controlCharacter, said)
	return said
}

// FuzzValues parses its input as a list of cipher suites, and as a broker's address.
func FuzzValues(f *testing.F) {
	for _, seed := range []string{
		"TLS_AES_128_GCM_SHA256, tls_ecdhe_rsa_with_aes_256_gcm_sha384,SSL_RSA_WITH_RC4_128_MD5," +
			"TLS_EMPTY_RENEGOTIATION_INFO_SCSV",
		"HIGH:!aNULL:-kRSA:+SHA1:ECDHE+AESGCM:AES128-SHA256:DES-CBC3-SHA:@STRENGTH",
		"broker-1:9093", "[fe80::1%eth0]:065535", "SSL://alice@broker:0",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		checkSuites(t, text)
		checkAddress(t, text)
	})
}

// checkSuites checks that no broken cipher is allowed, that the standard names give the same suites again, and that
// a banned suite stays out.
func checkSuites(t *testing.T, text string) {
	allowed, err := suites.Parse(text)
	if err != nil {
		require.Regexp(t, `^item \d+ is not [a-zA-Z ]+$`, err.Error())
		return
	}
	names := "TLS_EMPTY_RENEGOTIATION_INFO_SCSV"
	for _, id := range slices.Concat(allowed.TLS12, allowed.TLS13) {
		names += "," + tls.CipherSuiteName(id)
	}
	require.NotRegexp(t, "RC4|3DES", names)
	again, err := suites.Parse(names)
	require.NoError(t, err)
	require.True(t, slices.Equal(allowed.TLS12, again.TLS12) && slices.Equal(allowed.TLS13, again.TLS13))

	banned, _ := suites.Parse("!CBC:" + text)
	for _, id := range banned.TLS12 {
		require.NotContains(t, tls.CipherSuiteName(id), "CBC")
	}
}

func checkAddress(t *testing.T, addr string) {
	if host, port, err := hostport.Split(addr); err == nil {
		sameHost, samePort, err := hostport.Split(net.JoinHostPort(host, strconv.Itoa(int(port))))
		require.NoError(t, err)
		require.True(t, port > 0 && port == samePort && host == sameHost && host == hostport.Host(addr))
	}
	_, _, err := hostport.Split("alice:" + secret + "@" + addr)
	require.ErrorIs(t, err, linkerr.Config)
	require.NotRegexp(t, controlCharacter, err.Error())
	require.True(t, strings.Contains(addr, secret) || !strings.Contains(err.Error(), secret))
}
