// Package tlsconf sets up each TLS handshake and explains its failure.
package tlsconf

import (
	"crypto/tls"

	"github.com/klink/klink/certs"
	"github.com/klink/klink/internal/hostport"
	"github.com/klink/klink/internal/rotation"
	"github.com/klink/klink/linkerr"
)

// cachedSessions is the size of the session cache. It allows one session for each broker of a large cluster.
const cachedSessions = 1024

// Client holds the settings and the session cache that a client's links share.
type Client struct {
	base     *tls.Config
	names    certs.NameCheck
	sessions generations[tls.ClientSessionCache]
	tracker  *rotation.Tracker
}

// NewClient returns a Client with a copy of config. Both config and stores may be nil.
func NewClient(config *tls.Config, stores *certs.Stores, names certs.NameCheck) *Client {
	c := &Client{base: cloned(config), names: names, tracker: trackerFor(stores)}
	c.sessions.stores = stores
	c.sessions.fresh = func() tls.ClientSessionCache { return tls.NewLRUClientSessionCache(cachedSessions) }
	return c
}

// Begin sets up a handshake with the server at addr. It may read files.
func (c *Client) Begin(addr string, run CallbackRunner) *Handshake {
	h := &Handshake{config: forLink(c.base, run), names: c.names}
	if h.config.ServerName == "" {
		h.config.ServerName = hostport.Host(addr)
	}
	h.track(c.tracker, addr, run)
	material, sessions := c.sessions.current(h, run)
	apply(material, h.config)
	if material != nil {
		h.trusted = material.Trusted
	}
	h.config.ClientSessionCache = nil
	// A resumed session would skip these callbacks, whose answer may have changed.
	if c.base.GetClientCertificate == nil && c.base.VerifyPeerCertificate == nil {
		h.config.ClientSessionCache = keyedSessions{sessions, addr}
	}
	h.verifyServer()
	h.noteCertificateRequest()
	return h
}

// noteCertificateRequest wraps GetClientCertificate, to record whether the server asked for a certificate and which one
// was sent. Explain uses that to say why the server refused the client.
func (h *Handshake) noteCertificateRequest() {
	held, fetch := h.config.Certificates, h.config.GetClientCertificate
	h.config.GetClientCertificate = func(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
		h.request = &certificateRequest{lateVerdict: request.Version >= tls.VersionTLS13}
		if fetch == nil {
			chosen := h.request.choose(request, held)
			h.ownChain = chosen.Certificate
			return chosen, nil
		}
		chosen, err := fetch(request)
		if err == nil && chosen == nil {
			err = linkerr.Errorf(linkerr.Config, "GetClientCertificate returned nil")
		}
		if err == nil {
			h.request.sent, h.ownChain = len(chosen.Certificate) > 0, chosen.Certificate
		}
		return chosen, err
	}
}

// keyedSessions caches sessions by host and port. crypto/tls uses only the host as its key, so it would offer one
// listener's session to another listener on the same host.
type keyedSessions struct {
	shared tls.ClientSessionCache
	key    string
}

func (s keyedSessions) Get(string) (*tls.ClientSessionState, bool) { return s.shared.Get(s.key) }

func (s keyedSessions) Put(_ string, session *tls.ClientSessionState) { s.shared.Put(s.key, session) }
