package config_test

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink"
	"github.com/klink/klink/certs"
	"github.com/klink/klink/config"
	"github.com/klink/klink/internal/properties"
	"github.com/klink/klink/klinktest"
	"github.com/klink/klink/linkerr"
)

func startEndpoint(t *testing.T, protocol klinktest.Protocol) *klinktest.Server {
	t.Helper()
	options := klinktest.Options{Protocol: protocol}
	if protocol == klinktest.SASLSSL {
		options.FailureDelay = -1
	}
	server, err := klinktest.Start(options)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, server.Close()) })
	return server
}

func connect(t *testing.T, cfg klink.Config, addr string) error {
	t.Helper()
	dialer, err := klink.NewDialer(cfg)
	require.NoError(t, err)
	conn, err := dialer.DialContext(t.Context(), "tcp", addr)
	if err == nil {
		conn.Close()
	}
	return err
}

// loginWith returns the endpoint's settings with another text in place of the password.
func loginWith(server *klinktest.Server, password string) string {
	_, right := server.Credentials()
	return strings.Replace(server.Properties(), right, password, 1)
}

func TestAdvisedPrefixConnects(t *testing.T) {
	server := startEndpoint(t, klinktest.SASLSSL)
	text := under("spring.kafka.properties.", server.Properties())
	_, advice, _ := strings.Cut(refusal(t, text), "--prefix ")
	assert.NoError(t, connect(t, read(t, text, config.WithPrefix(strings.Fields(advice)[0])), server.Addr()))
}

func TestAdvisedProtocolConnects(t *testing.T) {
	server := startEndpoint(t, klinktest.SASLSSL)
	text := strings.Replace(server.Properties(), "security.protocol", "#", 1)
	assert.Contains(t, refusal(t, text), "set security.protocol to SSL, SASL_SSL")
	assert.NoError(t, connect(t, read(t, text+"security.protocol=SASL_SSL"), server.Addr()))
}

func TestAdvisedSpellingAndAdvisedPlaintextConnect(t *testing.T) {
	server, open := startEndpoint(t, klinktest.SSL), startEndpoint(t, klinktest.Plaintext)
	text := strings.Replace(server.Properties(), "security.protocol", "SECURITY.PROTOCOL", 1)
	message := refusal(t, text)
	assert.Contains(t, message, "write it as security.protocol")
	fixed := strings.Replace(text, "SECURITY.PROTOCOL", "security.protocol", 1)
	assert.NoError(t, connect(t, read(t, fixed), server.Addr()))
	assert.Contains(t, message, "set security.protocol=PLAINTEXT")
	assert.NoError(t, connect(t, read(t, text+"security.protocol=PLAINTEXT"), open.Addr()))
}

func TestAdviceOnAJAASFileConnects(t *testing.T) {
	server := startEndpoint(t, klinktest.SASLSSL)
	settings := server.Settings()
	file := "KafkaClient {\n" + settings["sasl.jaas.config"] + "\n};\n"
	assert.Contains(t, refusal(t, file), "config.WithJAASFile")
	delete(settings, "sasl.jaas.config")
	withFile := read(t, properties.Format(settings), config.WithJAASFile(write(t, file)))
	assert.NoError(t, connect(t, withFile, server.Addr()))
}

func TestAdviceOnAnUnexpandedVariableConnects(t *testing.T) {
	server := startEndpoint(t, klinktest.SASLSSL)
	_, password := server.Credentials()
	t.Setenv("KAFKA_PASSWORD", password)
	for _, written := range []string{
		"${KAFKA_PASSWORD}", "$KAFKA_PASSWORD", "$(KAFKA_PASSWORD)", "{{ password }}",
		"${KAFKA_PASSWORD:x}", "a${KAFKA_PASSWORD}",
	} {
		err := connect(t, read(t, loginWith(server, written)), server.Addr())
		assert.ErrorIs(t, err, linkerr.BadCredentials)
		assert.ErrorContains(t, err, "sasl.jaas.config has a variable that was not expanded")
		assert.NotContains(t, err.Error(), "KAFKA_PASSWORD")
	}
	warnings := read(t, loginWith(server, "${KAFKA_PASSWORD}")).Warnings
	require.Len(t, warnings, 1)
	_, advised, _ := strings.Cut(warnings[0], "and set ")
	text := loginWith(server, "${env:KAFKA_PASSWORD}") + strings.Replace(advised, " and ", "\n", 1)
	assert.NoError(t, connect(t, read(t, text), server.Addr()))
}

func TestAdviceOnAMountedPasswordWithANewlineConnects(t *testing.T) {
	server := startEndpoint(t, klinktest.SASLSSL)
	_, password := server.Credentials()
	dir := tempDir(t)
	text := providers + loginWith(server, "${dir:"+dir+":password}")
	for _, ending := range []string{"\n", "\r\n"} {
		path := writeIn(t, dir, "password", password+ending)
		message := refusal(t, text)
		assert.Contains(t, message, filepath.FromSlash(path)+" ends in a newline")
		assert.NotContains(t, message, password)
	}
	writeIn(t, dir, "password", password)
	assert.NoError(t, connect(t, read(t, text), server.Addr()))
}

func TestProviderPathMayHaveADrive(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.MkdirAll("C:/dir", 0o700))
	writeIn(t, "C:/dir", "secret", "key="+secret)
	assert.Equal(t, "alice "+secret,
		sent(t, read(t, providers+usePlain+jaasLine+`username="alice" password="${file:C:/dir/secret:key}";`)))
}

func TestCALocationAndCAPEMAreBothTrusted(t *testing.T) {
	inFile, inline := startEndpoint(t, klinktest.SSL), startEndpoint(t, klinktest.SSL)
	neither := startEndpoint(t, klinktest.SSL)
	location := useTLS + "ssl.ca.location=" + write(t, string(inFile.CA().PEM()))
	pem := "\nssl.ca.pem=" + properties.Escape(string(inline.CA().PEM()))
	cfg := read(t, location+pem)
	assert.Empty(t, cfg.Warnings)
	assert.NoError(t, connect(t, cfg, inFile.Addr()))
	assert.NoError(t, connect(t, cfg, inline.Addr()))
	assert.Error(t, connect(t, cfg, neither.Addr()))
	assert.Contains(t, refusal(t, location+"\nssl.ca.pem=x"), "line 3: ssl.ca.pem: ")
	assert.Contains(t, refusal(t, location+".missing"+pem), "line 2: ssl.ca.location: ")
}

func TestTrustStoreNamedAsKeyStoreConnectsWithAWarning(t *testing.T) {
	server := startEndpoint(t, klinktest.SSL)
	path := write(t, string(server.CA().PEM()))
	cfg := read(t, under("app.", useTLS+"ssl.key-store-location=file:"+path+"\nssl.trust-store-location=file://"+path),
		config.WithPrefix("app."))
	assert.NoError(t, connect(t, cfg, server.Addr()))
	require.Len(t, cfg.Warnings, 1)
	assert.Contains(t, cfg.Warnings[0], "no private key, so no certificate is sent")
	assert.Contains(t, refusal(t, useTLS+"ssl.key.location="+path), "no private key")
}

func TestDefaultTrustStoreIsUsedOnlyWhereTheSettingsHaveNone(t *testing.T) {
	server, other := startEndpoint(t, klinktest.SSL), startEndpoint(t, klinktest.SSL)
	fallback := config.WithDefaultTrustStore(certs.Source{Content: server.CA().PEM()})
	assert.NoError(t, connect(t, read(t, useTLS, fallback), server.Addr()))
	assert.Error(t, connect(t, read(t, other.Properties(), fallback), server.Addr()))
	assert.Contains(t, refusal(t, useTLS, config.WithDefaultTrustStore(certs.Source{Path: "missing.jks"})),
		"javax.net.ssl.trustStore")
}

func TestCertificateIsSentToABrokerThatTrustsItAndNotItsCA(t *testing.T) {
	ca, err := certs.NewAuthority("ca")
	require.NoError(t, err)
	issue := func(name string) (tls.Certificate, *x509.CertPool) {
		identity, err := ca.Issue(certs.Leaf{CommonName: name, Hosts: []string{"127.0.0.1"}})
		require.NoError(t, err)
		leaf, err := x509.ParseCertificate(identity.Certificate[0])
		require.NoError(t, err)
		alone := x509.NewCertPool()
		alone.AddCert(leaf)
		return identity, alone
	}
	broker, trustsAnother := issue("broker")
	client, trustsClient := issue("client")
	key, err := certs.EncodePEM(client)
	require.NoError(t, err)
	cfg := read(t, useTLS+"ssl.key.location="+write(t, string(key))+"\nssl.ca.location="+write(t, string(ca.PEM())))

	for trusted, want := range map[*x509.CertPool]int{trustsClient: 1, trustsAnother: 0} {
		listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{
			Certificates: []tls.Certificate{broker}, ClientAuth: tls.RequestClientCert, ClientCAs: trusted,
		})
		require.NoError(t, err)
		shown := make(chan int, 1)
		go func() {
			defer close(shown)
			if conn, err := listener.Accept(); assert.NoError(t, err) {
				defer conn.Close()
				assert.NoError(t, conn.(*tls.Conn).HandshakeContext(t.Context()))
				shown <- min(1, len(conn.(*tls.Conn).ConnectionState().PeerCertificates))
				_, _ = io.CopyN(io.Discard, conn, 1)
			}
		}()
		_ = connect(t, cfg, listener.Addr().String()) // The listener is no broker, so only the handshake counts.
		assert.Equal(t, want, <-shown)
		<-shown
		listener.Close()
	}
}
