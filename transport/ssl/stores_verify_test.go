package ssl_test

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"net"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ocsp"

	"github.com/klink/klink"
	"github.com/klink/klink/certs"
	"github.com/klink/klink/internal/testkit/tlstest"
	"github.com/klink/klink/linkerr"
)

var everyNameCheck = []certs.NameCheck{certs.AlternativeNames, certs.CommonNameToo, certs.AnyName}

// signed returns a certificate with its whole chain. Without an issuer it signs itself.
func signed(t *testing.T, issuer *tls.Certificate, name string, template x509.Certificate) *tls.Certificate {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template.Subject, template.BasicConstraintsValid = pkix.Name{CommonName: name}, true
	if template.NotAfter.IsZero() {
		template.NotAfter = time.Now().Add(24 * time.Hour)
	}
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: &template, PrivateKey: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, &template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	require.NoError(t, err)
	leaf, err := x509.ParseCertificate(der)
	require.NoError(t, err)
	return &tls.Certificate{Certificate: append([][]byte{der}, issuer.Certificate...), PrivateKey: key, Leaf: leaf}
}

var (
	aCA     = x509.Certificate{IsCA: true}
	aBroker = x509.Certificate{DNSNames: []string{tlstest.Host}}
)

func trusting(root *tls.Certificate, version uint16) *tls.Config {
	config := &tls.Config{RootCAs: x509.NewCertPool(), MaxVersion: version}
	config.RootCAs.AddCert(root.Leaf)
	return config
}

func showing(t *testing.T, shown *tls.Certificate, client *tls.Config, names certs.NameCheck) *echoRig {
	return newEchoRig(t, klink.Config{TLS: client, NameCheck: names}, klink.ServerConfig{
		TLS: &tls.Config{Certificates: []tls.Certificate{*shown}},
	})
}

func TestCommonNameIsAcceptedOnlyByOptInAndWithAWarning(t *testing.T) {
	eachTLSVersion(t, func(t *testing.T, version uint16) {
		root := signed(t, nil, "root", aCA)
		shown := signed(t, signed(t, root, "middle", aCA), "Broker.Test", x509.Certificate{
			IPAddresses: []net.IP{{127, 0, 0, 1}},
		})
		showing(t, shown, trusting(root, version), certs.AlternativeNames).
			dial(tlstest.Host).failsWith(t, linkerr.NameMismatch)

		rig := showing(t, shown, trusting(root, version), certs.CommonNameToo)
		for _, link := range []echoed{rig.succeeds(), rig.resumes()} {
			require.Len(t, link.client.Warnings, 1)
			assert.Contains(t, link.client.Warnings[0], "only in its CN")
			assert.Len(t, link.client.TLS.VerifiedChains[0], 3)
		}
		byAddress := rig.dial("127.0.0.1")
		assert.Nil(t, byAddress.err)
		assert.Empty(t, byAddress.client.Warnings)
	})
}

func TestNamesThatOnlyAnyNameAccepts(t *testing.T) {
	eachTLSVersion(t, func(t *testing.T, version uint16) {
		root := signed(t, nil, "root", aCA)
		constrained := signed(t, root, "constrained", x509.Certificate{
			IsCA: true, PermittedDNSDomains: []string{"other.test"},
		})
		for _, c := range []struct {
			shown      *tls.Certificate
			host, says string
		}{
			{signed(t, root, "other.test", x509.Certificate{}), tlstest.Host, `the CN "other.test"`},
			{
				signed(t, root, tlstest.Host, x509.Certificate{DNSNames: []string{"other.test"}}), tlstest.Host,
				`DNS names ["other.test"]`,
			},
			{signed(t, constrained, tlstest.Host, x509.Certificate{}), tlstest.Host, "DNS names []"},
			{signed(t, root, "127.0.0.1", x509.Certificate{}), "127.0.0.1", "IP addresses []"},
			{signed(t, root, "::1%lo", x509.Certificate{}), "::1%lo", "IP addresses []"},
			{
				signed(t, root, "broker", x509.Certificate{DNSNames: []string{"127.0.0.1"}}), "127.0.0.1",
				`DNS names ["127.0.0.1"]`,
			},
		} {
			for _, names := range []certs.NameCheck{certs.AlternativeNames, certs.CommonNameToo} {
				outcome := showing(t, c.shown, trusting(root, version), names).dial(c.host)
				assert.Contains(t, outcome.failsWith(t, linkerr.NameMismatch), c.says)
			}
			assert.Nil(t, showing(t, c.shown, trusting(root, version), certs.AnyName).dial(c.host).err)
		}
	})
}

func TestCommonNameIsNeverAcceptedUnderTheSystemsRoots(t *testing.T) {
	eachTLSVersion(t, func(t *testing.T, version uint16) {
		shown := signed(t, signed(t, nil, "root", aCA), tlstest.Host, x509.Certificate{})
		client := &tls.Config{MaxVersion: version}
		if runtime.GOOS == "windows" || runtime.GOOS == "darwin" { // The system's own verifier chooses the cause.
			assert.NotNil(t, showing(t, shown, client, certs.CommonNameToo).dial(tlstest.Host).err)
			return
		}
		// crypto/tls looks at the name first, and a check by hand at the chain.
		showing(t, shown, client, certs.CommonNameToo).dial(tlstest.Host).failsWith(t, linkerr.NameMismatch)
		showing(t, shown, client, certs.AnyName).dial(tlstest.Host).failsWith(t, linkerr.UnknownCA)
	})
}

func TestChainIsVerifiedUnderEveryNameCheck(t *testing.T) {
	eachTLSVersion(t, func(t *testing.T, version uint16) {
		root, expired, forClients := signed(t, nil, "root", aCA), aBroker, aBroker
		expired.NotAfter = time.Now().Add(-time.Hour)
		forClients.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}
		for shown, cause := range map[*tls.Certificate]linkerr.Cause{
			signed(t, signed(t, nil, "untrusted", aCA), "broker", aBroker):                linkerr.UnknownCA,
			signed(t, signed(t, root, "not a CA", x509.Certificate{}), "broker", aBroker): linkerr.CertInvalid,
			signed(t, root, "broker", expired):                                            linkerr.CertExpired,
			signed(t, root, "broker", forClients):                                         linkerr.CertInvalid,
		} {
			for _, names := range everyNameCheck {
				link := showing(t, shown, trusting(root, version), names).dial(tlstest.Host)
				link.failsWith(t, cause)
				assert.Equal(t, shown.Leaf.Raw, link.client.TLS.PeerCertificates[0].Raw)
			}
		}
	})
}

func TestSessionIsNotResumedOnceItsIssuerHasExpired(t *testing.T) {
	eachTLSVersion(t, func(t *testing.T, version uint16) {
		root := signed(t, nil, "root", aCA)
		shown := signed(t, signed(t, root, "middle", x509.Certificate{
			IsCA: true, NotAfter: time.Now().Add(time.Hour),
		}), "broker", aBroker)
		for _, names := range everyNameCheck {
			var hoursOn atomic.Int64
			client := trusting(root, version)
			client.Time = func() time.Time { return time.Now().Add(time.Duration(hoursOn.Load()) * time.Hour) }
			rig := showing(t, shown, client, names)
			rig.resumes()
			hoursOn.Store(2)
			rig.dial(tlstest.Host).failsWith(t, linkerr.CertExpired)
		}
	})
}

func TestCallersChecksSeeTheVerifiedChainUnderEveryNameCheck(t *testing.T) {
	eachTLSVersion(t, func(t *testing.T, version uint16) {
		root := signed(t, nil, "root", aCA)
		refuse := func(chains [][]*x509.Certificate) error {
			if len(chains) == 0 {
				return errors.New("no chain")
			}
			return errors.New("not pinned")
		}
		byChain, byState := trusting(root, version), trusting(root, version)
		byChain.VerifyPeerCertificate = func(_ [][]byte, chains [][]*x509.Certificate) error { return refuse(chains) }
		byState.VerifyConnection = func(state tls.ConnectionState) error { return refuse(state.VerifiedChains) }
		for _, names := range everyNameCheck {
			for _, client := range []*tls.Config{byChain, byState} {
				link := showing(t, signed(t, root, "broker", aBroker), client, names).dial(tlstest.Host)
				assert.Contains(t, link.failsWith(t, linkerr.CertInvalid), "not pinned")
			}
		}
	})
}

func TestStapleRevokesACertificateOnlyIfItsIssuerVouchesForIt(t *testing.T) {
	eachTLSVersion(t, func(t *testing.T, version uint16) {
		root := signed(t, nil, "root", aCA)
		middle, stranger := signed(t, root, "middle", aCA), signed(t, nil, "stranger", aCA)
		delegate := signed(t, middle, "responder", x509.Certificate{
			ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageOCSPSigning},
		})
		shown := signed(t, middle, "broker", aBroker)
		staple := func(status int, about, signer *tls.Certificate, enclosed *x509.Certificate) []byte {
			response := ocsp.Response{
				Status: status, SerialNumber: about.Leaf.SerialNumber, RevokedAt: time.Unix(1e9, 0),
				Certificate: enclosed,
			}
			der, err := ocsp.CreateResponse(middle.Leaf, signer.Leaf, response, signer.PrivateKey.(crypto.Signer))
			require.NoError(t, err)
			return der
		}
		for _, names := range everyNameCheck {
			dial := func(staple []byte) echoed {
				shown.OCSPStaple = staple
				return showing(t, shown, trusting(root, version), names).dial(tlstest.Host)
			}
			for _, revoked := range [][]byte{
				staple(ocsp.Revoked, shown, middle, nil), staple(ocsp.Revoked, shown, middle, middle.Leaf),
				staple(ocsp.Revoked, shown, delegate, delegate.Leaf),
			} {
				assert.Contains(t, dial(revoked).failsWith(t, linkerr.CertInvalid), "revoked on 2001-09-09")
			}
			for _, ignored := range [][]byte{
				[]byte("noise"), staple(ocsp.Revoked, delegate, middle, nil),
				staple(ocsp.Revoked, shown, stranger, nil), staple(ocsp.Revoked, shown, stranger, stranger.Leaf),
			} {
				link := dial(ignored)
				assert.Nil(t, link.err)
				assert.Len(t, link.client.Warnings, 1)
			}
			good := dial(staple(ocsp.Good, shown, middle, nil))
			assert.Nil(t, good.err)
			assert.Empty(t, good.client.Warnings)
		}
	})
}
