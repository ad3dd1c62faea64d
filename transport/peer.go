package transport

import (
	"crypto/tls"
	"net/netip"
	"time"

	"github.com/klink/klink/authenticator"
)

// Peer is what a link knows about its other end. Its pointers, slices and maps are shared, so do not modify them.
type Peer struct {
	// Addr is the host and port as dialled, or the remote address of an accepted link.
	Addr string
	// Local and Remote are the ends of the socket.
	Local, Remote netip.AddrPort
	// Encrypted reports whether a layer encrypts the link's bytes.
	Encrypted bool
	// Principal is the authenticated name of the client, on a server's link. It is the SASL user, or without SASL the
	// subject of the client's verified certificate. If the server has a MapPrincipal function, it is the result of that
	// function. It is empty for an anonymous client, and on a client's link.
	Principal string
	// Claims come from the identity that the server's mechanism returned in the latest login or renewal. A client's
	// link has no claims.
	Claims authenticator.Claims
	// TLS is nil until a TLS handshake has ended. If the handshake failed, HandshakeComplete is false, and
	// PeerCertificates has the unverified chain that the peer sent, if any.
	TLS *tls.ConnectionState
	// SASL is nil on a link without SASL.
	SASL *Login
	// Warnings describe problems that did not stop the link. Each is one printable line.
	Warnings []string
}

// Login is what is known so far about a link's SASL login.
type Login struct {
	// Mechanism is the one that the client asked for.
	Mechanism string
	// Offered lists the mechanisms that the server enables.
	Offered []string
	// Lifetime is the length of the session as the server granted it, or 0 if the session does not expire.
	Lifetime time.Duration
	// Renewals is how many times the session has been renewed (re-authenticated). LastRenewal is how long the latest
	// renewal took.
	Renewals    int
	LastRenewal time.Duration
	// APIVersions is the server's reply to ApiVersions before the login.
	APIVersions []APIVersion
	// SoftwareName and SoftwareVersion are what a client told a server about itself, if anything.
	SoftwareName, SoftwareVersion string
}

// APIVersion is the range of versions that a server supports for the Kafka request with the given Key.
type APIVersion struct {
	Key, Min, Max int16
}
