package authenticatortest

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/certs"
	"github.com/klink/klink/internal/hostport"
	"github.com/klink/klink/internal/testkit/conform"
	"github.com/klink/klink/transport"
	"github.com/klink/klink/transport/ssl"
)

// certificates are the TLS certificates of the suite's links, and the CAs that both ends trust.
type certificates struct {
	addr    string
	trusted *x509.CertPool
	// other is a client certificate that the server trusts, and that the secret is not bound to.
	server, client, other tls.Certificate
}

func newCertificates(config Config) (*certificates, error) {
	ca, err := certs.NewAuthority("authenticatortest")
	if err != nil {
		return nil, err
	}
	c := &certificates{addr: config.Addr, trusted: ca.Pool()}
	if c.server, err = ca.Issue(certs.Leaf{CommonName: "server", Hosts: []string{hostport.Host(c.addr)}}); err != nil {
		return nil, err
	}
	if c.other, err = ca.Issue(certs.Leaf{CommonName: "another client"}); err != nil {
		return nil, err
	}
	if config.Certificate == nil {
		c.client, err = ca.Issue(certs.Leaf{CommonName: config.Principal})
		return c, err
	}
	c.client = *config.Certificate
	last, err := x509.ParseCertificate(c.client.Certificate[len(c.client.Certificate)-1])
	if err != nil {
		return nil, fmt.Errorf("the chain of Certificate: %w", err)
	}
	c.trusted.AddCert(last)
	return c, nil
}

// layers returns a TLS link whose client has the given certificate, if any. Each run of the link after the first
// resumes the TLS session.
func (c *certificates) layers(held ...tls.Certificate) conform.Link {
	client := ssl.Client(ssl.Config{TLS: &tls.Config{RootCAs: c.trusted, Certificates: held}})
	server := &tls.Config{Certificates: []tls.Certificate{c.server}, ClientCAs: c.trusted}
	if len(held) > 0 {
		server.ClientAuth = tls.RequireAndVerifyClientCert
	}
	return conform.Link{
		Client: []transport.Wrapper{client}, Server: []transport.Wrapper{ssl.Server(ssl.Config{TLS: server})},
		Addr: c.addr, Blame: handshakes,
	}
}

// links describe one connection, as each half sees it.
type links struct{ client, server authenticator.Link }

func (l links) withoutTLS(allowCleartext bool) links {
	for _, link := range []*authenticator.Link{&l.client, &l.server} {
		link.Encrypted, link.TLS, link.AllowCleartext = false, nil, allowCleartext
	}
	return l
}

// handshake runs link, and returns what its ends saw. A TLS state stays usable after its link has closed.
func (r *rig) handshake(link conform.Link) (seen links) {
	r.Scene("making a TLS connection for the logins")
	describe := func(end *conform.End) authenticator.Link {
		_, peers := end.Peers()
		peer := peers[len(peers)-1]
		return authenticator.Link{Addr: peer.Addr, Host: hostport.Host(peer.Addr), Encrypted: true, TLS: peer.TLS}
	}
	link.Run(r.Watch, func(p *conform.Pair) {
		p.Server.Send(1) // The client reads its session ticket before this frame.
		p.Deliver()
		seen = links{client: describe(p.Client), server: describe(p.Server)}
	})
	return seen
}

func checkResumption(r *rig) {
	link := r.certificates.layers(r.certificates.client)
	r.handshake(link)
	r.links = r.handshake(link)
	r.Scene("logging in on a resumed TLS session")
	r.logIn(r.client).requireSuccess(logsIn)
}

func checkBinding(r *rig) {
	requireRefusal := func(over links, scene string) {
		r.Scene("%s", scene)
		own := *r
		own.links = over
		if l := own.logIn(r.client); l.identity != nil {
			r.Failf(bound, "the server accepted the client as %q", l.identity.Principal)
		}
	}
	c := r.certificates
	if r.config.BindsCertificate {
		requireRefusal(r.handshake(c.layers(c.other)), "a client with another certificate has the right secret")
		requireRefusal(r.handshake(c.layers()), "a client without a certificate has the right secret")
	}
	if r.config.BindsConnection {
		relayed := links{client: r.links.client, server: r.handshake(c.layers(c.client)).server}
		requireRefusal(relayed, "the client's messages are relayed over another TLS connection")
	}
}
