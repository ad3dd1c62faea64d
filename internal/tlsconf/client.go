// Package tlsconf sets up each TLS handshake and explains its failure, whatever drives it.
package tlsconf

import (
	"crypto/tls"

	"github.com/klink/klink/internal/hostport"
	"github.com/klink/klink/linkerr"
)

// cachedSessions is one for each broker of a large cluster.
const cachedSessions = 1024

// Client is what the client's ends of many links share.
type Client struct {
	base     *tls.Config
	sessions tls.ClientSessionCache // nil where resumption is off
}

// NewClient copies config, which may be nil.
func NewClient(config *tls.Config) *Client {
	c := &Client{base: cloned(config)}
	// A resumed session would skip these callbacks, whose answer may have changed.
	if c.base.GetClientCertificate == nil && c.base.VerifyPeerCertificate == nil {
		c.sessions = tls.NewLRUClientSessionCache(cachedSessions)
	}
	return c
}

// Begin sets up a handshake with the server at addr.
func (c *Client) Begin(addr string, foreign Foreign) *Handshake {
	h := &Handshake{config: forLink(c.base, foreign)}
	if h.config.ServerName == "" {
		h.config.ServerName = hostport.Host(addr)
	}
	h.config.ClientSessionCache = nil
	if c.sessions != nil {
		h.config.ClientSessionCache = keyedSessions{c.sessions, addr}
	}
	held, fetch := h.config.Certificates, h.config.GetClientCertificate
	h.config.GetClientCertificate = func(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
		h.request = &certificateRequest{answeredLate: request.Version >= tls.VersionTLS13}
		if fetch == nil {
			return h.request.choose(request, held), nil
		}
		chosen, err := fetch(request)
		if err == nil && chosen == nil {
			err = linkerr.Errorf(linkerr.Config, "GetClientCertificate returned nil")
		}
		if err == nil {
			h.request.sent = len(chosen.Certificate) > 0
		}
		return chosen, err
	}
	return h
}

// keyedSessions files sessions under the whole address. crypto/tls uses the host alone, and would carry a
// session from one listener to another.
type keyedSessions struct {
	shared tls.ClientSessionCache
	key    string
}

func (s keyedSessions) Get(string) (*tls.ClientSessionState, bool) { return s.shared.Get(s.key) }

func (s keyedSessions) Put(_ string, session *tls.ClientSessionState) { s.shared.Put(s.key, session) }
