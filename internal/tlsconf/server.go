package tlsconf

import (
	"cmp"
	"crypto/tls"

	"github.com/klink/klink/certs"
	"github.com/klink/klink/linkerr"
)

// Server holds the settings and the session ticket keys that a server's links share.
type Server struct {
	base *tls.Config
	// tickets has the config whose keys encrypt session tickets. Without it, each link's copy of base would generate
	// its own keys, and no session could be resumed.
	tickets generations[*tls.Config]
}

// NewServer returns a Server with a copy of config. stores may be nil.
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
func (s *Server) Begin(run CallbackRunner) *Handshake {
	h := &Handshake{config: forLink(s.base, run), server: true, clock: s.base.Time}
	material, keys := s.tickets.current(h, run)
	apply(material, h.config)
	choose := h.config.GetConfigForClient
	h.config.GetConfigForClient = func(hello *tls.ClientHelloInfo) (chosen *tls.Config, err error) {
		if choose != nil {
			if chosen, err = choose(hello); err != nil {
				return nil, err
			}
		}
		if chosen != nil {
			apply(material, chosen) // It is this link's own copy.
			h.clock = chosen.Time
		}
		return chosen, checkTrust(cmp.Or(chosen, h.config))
	}
	if material != nil || h.config.WrapSession == nil && h.config.UnwrapSession == nil {
		h.config.WrapSession, h.config.UnwrapSession = keys.EncryptTicket, keys.DecryptTicket
	}
	return h
}

// CheckServer returns an error for settings with which no handshake can succeed. stores may be nil.
func CheckServer(config *tls.Config, stores *certs.Stores) error {
	config = cloned(config)
	material, _ := stores.Current() // After a failed reload, this is the last good material.
	apply(material, config)
	if len(config.Certificates) == 0 && config.GetCertificate == nil && config.GetConfigForClient == nil {
		return linkerr.Errorf(linkerr.Config, "TLS has no certificate")
	}
	return checkTrust(config)
}

// checkTrust returns an error if config verifies client certificates without ClientCAs. crypto/tls would then use the
// system's CAs, so anyone with a certificate from a public CA could authenticate.
func checkTrust(config *tls.Config) error {
	if config.ClientAuth >= tls.VerifyClientCertIfGiven && config.ClientCAs == nil {
		return linkerr.Errorf(linkerr.Config,
			"TLS verifies client certificates, and has no CA for them: set ClientCAs, or a trust store")
	}
	return nil
}

// Principal returns the subject of a client's verified certificate in the form of RFC 2253, as Kafka does. It returns
// "" if the client has no verified certificate.
func Principal(state *tls.ConnectionState) string {
	if len(state.VerifiedChains) == 0 {
		return ""
	}
	return distinguishedName(state.PeerCertificates[0].RawSubject)
}
