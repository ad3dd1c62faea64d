package observe_test

import (
	"crypto/tls"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/certs"
	"github.com/klink/klink/observe"
)

func inDays(days int) time.Time { return time.Now().Add(time.Duration(days) * 24 * time.Hour) }

func (s *site) assertDaysLeft(want float64, ends ...source) {
	s.Helper()
	for _, end := range ends {
		days, ok := end.Stats().CertificateDaysLeft()
		assert.True(s, ok)
		assert.InDelta(s, want, days, 0.01)
	}
}

func TestTheEarliestExpiryOfFixedCertificatesIsKnownBeforeAnyLink(t *testing.T) {
	onBoth(t, func(s *site) {
		held := slices.Concat(s.identity(inDays(30)), s.identity(inDays(-2)), s.identity(inDays(9)))
		held[1].Leaf = nil
		s.clientConfig.TLS.Certificates, s.serverConfig.TLS.Certificates = held, held
		c, server := s.start()
		s.assertDaysLeft(-2, c, server)

		s.clientConfig.CertificateExpiry = func() time.Time { return inDays(5) }
		s.assertDaysLeft(5, s.newClient())
	})
}

func TestTheExpiryOfAStoredCertificateIsReloadedWithoutALink(t *testing.T) {
	onBoth(t, func(s *site) {
		path := filepath.Join(s.TempDir(), "key.pem")
		install := func(days int) {
			store, err := certs.EncodePEM(s.identity(inDays(days))[0])
			require.NoError(s, err)
			require.NoError(s, os.WriteFile(path+".new", store, 0o600))
			require.NoError(s, os.Rename(path+".new", path))
		}
		install(3)
		stores, err := certs.Open(certs.Config{KeyStore: certs.Source{Path: path}})
		require.NoError(s, err)
		s.clientConfig.Stores, s.serverConfig.Stores = stores, stores
		c, server := s.start()
		s.assertDaysLeft(3, c, server)
		install(200)
		s.assertDaysLeft(200, c, server)
		require.NoError(s, os.WriteFile(path, []byte("half a file"), 0o600))
		s.assertDaysLeft(200, c, server)
	})
}

func TestTheExpiryOfASuppliedCertificateIsUpdatedByEachHandshake(t *testing.T) {
	type supply = func(*tls.ClientHelloInfo) (*tls.Certificate, error)
	choosing := func(choose func() *tls.Config) *tls.Config {
		return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
			chosen := choose()
			chosen.ClientAuth = tls.RequireAnyClientCert
			return chosen, nil
		}}
	}
	for _, serverTLS := range []func(supply) *tls.Config{
		func(get supply) *tls.Config {
			return &tls.Config{GetCertificate: get, ClientAuth: tls.RequireAnyClientCert}
		},
		func(get supply) *tls.Config {
			return choosing(func() *tls.Config { return &tls.Config{GetCertificate: get} })
		},
		func(get supply) *tls.Config {
			return choosing(func() *tls.Config {
				identity, _ := get(nil)
				return &tls.Config{Certificates: []tls.Certificate{*identity}}
			})
		},
	} {
		onBoth(t, func(s *site) {
			var current atomic.Pointer[tls.Certificate]
			s.serverConfig.TLS = serverTLS(func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
				return current.Load(), nil
			})
			s.clientConfig.TLS.Certificates = s.identity(inDays(1)) // The callback replaces it.
			s.clientConfig.TLS.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
				return current.Load(), nil
			}
			c, server := s.start()
			assert.Zero(s, c.Stats().CertificateExpiry)
			assert.Zero(s, server.Stats().CertificateExpiry)
			for i, id := range []string{"1", "2"} {
				current.Store(&s.identity(inDays(10 + i))[0])
				require.NoError(s, c.ask(id, 20))
				s.assertDaysLeft(float64(10+i), c, server)
			}
		})
	}
}

func TestDaysLeftWithNoCertificateAndWithOneThatNeverExpires(t *testing.T) {
	_, ok := observe.Stats{}.CertificateDaysLeft()
	assert.False(t, ok)
	days, _ := observe.Stats{CertificateExpiry: time.Now().AddDate(400, 0, 0)}.CertificateDaysLeft()
	assert.InDelta(t, 146097, days, 1)
}
