// Package ssl is non-blocking TLS over any layer, on the standard crypto/tls.
//
// Most users set TLS in a klink.Config and never name this package. [Client] and [Server] are for a stack
// in an order of your own.
//
// A handshake runs on a short-lived goroutine, and so do the callbacks of a [tls.Config]. After it,
// records are sealed and opened on the goroutine that polls.
package ssl

import (
	"crypto/tls"

	"github.com/klink/klink/certs"
	"github.com/klink/klink/internal/tlsconf"
	"github.com/klink/klink/transport"
)

// Config is the settings of either end.
type Config struct {
	// TLS is copied and never changed. On a client, nil means the system's roots, and an empty ServerName
	// means the host as dialled.
	//
	// Renegotiation is always off. Sessions are resumed from a cache of klink's own, in place of
	// ClientSessionCache, unless SessionTicketsDisabled is set, or a callback that a resumed handshake
	// would skip: GetClientCertificate, GetCertificate, GetConfigForClient or VerifyPeerCertificate.
	TLS *tls.Config
	// Stores, unless nil, is asked at each handshake, so that new links follow its files. The keys or the
	// trust that it has replace those of TLS, and no session is resumed across a change of either.
	Stores *certs.Stores
	// NameCheck is how a client compares the host that it dialled with the server's certificate.
	NameCheck certs.NameCheck
}

// Client returns the client's end. Its links share their sessions, and take turns at handshakes.
func Client(config Config) transport.Wrapper {
	shared, turns := tlsconf.NewClient(config.TLS, config.Stores, config.NameCheck), newGate()
	known := new(knownPeers)
	return func(lower transport.Layer, link transport.Link) transport.Layer {
		begin := func(foreign tlsconf.Foreign) *tlsconf.Handshake { return shared.Begin(link.Addr, foreign) }
		l := newLayer(lower, link, begin, turns)
		l.known = known
		return l
	}
}

// Server returns the server's end. Its links share their ticket keys, and take turns at handshakes. A link ends
// with the cause cert-expired when a certificate in its client's chain expires.
func Server(config Config) transport.Wrapper {
	shared, turns := tlsconf.NewServer(config.TLS, config.Stores), newGate()
	return func(lower transport.Layer, link transport.Link) transport.Layer {
		l := newLayer(lower, link, shared.Begin, turns)
		l.server = true
		return l
	}
}
