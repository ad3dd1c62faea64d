package transport

import (
	"crypto/tls"
	"net/netip"
	"time"

	"github.com/klink/klink/authenticator"
)

// Peer is what a link knows of its other end. What it points to is shared: do not change it.
type Peer struct {
	// Addr is the host and port as dialled, or the remote address of an accepted link.
	Addr string
	// Local and Remote are the ends of the socket.
	Local, Remote netip.AddrPort
	// Encrypted reports that a layer keeps the link's bytes private.
	Encrypted bool
	// Principal is who a server has proved its client to be: the SASL user, or else the subject of a
	// verified client certificate, or whatever the server's MapPrincipal made of that. It is empty for an
	// anonymous client, and on a client's link.
	Principal string
	// Claims are those of the identity that a server's mechanism gave in the latest login or renewal. A client's
	// link has none.
	Claims authenticator.Claims
	// TLS is nil until a handshake has ended. If that failed, HandshakeComplete is false and
	// PeerCertificates has whatever chain the peer showed, unverified.
	TLS *tls.ConnectionState
	// SASL is nil on a link without SASL.
	SASL *Login
	// Warnings say what was amiss and did not stop the link, one printable line each.
	Warnings []string
}

// Login is what a SASL conversation has shown so far.
type Login struct {
	// Mechanism is the one that the client asked for.
	Mechanism string
	// Offered lists the mechanisms that the server enables.
	Offered []string
	// Lifetime is the length of the session as the server granted it, or 0 if it has no end.
	Lifetime time.Duration
	// Renewals is how often the session has been renewed, and LastRenewal how long the last one held
	// requests back.
	Renewals    int
	LastRenewal time.Duration
	// APIVersions is the list that the server gave before the login.
	APIVersions []APIVersion
	// SoftwareName and SoftwareVersion are what a client told a server about itself, if anything.
	SoftwareName, SoftwareVersion string
}

// APIVersion is the range of versions in which a server takes one Kafka request.
type APIVersion struct {
	Key, Min, Max int16
}
