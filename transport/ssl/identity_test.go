package ssl_test

import (
	"crypto"
	"crypto/tls"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/klink/klink/certs"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/internal/testkit/tlstest"
)

func TestMutualTLSWorksWithEachKindOfKey(t *testing.T) {
	leaktest.Check(t)
	for name, key := range map[string]crypto.Signer{"EC": nil, "RSA": tlstest.RSAKey(t)} {
		t.Run(name, func(t *testing.T) {
			eachEnd(t, func(t *testing.T, r *rig) {
				r.server.ClientAuth = tls.RequireAndVerifyClientCert
				r.server.Certificates = r.ca.Identity(certs.Leaf{Hosts: []string{tlstest.Host}, Key: key})
				r.client.Certificates = r.ca.Identity(certs.Leaf{CommonName: "alice", Key: key})
				l, peer := r.establish()
				assert.Equal(t, r.theirs().Certificates[0].Leaf, l.peer().TLS.PeerCertificates[0])
				assert.Equal(t, r.ours().Certificates[0].Leaf, peer.ConnectionState().PeerCertificates[0])
			})
		})
	}
}

func TestPrincipalComesFromAVerifiedCertificateOnly(t *testing.T) {
	leaktest.Check(t)
	for name, c := range map[string]struct {
		auth      tls.ClientAuthType
		anonymous bool
		want      string
	}{
		"required":                 {auth: tls.RequireAndVerifyClientCert, want: "CN=alice"},
		"requested":                {auth: tls.VerifyClientCertIfGiven, want: "CN=alice"},
		"requested and not given":  {auth: tls.VerifyClientCertIfGiven, anonymous: true},
		"none":                     {auth: tls.NoClientCert},
		"requested and unverified": {auth: tls.RequestClientCert},
		"required and unverified":  {auth: tls.RequireAnyClientCert},
	} {
		t.Run(name, func(t *testing.T) {
			eachVersion(t, asServer, func(t *testing.T, r *rig) {
				r.mutual()
				r.server.ClientAuth = c.auth
				if c.anonymous {
					r.client.Certificates = nil
				}
				l, _ := r.establish()
				assert.Equal(t, c.want, l.peer().Principal)
			})
		})
	}
}

func TestClientsLinkHasNoPrincipal(t *testing.T) {
	leaktest.Check(t)
	l, _ := newRig(t, asClient, tls.VersionTLS13).establish()
	assert.Empty(t, l.peer().Principal)
}

func TestClientWithoutACertificatePassesWhereOneIsOnlyRequested(t *testing.T) {
	leaktest.Check(t)
	eachVersion(t, asClient, func(t *testing.T, r *rig) {
		r.server.ClientAuth = tls.VerifyClientCertIfGiven
		_, peer := r.establish()
		assert.Empty(t, peer.ConnectionState().PeerCertificates)
	})
}

func TestClientChoosesTheIdentityWhoseIssuerIsWanted(t *testing.T) {
	leaktest.Check(t)
	eachVersion(t, asClient, func(t *testing.T, r *rig) {
		r.mutual()
		other := tlstest.NewCA(t, "abroad").Identity(certs.Leaf{CommonName: "bob"})
		r.client.Certificates = slices.Concat([]tls.Certificate{{}}, other, r.client.Certificates)
		_, peer := r.establish()
		assert.Equal(t, "alice", peer.ConnectionState().PeerCertificates[0].Subject.CommonName)
	})
}

func TestClientNamesTheServerThatItWants(t *testing.T) {
	leaktest.Check(t)
	for name, c := range map[string]struct{ dialled, configured, certified, sni string }{
		"as dialled":        {dialled: "a.test", certified: "a.test", sni: "a.test"},
		"as configured":     {dialled: "a.test", configured: "b.test", certified: "b.test", sni: "b.test"},
		"never by its IPv4": {dialled: "127.0.0.1", certified: "127.0.0.1"},
		"never by its IPv6": {dialled: "::1", certified: "::1"},
	} {
		t.Run(name, func(t *testing.T) {
			eachVersion(t, asClient, func(t *testing.T, r *rig) {
				r.host, r.client.ServerName = c.dialled, c.configured
				r.server.Certificates = r.ca.Identity(certs.Leaf{Hosts: []string{c.certified}})
				_, peer := r.establish()
				assert.Equal(t, c.sni, peer.ConnectionState().ServerName)
			})
		})
	}
}

func TestServerChoosesItsCertificateByTheNameAskedFor(t *testing.T) {
	leaktest.Check(t)
	eachVersion(t, asServer, func(t *testing.T, r *rig) {
		r.server.Certificates = append(r.server.Certificates,
			r.ca.Identity(certs.Leaf{Hosts: []string{"second.test"}})...)
		r.client.ServerName = "second.test"
		l, _ := r.establish()
		assert.Equal(t, "second.test", l.peer().TLS.ServerName)
	})
}
