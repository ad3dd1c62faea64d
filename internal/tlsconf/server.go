package tlsconf

import "crypto/tls"

// Server is what the server's ends of many links share.
type Server struct {
	base *tls.Config
}

// NewServer copies config.
func NewServer(config *tls.Config) *Server {
	base := cloned(config)
	// A resumed session would skip these callbacks, whose answer may have changed.
	if base.GetCertificate != nil || base.GetConfigForClient != nil || base.VerifyPeerCertificate != nil {
		base.SessionTicketsDisabled = true
	}
	return &Server{base: base}
}

// Begin sets up a handshake with one client.
func (s *Server) Begin(foreign Foreign) *Handshake {
	h := &Handshake{config: forLink(s.base, foreign), server: true}
	// Each copy would draw ticket keys of its own, so all use those of the original.
	if h.config.WrapSession == nil && h.config.UnwrapSession == nil {
		h.config.WrapSession, h.config.UnwrapSession = s.base.EncryptTicket, s.base.DecryptTicket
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
