package tlsconf

import (
	"crypto/tls"

	"github.com/klink/klink/certs"
)

// Server is what the server's ends of many links share.
type Server struct {
	base *tls.Config
	// tickets has the config whose keys seal them. Each link's copy would draw keys of its own.
	tickets generations[*tls.Config]
}

// NewServer copies config. Stores may be nil.
func NewServer(config *tls.Config, stores *certs.Stores) *Server {
	base := cloned(config)
	// A resumed session would skip these callbacks, whose answer may have changed.
	if base.GetCertificate != nil || base.GetConfigForClient != nil || base.VerifyPeerCertificate != nil {
		base.SessionTicketsDisabled = true
	}
	s := &Server{base: base}
	s.tickets.stores = stores
	s.tickets.fresh = func() *tls.Config {
		if stores == nil {
			return base
		}
		return &tls.Config{Rand: base.Rand, Time: base.Time}
	}
	return s
}

// Begin sets up a handshake with one client. It may read files.
func (s *Server) Begin(foreign Foreign) *Handshake {
	h := &Handshake{config: forLink(s.base, foreign), server: true}
	material, keys := s.tickets.current(h, foreign)
	apply(material, h.config, &h.config.ClientCAs)
	if choose := h.config.GetConfigForClient; choose != nil {
		h.config.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			chosen, err := choose(hello)
			if chosen != nil {
				apply(material, chosen, &chosen.ClientCAs) // It is this link's own copy.
			}
			return chosen, err
		}
	}
	if material != nil || h.config.WrapSession == nil && h.config.UnwrapSession == nil {
		h.config.WrapSession, h.config.UnwrapSession = keys.EncryptTicket, keys.DecryptTicket
	}
	return h
}

// Principal returns the subject of a client's verified certificate in the form of RFC 2253, as Kafka
// does, or else nothing.
func Principal(state *tls.ConnectionState) string {
	if len(state.VerifiedChains) == 0 {
		return ""
	}
	return distinguishedName(state.PeerCertificates[0].RawSubject)
}
