package ssl_test

import (
	"crypto"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator/scram"
	"github.com/klink/klink/certs"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/internal/testkit/tlstest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
	"github.com/klink/klink/transport/sasl"
)

// distrust is how our end fails when it does not accept the peer's certificate.
func (r *rig) distrust() verdict {
	if r.role == asServer {
		return fatal(linkerr.ClientCertRefused)
	}
	return fatal(linkerr.CertInvalid)
}

// forged gives the client a certificate whose issuer has the trusted name, and not the trusted key.
func (r *rig) forged() {
	r.mutual()
	r.client.Certificates = tlstest.NewCA(r.t, "home").Identity(certs.Leaf{CommonName: "alice"})
}

func TestClientSaysWhyItRefusedTheServer(t *testing.T) {
	leaktest.Check(t)
	hosts := []string{tlstest.Host}
	for name, c := range map[string]struct {
		arrange func(*rig)
		cause   linkerr.Cause
		text    string
	}{
		"untrusted CA": {func(r *rig) {
			r.server.Certificates = tlstest.NewCA(r.t, "abroad").Identity(certs.Leaf{Hosts: hosts})
		}, linkerr.UnknownCA, `the issuer is "CN=abroad"`},
		"no settings, so the system's roots": {func(r *rig) { r.client = nil }, linkerr.UnknownCA, ""},
		"another name": {
			func(r *rig) { r.host = "other.test" }, linkerr.NameMismatch, `DNS names ["broker.test"]`,
		},
		"an IP address only as a DNS SAN": {func(r *rig) {
			r.host = "127.0.0.1"
			r.selfSigned(&x509.Certificate{DNSNames: []string{"127.0.0.1"}, IPAddresses: []net.IP{{127, 0, 0, 2}}})
		}, linkerr.NameMismatch, `DNS names ["127.0.0.1"], the IP addresses ["127.0.0.2"]`},
		"a CN only": {func(r *rig) {
			r.server.Certificates = r.ca.Identity(certs.Leaf{CommonName: tlstest.Host})
		}, linkerr.NameMismatch, `DNS names [], the IP addresses [] and the CN "broker.test"`},
		"too many names to list": {func(r *rig) {
			r.server.Certificates = r.ca.Identity(certs.Leaf{Hosts: strings.Fields("a b c d e f g h i j")})
		}, linkerr.NameMismatch, `"h", and 2 more]`},
		"expired": {func(r *rig) {
			r.server.Certificates = r.ca.Identity(certs.Leaf{Hosts: hosts, NotAfter: time.Now().Add(-time.Minute)})
		}, linkerr.CertExpired, "expired"},
		"not yet valid": {func(r *rig) {
			r.client.Time = func() time.Time { return time.Now().Add(-24 * time.Hour) }
		}, linkerr.CertExpired, "is before"},
		"for clients only": {func(r *rig) {
			r.selfSigned(&x509.Certificate{
				DNSNames: hosts, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
			})
		}, linkerr.CertInvalid, "key usage"},
	} {
		t.Run(name, func(t *testing.T) {
			eachVersion(t, asClient, func(t *testing.T, r *rig) {
				c.arrange(r)
				l, heard := r.refused()
				assert.ErrorContains(t, l.endsWith(fatal(c.cause)), c.text)
				assert.ErrorContains(t, heard, "remote error: tls: bad certificate")
				assert.False(t, l.ready)

				peer := l.end.Info.Peer
				assert.False(t, peer.Encrypted)
				assert.False(t, peer.TLS.HandshakeComplete)
				assert.Equal(t, []*x509.Certificate{r.server.Certificates[0].Leaf}, peer.TLS.PeerCertificates)
			})
		})
	}
}

// selfSigned gives the server a trusted certificate of a kind that an Authority does not issue.
func (r *rig) selfSigned(template *x509.Certificate) {
	key := r.server.Certificates[0].PrivateKey.(crypto.Signer)
	template.NotAfter = time.Now().Add(time.Hour)
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	require.NoError(r.t, err)
	leaf, err := x509.ParseCertificate(der)
	require.NoError(r.t, err)
	r.server.Certificates = []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}}
	r.client.RootCAs.AddCert(leaf)
}

func TestBothEndsSayWhatWasWrongWithTheClientCertificate(t *testing.T) {
	leaktest.Check(t)
	for name, c := range map[string]struct {
		arrange func(*rig)
		cause   linkerr.Cause
	}{
		"none":      {func(r *rig) { r.client.Certificates = nil }, linkerr.ClientCertRequired},
		"untrusted": {(*rig).forged, linkerr.ClientCertRefused},
		"untrusted where only requested": {func(r *rig) {
			r.forged()
			r.server.ClientAuth = tls.VerifyClientCertIfGiven
		}, linkerr.ClientCertRefused},
		"expired": {func(r *rig) {
			r.client.Certificates = r.ca.Identity(certs.Leaf{NotAfter: time.Now().Add(-time.Minute)})
		}, linkerr.ClientCertRefused},
		"with another's key": {func(r *rig) {
			r.client.Certificates[0].PrivateKey = r.server.Certificates[0].PrivateKey
		}, linkerr.ClientCertRefused},
		"none from a callback": {func(r *rig) {
			r.client.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
				return &tls.Certificate{}, nil
			}
		}, linkerr.ClientCertRequired},
		"untrusted from a callback": {func(r *rig) {
			r.forged()
			r.client.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
				return &r.client.Certificates[0], nil
			}
		}, linkerr.ClientCertRefused},
	} {
		t.Run(name, func(t *testing.T) {
			eachEnd(t, func(t *testing.T, r *rig) {
				r.mutual()
				c.arrange(r)
				l, heard := r.refused()
				_ = l.endsWith(fatal(c.cause))
				assert.Equal(t, r.role == asClient && r.version == tls.VersionTLS13, l.ready,
					"ready before the refusal")
				assert.Empty(t, l.end.Info.Peer.Principal)
				if r.role == asServer {
					assert.ErrorContains(t, heard, "remote error")
				}
			})
		})
	}
}

func TestIssuersWantedAreShownBesideIssuersHeld(t *testing.T) {
	leaktest.Check(t)
	eachVersion(t, asClient, func(t *testing.T, r *rig) {
		r.mutual()
		r.client.Certificates = tlstest.NewCA(t, "abroad").Identity(certs.Leaf{})
		l, _ := r.refused()
		assert.ErrorContains(t, l.endsWith(fatal(linkerr.ClientCertRefused)),
			`issuers held ["CN=abroad"], issuers wanted ["CN=home"]`)
	})
}

func TestLateRefusalWinsOverAFailedWrite(t *testing.T) {
	leaktest.Check(t)
	for name, above := range map[string][]transport.Wrapper{
		"once ready":      nil,
		"under the login": {sasl.Client(sasl.ClientConfig{Mechanism: scram.SHA256("alice", "secret")})},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, asClient, tls.VersionTLS13)
			r.forged()
			r.above = above
			below := r.tap()
			const helloAndFinished = 2
			below.passes, below.writeErr = helloAndFinished, transport.ErrWouldBlock
			l, raw := r.open()
			l.send("request")

			// The server keeps its alert back until our next write is waiting.
			joined := &cork{Conn: raw}
			require.Error(t, r.during(r.secure(joined).Handshake))
			r.until(func() bool { return below.stopped > 0 })
			below.input, below.writeErr = joined.held.Bytes(), syscall.EPIPE
			below.wake()
			_ = l.endsWith(fatal(linkerr.ClientCertRefused))
		})
	}
}

func TestServerSaysThatTheClientRefusedItsCertificate(t *testing.T) {
	leaktest.Check(t)
	eachVersion(t, asServer, func(t *testing.T, r *rig) {
		r.client.RootCAs = x509.NewCertPool()
		l, _ := r.refused()
		assert.Contains(t, l.endsWith(fatal(linkerr.CertInvalid)).Hint, "the client trusts our CA")
	})
}

func TestSettingsWithNothingInCommonAreNoOverlap(t *testing.T) {
	leaktest.Check(t)
	for name, arrange := range map[string]func(*rig){
		"versions": func(r *rig) { r.client.MinVersion, r.client.MaxVersion = tls.VersionTLS13, tls.VersionTLS13 },
		"suites": func(r *rig) {
			r.client.CipherSuites = []uint16{tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256}
			r.server.CipherSuites = []uint16{tls.TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384}
		},
		"RSA key exchange only": (*rig).rsaKeyExchange,
	} {
		for _, ours := range []role{asClient, asServer} {
			t.Run(fmt.Sprint(name, " ", ours), func(t *testing.T) {
				r := newRig(t, ours, tls.VersionTLS12)
				arrange(r)
				l, _ := r.refused()
				_ = l.endsWith(fatal(linkerr.TLSNoOverlap))
			})
		}
	}
}

func (r *rig) rsaKeyExchange() {
	r.server.Certificates = r.ca.Identity(certs.Leaf{Hosts: []string{tlstest.Host}, Key: tlstest.RSAKey(r.t)})
	r.server.CipherSuites = []uint16{tls.TLS_RSA_WITH_AES_128_GCM_SHA256}
}

func TestRSAKeyExchangeWorksOnceItsSuiteIsNamed(t *testing.T) {
	leaktest.Check(t)
	r := newRig(t, asClient, tls.VersionTLS12)
	r.rsaKeyExchange()
	r.client.CipherSuites = r.server.CipherSuites
	l, _ := r.establish()
	assert.Equal(t, tls.TLS_RSA_WITH_AES_128_GCM_SHA256, l.peer().TLS.CipherSuite)
}
