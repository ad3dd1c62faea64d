package certs_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/certs"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/internal/testkit/tlstest"
)

func issue(t *testing.T, leaf certs.Leaf) (tlstest.CA, tls.Certificate) {
	ca := tlstest.NewCA(t, "home")
	return ca, ca.Identity(leaf)[0]
}

func TestIssuedCertificateServesBothEndsUnderItsHosts(t *testing.T) {
	leaktest.Check(t)
	hosts := []string{"broker.test", "127.0.0.1", "::1"}
	ca, identity := issue(t, certs.Leaf{CommonName: "broker", Hosts: hosts})
	for _, host := range hosts {
		for _, usage := range []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth} {
			_, err := identity.Leaf.Verify(x509.VerifyOptions{
				Roots: ca.Pool(), DNSName: host, KeyUsages: []x509.ExtKeyUsage{usage},
			})
			assert.NoError(t, err)
		}
	}
	assert.Equal(t, []string{"broker.test"}, identity.Leaf.DNSNames)
	assert.Equal(t, "broker", identity.Leaf.Subject.CommonName)
	assert.False(t, identity.Leaf.IsCA)
}

func TestPoolTrustsItsAuthorityAlone(t *testing.T) {
	leaktest.Check(t)
	ca, _ := issue(t, certs.Leaf{})
	namesake, identity := issue(t, certs.Leaf{})
	ca.Pool().AddCert(namesake.Certificate())
	_, err := identity.Leaf.Verify(x509.VerifyOptions{Roots: ca.Pool()})
	assert.ErrorAs(t, err, new(x509.UnknownAuthorityError))
}

func TestValidityAllowsForASlowClockAndMayHaveExpired(t *testing.T) {
	leaktest.Check(t)
	now := time.Now().Truncate(time.Second)
	_, usual := issue(t, certs.Leaf{})
	issued := time.Now()
	assert.WithinRange(t, usual.Leaf.NotBefore.Add(time.Hour), now, issued)
	assert.WithinRange(t, usual.Leaf.NotAfter.Add(-90*24*time.Hour), now, issued)

	end := now.Add(-48 * time.Hour)
	_, expired := issue(t, certs.Leaf{NotAfter: end})
	assert.WithinDuration(t, end, expired.Leaf.NotAfter, 0)
	assert.True(t, expired.Leaf.NotBefore.Before(end))
}

func TestPEMStoresLoadAgain(t *testing.T) {
	leaktest.Check(t)
	key := tlstest.RSAKey(t)
	ca, identity := issue(t, certs.Leaf{Key: key})
	identity.Certificate = append(identity.Certificate, ca.Certificate().Raw)
	store, err := certs.EncodePEM(identity)
	require.NoError(t, err)
	first, _ := pem.Decode(store)
	assert.Equal(t, "PRIVATE KEY", first.Type, "Kafka reads PKCS#8 alone")
	loaded, err := tls.X509KeyPair(store, store)
	require.NoError(t, err)
	assert.Equal(t, identity.Certificate, loaded.Certificate)
	assert.True(t, key.Equal(loaded.PrivateKey))

	trust := x509.NewCertPool()
	require.True(t, trust.AppendCertsFromPEM(ca.PEM()))
	assert.True(t, trust.Equal(ca.Pool()))
}

func TestWhatCannotBeEncodedIsAnError(t *testing.T) {
	leaktest.Check(t)
	_, err := tlstest.NewCA(t, "home").Issue(certs.Leaf{CommonName: "broker", Hosts: []string{"bröker.test"}})
	assert.ErrorContains(t, err, `certs: sign "broker"`)
	_, err = certs.EncodePEM(tls.Certificate{})
	assert.ErrorContains(t, err, "certs: encode key")
}
