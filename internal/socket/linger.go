package socket

import "github.com/klink/klink/transport"

// NeedsLinger reports whether closing a client's socket at once could lose a frame that it has sent, given how many
// frames it has sent and received.
//
// Input that is unread at the close, or that comes after it, makes the system reset the connection. The peer then
// drops what it has not read. One frame without a reply is safe, since a reply shows that the frame was read. The
// exception is a TLS link that has read nothing since its handshake, because a session ticket comes unasked.
func NeedsLinger(sent, received uint64, peer transport.Peer) bool {
	return sent > received+1 || sent > 0 && received == 0 && peer.TLS != nil && peer.SASL == nil
}
