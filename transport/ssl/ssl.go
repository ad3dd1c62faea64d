// Package ssl provides non-blocking TLS over any layer, using the standard crypto/tls.
//
// Most users set TLS in a klink.Config and never import this package. Use [Client] and [Server] to build a stack with
// the layers in an order of your own.
//
// Each handshake runs on its own short-lived goroutine, and so do the callbacks of a [tls.Config]. After the handshake,
// records are encrypted and decrypted on the goroutine that drives the link.
package ssl

import (
	"crypto/tls"

	"github.com/klink/klink/certs"
	"github.com/klink/klink/internal/tlsconf"
	"github.com/klink/klink/transport"
)

// Config holds the settings of a client or a server.
type Config struct {
	// TLS is copied, and never modified. On a client, a nil TLS trusts the system's roots, and an empty ServerName
	// means the host that was dialled. Renegotiation is always off.
	//
	// Sessions are resumed by default. A client uses klink's own cache, and ignores ClientSessionCache. Resumption is
	// off if SessionTicketsDisabled is set. It is also off if a callback is set that a resumed handshake would skip:
	// VerifyPeerCertificate, a client's GetClientCertificate, or a server's GetCertificate or GetConfigForClient.
	TLS *tls.Config
	// Stores, if not nil, is checked at each handshake, so that new links use the current contents of its files. If it
	// has keys or trusted certificates, they replace those in TLS. No session is resumed after either has changed.
	Stores *certs.Stores
	// NameCheck is how a client compares the host that it dialled with the server's certificate.
	NameCheck certs.NameCheck
}

// Client returns a wrapper for the client's end of TLS. The links that it wraps share one session cache, and a limit on
// how many handshakes use the CPU at once.
func Client(config Config) transport.Wrapper {
	shared, slots := tlsconf.NewClient(config.TLS, config.Stores, config.NameCheck), newLimiter()
	known := new(knownPeers)
	return func(lower transport.Layer, link transport.Link) transport.Layer {
		begin := func(run tlsconf.CallbackRunner) *tlsconf.Handshake { return shared.Begin(link.Addr, run) }
		l := newLayer(lower, link, begin, slots)
		l.handshake.known = known
		return l
	}
}

// Server returns a wrapper for the server's end of TLS. The links that it wraps share their session ticket keys, and a
// limit on how many handshakes use the CPU at once.
//
// A link ends with the cause cert-expired when its client's certificate chain expires.
func Server(config Config) transport.Wrapper {
	shared, slots := tlsconf.NewServer(config.TLS, config.Stores), newLimiter()
	return func(lower transport.Layer, link transport.Link) transport.Layer {
		l := newLayer(lower, link, shared.Begin, slots)
		l.server = true
		return l
	}
}
