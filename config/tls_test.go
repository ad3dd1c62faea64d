package config_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/certs"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/linkerr"
)

// material is a CA and an RSA identity for localhost, which works for a client or a server.
type material struct {
	ca         *certs.Authority
	identity   tls.Certificate
	key, chain string
}

func newMaterial(t *testing.T) material {
	t.Helper()
	ca, err := certs.NewAuthority("test")
	require.NoError(t, err)
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	identity, err := ca.Issue(certs.Leaf{CommonName: "one", Hosts: []string{"localhost"}, Key: key})
	require.NoError(t, err)
	store, err := certs.EncodePEM(identity)
	require.NoError(t, err)
	split := strings.Index(string(store), "-----BEGIN CERTIFICATE")
	return material{ca, identity, string(store[:split]), string(store[split:])}
}

func (m material) trusted(t *testing.T) string {
	return useTLS + "ssl.ca.location=" + write(t, string(m.ca.PEM())) + "\n"
}

// handshake uses the TLS settings by themselves, as another Kafka client would.
func (m material) handshake(t *testing.T, text string, server *tls.Config) error {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server.Certificates = []tls.Certificate{m.identity}
	done := make(chan struct{})
	defer func() { listener.Close(); <-done }()
	go func() {
		defer close(done)
		if conn, err := listener.Accept(); err == nil {
			_ = tls.Server(conn, server).Handshake()
			conn.Close()
		}
	}()
	client := read(t, text).TLS
	client.ServerName = "localhost"
	conn, err := tls.Dial("tcp", listener.Addr().String(), client)
	if err == nil {
		conn.Close()
	}
	return err
}

func TestEveryWayToNamePEMMaterialLoadsIt(t *testing.T) {
	m := newMaterial(t)
	ca := string(m.ca.PEM())
	continued := strings.NewReplacer("\n", " \\\n").Replace
	escaped := strings.NewReplacer("\n", `\n`).Replace
	for _, text := range []string{
		fmt.Sprintf("ssl.truststore.location=%s\nssl.keystore.location=%s", write(t, ca), write(t, m.key+m.chain)),
		fmt.Sprintf("ssl.truststore.certificates=%s\nssl.keystore.key=%s\nssl.keystore.certificate.chain=%s",
			continued(ca), continued(m.key), continued(m.chain)),
		fmt.Sprintf("ssl.ca.location=%s\nssl.key.location=%s\nssl.certificate.location=%s",
			write(t, ca), write(t, m.key), write(t, m.chain)),
		fmt.Sprintf("ssl.ca.pem=%s\nssl.key.pem=%s\nssl.certificate.pem=%s",
			escaped(ca), escaped(m.key), escaped(m.chain)),
	} {
		cfg := read(t, useTLS+text)
		assert.Empty(t, cfg.Warnings)
		assert.NotNil(t, cfg.Stores)
		assert.True(t, m.ca.Pool().Equal(cfg.TLS.RootCAs))
		require.Len(t, cfg.TLS.Certificates, 1)
		assert.Equal(t, m.identity.Certificate, cfg.TLS.Certificates[0].Certificate)
	}
	assert.Nil(t, read(t, useTLS+"ssl.ca.location=probe").TLS.RootCAs)
}

func TestStoreErrorNamesItsOwnSetting(t *testing.T) {
	m := newMaterial(t)
	good := m.trusted(t) + "ssl.key.location=" + write(t, m.key) +
		"\nssl.certificate.location=" + write(t, m.chain) + "\n"
	for _, key := range []string{"ssl.ca.location", "ssl.key.location", "ssl.certificate.location"} {
		assert.Contains(t, refusal(t, good+key+"="+write(t, secret)), "line 5: "+key+": ")
	}
	assert.Contains(t, refusal(t, useTLS+"ssl.key.location=-----BEGIN PRIVATE KEY----- "+secret), "must be a path")
	assert.Contains(t, refusal(t, useTLS+"ssl.truststore.location=dir\\\nssl.truststore.password="+secret),
		"must be a path")
}

func TestPathThatMayHoldASecretIsNotRepeated(t *testing.T) {
	for _, path := range []string{
		"dir\\\nssl.truststore.password " + secret, "dir\\\nbasic.auth.user.info=alice:" + secret,
		"ca.pem ssl.truststore.Password=" + secret, strings.Repeat(secret, 11),
	} {
		assert.Contains(t, refusal(t, useTLS+"ssl.truststore.location="+path), "must be a path")
	}
}

func TestPathThatOnlyLooksLikeASecretLoads(t *testing.T) {
	path := writeIn(t, t.TempDir(), "secret=ca.pem", newMaterial(t).chain)
	assert.NotNil(t, read(t, useTLS+"ssl.truststore.location="+path).TLS.RootCAs)
}

func TestOnlyTheVerificationKeyTurnsOffTheChainCheck(t *testing.T) {
	leaktest.Check(t)
	m, foreign := newMaterial(t), newMaterial(t)
	for setting, want := range map[string]certs.NameCheck{
		"": certs.CommonNameToo,
		"ssl.endpoint.identification.algorithm=HTTPS": certs.CommonNameToo,
		"ssl.endpoint.identification.algorithm=":      certs.AnyName,
		"ssl.endpoint.identification.algorithm=none":  certs.AnyName,
	} {
		cfg := read(t, useTLS+setting)
		assert.Equal(t, want, cfg.NameCheck)
		assert.Equal(t, want == certs.AnyName, len(cfg.Warnings) == 1)
		assert.NoError(t, m.handshake(t, m.trusted(t)+setting, &tls.Config{}))
		assert.ErrorContains(t, m.handshake(t, foreign.trusted(t)+setting, &tls.Config{}), "unknown authority")
	}
	unchecked := foreign.trusted(t) + "enable.ssl.certificate.verification=false"
	assert.NoError(t, m.handshake(t, unchecked, &tls.Config{}))
	assert.Contains(t, read(t, unchecked).Warnings[0], "certificate is not checked")
}

func TestVersions(t *testing.T) {
	const v12, v13 = tls.VersionTLS12, tls.VersionTLS13
	for text, want := range map[string][2]uint16{
		"":                              {v12, v13},
		"ssl.protocol=TLSv1.3":          {v12, v13},
		"ssl.protocol=TLSv1.2":          {v12, v12},
		"ssl.enabled.protocols=TLSv1.3": {v13, v13},
		"ssl.enabled.protocols=TLSv1.2, TLSv1.1,TLSv1":            {v12, v12},
		"ssl.cipher.suites=TLS_AES_256_GCM_SHA384":                {v13, v13},
		"ssl.cipher.suites=TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384": {v12, v12},
		"ssl.cipher.suites=ECDHE-RSA-AES256-GCM-SHA384":           {v12, v13},
	} {
		got := read(t, useTLS+text).TLS
		assert.Equal(t, want, [2]uint16{got.MinVersion, got.MaxVersion}, text)
	}
	assert.Contains(t, refusal(t, useTLS+"ssl.enabled.protocols=TLSv1.1"), "must list")
	assert.Contains(t, refusal(t, useTLS+"ssl.enabled.protocols=TLSv1.2\nssl.cipher.suites=TLS_AES_256_GCM_SHA384"),
		"has no suite")
}

func TestSuitesAndCurvesAreOnlyThoseAllowed(t *testing.T) {
	for _, text := range []string{
		"TLS_DHE_RSA_WITH_AES_256_GCM_SHA384, TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384,TLS_ECDHE_RSA_WITH_RC4_128_SHA",
		"DHE-RSA-AES256-GCM-SHA384:ECDHE-RSA-AES256-GCM-SHA384",
		"!ECDSA:ECDHE+AESGCM:-AES128:!aNULL:@STRENGTH",
		"HIGH:!SHA1:!CHACHA20:!AES128:!aECDSA",
		"HIGH:!SSLv3:!TLSv1:!CHACHA20:!AES128:!aECDSA",
	} {
		assert.Equal(t, []uint16{tls.TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384},
			read(t, useTLS+"ssl.cipher.suites="+text).TLS.CipherSuites, text)
	}
	for _, text := range []string{
		"TLS_AES_256_GCM_SHA384,TLS_AES_999", "HIGH:@SECLEVEL=3", "HIGH:!", "TLS_DHE_RSA_WITH_AES_256_GCM_SHA384", ",",
	} {
		assert.Contains(t, refusal(t, useTLS+"ssl.cipher.suites="+text), "line 2: ssl.cipher.suites: ")
	}
	assert.Equal(t, []tls.CurveID{tls.X25519, tls.CurveP384},
		read(t, useTLS+"ssl.curves.list=X25519:P-384").TLS.CurvePreferences)
}

func TestRSAKeyExchangeWorksOnlyWhenNamed(t *testing.T) {
	leaktest.Check(t)
	m := newMaterial(t)
	for suites, works := range map[string]bool{
		"": false, "HIGH": false, "TLS_RSA_WITH_AES_128_GCM_SHA256": true, "AES128-GCM-SHA256": true,
	} {
		server := &tls.Config{MaxVersion: tls.VersionTLS12, CipherSuites: []uint16{tls.TLS_RSA_WITH_AES_128_GCM_SHA256}}
		err := m.handshake(t, m.trusted(t)+"ssl.cipher.suites="+suites, server)
		assert.Equal(t, works, err == nil, "%q: %v", suites, err)
	}
}

func TestTLS13SuiteThatIsNotListedEndsTheHandshake(t *testing.T) {
	leaktest.Check(t)
	m := newMaterial(t)
	// Go's server picks one of the first pair, depending on the processor.
	const picked, unpicked = "TLS_AES_128_GCM_SHA256,TLS_CHACHA20_POLY1305_SHA256", "TLS_AES_256_GCM_SHA384"
	assert.NoError(t, m.handshake(t, m.trusted(t)+"ssl.cipher.suites="+picked, &tls.Config{}))
	assert.ErrorIs(t, m.handshake(t, m.trusted(t)+"ssl.cipher.suites="+unpicked, &tls.Config{}), linkerr.TLSNoOverlap)
}
