package ssl_test

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink"
	"github.com/klink/klink/certs"
	"github.com/klink/klink/config"
	"github.com/klink/klink/internal/testkit/tlstest"
	"github.com/klink/klink/linkerr"
)

// issued is a certificate with its key.
type issued struct {
	*x509.Certificate
	key crypto.Signer
}

type certEdit func(*x509.Certificate)

func asCA(c *x509.Certificate)         { c.IsCA, c.DNSNames = true, nil }
func asExpired(c *x509.Certificate)    { c.NotAfter = time.Now().Add(-time.Hour) }
func withSHA1(c *x509.Certificate)     { c.SignatureAlgorithm = x509.ECDSAWithSHA1 }
func withoutNames(c *x509.Certificate) { c.DNSNames = nil }

// issueCert makes a certificate that is self-signed if parent is nil, and has a new key if key is nil.
func issueCert(t *testing.T, name string, parent *issued, key crypto.Signer, edits ...certEdit) *issued {
	var err error
	if key == nil {
		key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		require.NoError(t, err)
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, DNSNames: []string{tlstest.Host}, BasicConstraintsValid: true,
		NotBefore: time.Now().Add(-2 * time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	for _, edit := range edits {
		edit(template)
	}
	if parent == nil {
		parent = &issued{template, key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent.Certificate, key.Public(), parent.key)
	require.NoError(t, err)
	parsed, err := x509.ParseCertificate(der)
	require.NoError(t, err)
	return &issued{parsed, key}
}

func (i *issued) pem() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: i.Raw}))
}

func (i *issued) with(issuers ...*issued) []tls.Certificate {
	identity := tls.Certificate{Certificate: [][]byte{i.Raw}, PrivateKey: i.key}
	for _, issuer := range issuers {
		identity.Certificate = append(identity.Certificate, issuer.Raw)
	}
	return []tls.Certificate{identity}
}

// fromSettings returns what a settings file gives, with more settings as pairs of key and value.
func fromSettings(t *testing.T, trusted string, more ...string) klink.Config {
	settings := map[string]string{
		"security.protocol": "SSL", "ssl.truststore.type": "PEM", "ssl.truststore.certificates": trusted,
	}
	for i := 0; i < len(more); i += 2 {
		settings[more[i]] = more[i+1]
	}
	client, err := config.FromMap(settings)
	require.NoError(t, err)
	return client
}

func dialBroker(t *testing.T, client klink.Config, broker []tls.Certificate) echoed {
	return newEchoRig(t, client, klink.ServerConfig{TLS: &tls.Config{Certificates: broker}}).dial(tlstest.Host)
}

func TestRefusedChainOfATrustedCASaysWhatIsWrong(t *testing.T) {
	root := issueCert(t, "root", nil, nil, asCA)
	middle := issueCert(t, "middle", root, nil, asCA)
	leaf, lowLeaf := issueCert(t, "broker", root, nil), issueCert(t, "broker", middle, nil)
	rootWith := func(edits ...certEdit) *issued { return issueCert(t, "root", nil, root.key, edits...) }
	middleWith := func(edits ...certEdit) []tls.Certificate {
		return lowLeaf.with(issueCert(t, "middle", root, middle.key, edits...))
	}
	const brokerStore, trustStore = "broker's key store", "trust store"
	for name, c := range map[string]struct {
		trusted     *issued
		broker      []tls.Certificate
		cause       linkerr.Cause
		says, store string
	}{
		"SHA-1": {
			root, issueCert(t, "broker", root, nil, withSHA1).with(root), linkerr.CertInvalid,
			`"CN=broker" is signed with ECDSA-SHA1`, brokerStore,
		},
		"SHA-1 below a middle": {
			root, issueCert(t, "broker", middle, nil, withSHA1).with(middle), linkerr.CertInvalid,
			`"CN=broker" is signed with`, brokerStore,
		},
		"SHA-1 middle": {
			root, middleWith(asCA, withSHA1), linkerr.CertInvalid, `"CN=middle" is signed with`, brokerStore,
		},
		"middle is no CA": {
			root, middleWith(), linkerr.CertInvalid, `"CN=middle", which the broker sent, may not sign`, brokerStore,
		},
		"middle expired": {
			root, middleWith(asCA, asExpired), linkerr.CertExpired, `"CN=middle", which the broker sent, expired at`,
			brokerStore,
		},
		"another middle": {
			root, lowLeaf.with(issueCert(t, "middle", root, nil, asCA)), linkerr.CertInvalid, "cannot be verified with",
			brokerStore,
		},
		"root is no CA": {
			rootWith(), leaf.with(), linkerr.CertInvalid, `trusted certificate "CN=root" may not sign`, trustStore,
		},
		"root expired": {
			rootWith(asCA, asExpired), leaf.with(), linkerr.CertExpired, `our copy of the CA "CN=root" expired at`,
			trustStore,
		},
		"root was renewed": {
			rootWith(asCA, asExpired), lowLeaf.with(middle, root), linkerr.CertExpired,
			`our copy of the CA "CN=root" expired at`, trustStore,
		},
		"root has a new key": {
			issueCert(t, "root", nil, nil, asCA), leaf.with(root), linkerr.UnknownCA, "its key did not sign",
			trustStore,
		},
		"root has a new name": {
			issueCert(t, "old", nil, root.key, asCA), leaf.with(), linkerr.UnknownCA, `differently, "CN=old"`,
			trustStore,
		},
	} {
		t.Run(name, func(t *testing.T) {
			for _, names := range []certs.NameCheck{certs.AlternativeNames, certs.CommonNameToo} {
				client := fromSettings(t, c.trusted.pem())
				client.NameCheck = names
				result := dialBroker(t, client, c.broker)
				assert.Contains(t, result.failsWith(t, c.cause), c.says)
				assert.Contains(t, result.err.Hint, c.store)
				assert.NotContains(t, result.err.Hint, "add the CA")
			}
			// Only the store that the hint names is changed.
			if c.store == trustStore {
				c.trusted = root
			} else {
				c.broker = lowLeaf.with(middle)
			}
			assert.Nil(t, dialBroker(t, fromSettings(t, c.trusted.pem()), c.broker).err)
		})
	}
}

// byOpenSSL returns a self-signed CA and its key, in PEM.
func byOpenSSL(t *testing.T, newKey string) []byte {
	return runOpenSSL(t, "req", "-x509", "-nodes", "-subj", "/CN=root", "-keyout", "-", "-newkey", newKey)
}

func runOpenSSL(t *testing.T, args ...string) []byte {
	if _, err := exec.LookPath("openssl"); err != nil {
		require.NotEqual(t, "true", os.Getenv("CI"), "CI needs openssl")
		t.Skip("openssl is not installed")
	}
	made, err := exec.Command("openssl", args...).Output()
	require.NoError(t, err)
	return made
}

func TestTrustedCAWithAnUnusableKeyIsNamed(t *testing.T) {
	for newKey, says := range map[string]string{
		"ed448": "a type of key that Go cannot use", "rsa:512": "is too short",
	} {
		// The CA's key is refused before any signature is checked, so another key can sign in its name.
		broker := issueCert(t, "broker", issueCert(t, "root", nil, tlstest.RSAKey(t), asCA, func(c *x509.Certificate) {
			c.RawSubject = []byte("\x30\x0f\x31\x0d\x30\x0b\x06\x03\x55\x04\x03\x0c\x04root") // OpenSSL's encoding
		}), nil)
		client := fromSettings(t, string(byOpenSSL(t, newKey)))
		assert.Contains(t, dialBroker(t, client, broker.with()).failsWith(t, linkerr.CertInvalid), says)
	}
}

func TestBrokerWithADSAKeyConnectsOnceItsKeyStoreIsChanged(t *testing.T) {
	eachVersion(t, asClient, func(t *testing.T, r *rig) {
		dsa, usable := r.file(byOpenSSL(t, "dsa:"+r.file(runOpenSSL(t, "dsaparam", "1024")))), r.server.Certificates
		r.server.Certificates = nil
		server := r.openssl("-cipher", "DEFAULT:@SECLEVEL=0", "-cert", dsa)
		failure := r.dial(server.address()).endsWith(fatal(linkerr.TLSNoOverlap))
		assert.Regexp(t, "ssl.keystore.location.*DSA", failure.Hint)
		r.server.Certificates = usable
		r.withOpenSSL()
	})
}

func TestUnknownCASaysWhenAddingItIsNotEnough(t *testing.T) {
	root, other := issueCert(t, "root", nil, nil, asCA), issueCert(t, "other", nil, nil, asCA)
	hint := func(broker *issued) string {
		result := dialBroker(t, fromSettings(t, other.pem()), broker.with())
		result.failsWith(t, linkerr.UnknownCA)
		return result.err.Hint
	}
	assert.Regexp(t, "^add the CA", hint(issueCert(t, "broker", root, nil)))
	assert.Contains(t, hint(issueCert(t, "broker", root, nil, withSHA1)), "SHA-256")
	assert.Contains(t, hint(issueCert(t, "www", root, nil, withoutNames)), "not to an ingress or a web server")
	ingress := hint(issueCert(t, "Kubernetes Ingress Controller Fake Certificate", nil, nil, withoutNames))
	assert.Contains(t, ingress, "TLS passthrough")
	assert.NotContains(t, ingress, "add the CA")
}

func TestCertificateWithoutNamesConnectsAsAdvised(t *testing.T) {
	const key = "ssl.endpoint.identification.algorithm"
	root := issueCert(t, "root", nil, nil, asCA)
	broker := issueCert(t, "hosted", root, nil, withoutNames).with()
	assert.Regexp(t, key+".*pose as the broker",
		dialBroker(t, fromSettings(t, root.pem()), broker).failsWith(t, linkerr.NameMismatch))
	for _, value := range []string{"", "none"} {
		assert.Nil(t, dialBroker(t, fromSettings(t, root.pem(), key, value), broker).err)
	}
	named := issueCert(t, "hosted", root, nil, func(c *x509.Certificate) { c.DNSNames = []string{"other.test"} })
	assert.NotContains(t, dialBroker(t, fromSettings(t, root.pem()), named.with()).failsWith(t, linkerr.NameMismatch),
		key)
}

func TestRefusalSaysWhatIsWrongWithOurCertificate(t *testing.T) {
	eachTLSVersion(t, func(t *testing.T, version uint16) {
		root := issueCert(t, "root", nil, nil, asCA)
		oldMiddle := issueCert(t, "middle", root, nil, asCA, asExpired)
		pool := x509.NewCertPool()
		pool.AddCert(root.Certificate)
		dial := func(ours []tls.Certificate) echoed {
			server := &tls.Config{
				Certificates: issueCert(t, "broker", root, nil).with(), ClientCAs: pool,
				ClientAuth: tls.RequireAndVerifyClientCert,
			}
			// Java checks the key usage, and Go does not.
			server.VerifyConnection = func(state tls.ConnectionState) error {
				if state.PeerCertificates[0].KeyUsage == x509.KeyUsageKeyEncipherment {
					return assert.AnError
				}
				return nil
			}
			client := &tls.Config{RootCAs: pool, Certificates: ours, MaxVersion: version}
			return newEchoRig(t, klink.Config{TLS: client}, klink.ServerConfig{TLS: server}).dial(tlstest.Host)
		}
		ours := func(edits ...certEdit) []tls.Certificate { return issueCert(t, "app", root, nil, edits...).with() }
		for says, identity := range map[string][]tls.Certificate{
			`"CN=app" expired at`: ours(asExpired),
			`"CN=app" is not valid until`: ours(func(c *x509.Certificate) {
				c.NotBefore = c.NotAfter.Add(-time.Minute)
			}),
			"lacks clientAuth": ours(func(c *x509.Certificate) {
				c.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
			}),
			"lacks digitalSignature": ours(func(c *x509.Certificate) {
				c.KeyUsage = x509.KeyUsageKeyEncipherment
			}),
			`its CA "CN=middle" expired at`: issueCert(t, "app", oldMiddle, nil).with(oldMiddle),
		} {
			assert.Contains(t, dial(identity).failsWith(t, linkerr.ClientCertRefused), says)
		}
		assert.Nil(t, dial(ours()).err)
	})
}

func TestServerTrustsOnlyCAsWhoseRulesAllowClients(t *testing.T) {
	root := issueCert(t, "root", nil, nil, asCA)
	for lastArc, accepted := range map[string]bool{"\x01": false, "\x02": true} { // serverAuth, clientAuth
		rules := "\x30\x0c\x30\x0a\x06\x08\x2b\x06\x01\x05\x05\x07\x03" + lastArc
		stores, err := certs.Open(certs.Config{TrustStore: certs.Source{
			Content: pem.EncodeToMemory(&pem.Block{
				Type: "TRUSTED CERTIFICATE", Bytes: []byte(string(root.Raw) + rules),
			}),
		}})
		require.NoError(t, err)
		client := fromSettings(t, root.pem())
		client.TLS.Certificates = issueCert(t, "app", root, nil).with()
		server := &tls.Config{
			Certificates: issueCert(t, "broker", root, nil).with(), ClientAuth: tls.RequireAndVerifyClientCert,
		}
		assert.Equal(t, accepted,
			newEchoRig(t, client, klink.ServerConfig{TLS: server, Stores: stores}).dial(tlstest.Host).err == nil)
	}
}

// oldKafka writes a bad record in place of the alert that ends its handshake.
type oldKafka struct {
	net.Conn
	record  string
	refused bool
}

func (k *oldKafka) Write(p []byte) (int, error) {
	if k.refused {
		return io.WriteString(k.Conn, k.record)
	}
	return k.Conn.Write(p)
}

// serve refuses a client that has no certificate, or an expired one. It sends the others one byte.
func (k *oldKafka) serve(identity []tls.Certificate) {
	defer k.Close()
	config := &tls.Config{Certificates: identity, ClientAuth: tls.RequestClientCert}
	config.VerifyConnection = func(state tls.ConnectionState) error {
		k.refused = len(state.PeerCertificates) == 0 || time.Now().After(state.PeerCertificates[0].NotAfter)
		if k.refused {
			return assert.AnError
		}
		return nil
	}
	conn := tls.Server(k, config)
	_, _ = conn.Write([]byte{0})
	_, _ = io.Copy(io.Discard, k.Conn)
}

// firstByte dials addr as the test's host, and waits for one byte.
func firstByte(t *testing.T, client klink.Config, addr string) error {
	client.TLS.ServerName = tlstest.Host
	dialer, err := klink.NewDialer(client)
	require.NoError(t, err)
	conn, err := dialer.DialContext(t.Context(), "tcp", addr)
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = conn.Read(make([]byte, 1))
	return err
}

func TestBadRecordFromOldKafkaIsARefusal(t *testing.T) {
	eachTLSVersion(t, func(t *testing.T, version uint16) {
		root := issueCert(t, "root", nil, nil, asCA)
		broker := issueCert(t, "broker", root, nil).with()
		for _, record := range []string{
			"\x17\x03\x03\x00\x20" + strings.Repeat("x", 32), strings.Repeat("\x00", 40), "\x17\x03\x03\xff\xffx",
		} {
			dial := func(ours []tls.Certificate) error {
				listener, err := net.Listen("tcp", "127.0.0.1:0")
				require.NoError(t, err)
				var served sync.WaitGroup
				defer served.Wait()
				defer listener.Close()
				served.Go(func() {
					if raw, err := listener.Accept(); err == nil {
						(&oldKafka{Conn: raw, record: record}).serve(broker)
					}
				})
				client := fromSettings(t, root.pem())
				client.TLS.Certificates, client.TLS.MaxVersion = ours, version
				return firstByte(t, client, listener.Addr().String())
			}
			assert.ErrorIs(t, dial(nil), linkerr.ClientCertRequired)
			assert.ErrorIs(t, dial(issueCert(t, "app", root, nil, asExpired).with()), linkerr.ClientCertRefused)
			assert.NoError(t, dial(issueCert(t, "app", root, nil).with()))
		}
	})
}
