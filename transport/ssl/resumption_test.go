package ssl_test

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/certs"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/internal/testkit/tlstest"
)

// resumes makes a link, and reports whether it resumed a session.
func (r *rig) resumes() bool {
	r.t.Helper()
	l, peer := r.establish()
	require.Equal(r.t, peer.ConnectionState().DidResume, l.peer().TLS.DidResume)
	return l.peer().TLS.DidResume
}

// eachResumingEnd has peers that resume whenever we let them.
func eachResumingEnd(t *testing.T, test func(*testing.T, *rig), roles ...role) {
	for _, ours := range roles {
		eachVersion(t, ours, func(t *testing.T, r *rig) {
			r.mutual()
			if ours == asServer {
				r.client.ClientSessionCache = tls.NewLRUClientSessionCache(1)
			}
			test(t, r)
		})
	}
}

func TestSessionsResumeByDefault(t *testing.T) {
	leaktest.Check(t)
	eachResumingEnd(t, func(t *testing.T, r *rig) {
		assert.Equal(t, []bool{false, true, true}, []bool{r.resumes(), r.resumes(), r.resumes()})
	}, asClient, asServer)
}

func TestResumedClientKeepsItsPrincipal(t *testing.T) {
	leaktest.Check(t)
	eachResumingEnd(t, func(t *testing.T, r *rig) {
		r.establish()
		l, _ := r.establish()
		require.True(t, l.peer().TLS.DidResume)
		assert.Equal(t, "CN=alice", l.peer().Principal)
	}, asServer)
}

func TestSessionsAreKeyedByHostAndPort(t *testing.T) {
	leaktest.Check(t)
	eachVersion(t, asClient, func(t *testing.T, r *rig) {
		r.server.Certificates = r.ca.Identity(certs.Leaf{Hosts: []string{tlstest.Host, "alias.test"}})
		first := r.listener
		r.establish()

		r.listener = listen(t)
		assert.False(t, r.resumes(), "another port")
		r.listener, r.host = first, "alias.test"
		assert.False(t, r.resumes(), "another host")
		r.host = tlstest.Host
		assert.True(t, r.resumes(), "the first address again")
	})
}

func TestBuildersShareNoSessions(t *testing.T) {
	leaktest.Check(t)
	eachResumingEnd(t, func(t *testing.T, r *rig) {
		r.establish()
		r.builder = nil
		assert.False(t, r.resumes())
	}, asClient, asServer)
}

func TestResumptionIsOffWhereItWouldSkipACallback(t *testing.T) {
	leaktest.Check(t)
	for name, c := range map[string]struct {
		roles []role
		set   func(*tls.Config)
	}{
		"SessionTicketsDisabled": {[]role{asClient, asServer}, func(c *tls.Config) { c.SessionTicketsDisabled = true }},
		"VerifyPeerCertificate": {[]role{asClient, asServer}, func(c *tls.Config) {
			c.VerifyPeerCertificate = func([][]byte, [][]*x509.Certificate) error { return nil }
		}},
		"GetClientCertificate": {[]role{asClient}, func(c *tls.Config) {
			c.ClientSessionCache = tls.NewLRUClientSessionCache(1)
			c.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
				return &c.Certificates[0], nil
			}
		}},
		"GetCertificate": {[]role{asServer}, func(c *tls.Config) {
			c.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return &c.Certificates[0], nil }
		}},
		"GetConfigForClient that keeps the settings": {[]role{asServer}, func(c *tls.Config) {
			c.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) { return nil, nil }
		}},
		"GetConfigForClient that has ticket keys": {[]role{asServer}, func(c *tls.Config) {
			chosen := c.Clone()
			chosen.SetSessionTicketKeys([][32]byte{{1}})
			c.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) { return chosen, nil }
		}},
	} {
		t.Run(name, func(t *testing.T) {
			eachResumingEnd(t, func(t *testing.T, r *rig) {
				c.set(r.ours())
				r.establish()
				assert.False(t, r.resumes())
			}, c.roles...)
		})
	}
}

func TestVerifyConnectionCanRefuseAResumedSession(t *testing.T) {
	leaktest.Check(t)
	eachResumingEnd(t, func(t *testing.T, r *rig) {
		revoked := errors.New("revoked since")
		r.ours().VerifyConnection = func(state tls.ConnectionState) error {
			if state.DidResume {
				return revoked
			}
			return nil
		}
		r.establish()
		l, _ := r.refused()
		assert.ErrorIs(t, l.endsWith(r.distrust()), revoked)
	}, asClient, asServer)
}

func TestCallersSessionCacheIsIgnored(t *testing.T) {
	leaktest.Check(t)
	eachVersion(t, asClient, func(t *testing.T, r *rig) {
		r.client.ClientSessionCache = tls.NewLRUClientSessionCache(1)
		r.establish()
		assert.True(t, r.resumes())
		_, stored := r.client.ClientSessionCache.Get(tlstest.Host)
		assert.False(t, stored)
	})
}
