package socket

import (
	"cmp"
	"fmt"
	"net"

	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
)

// NeedsLinger reports whether closing a client's socket at once could lose a frame that it has sent, given how many
// frames it has sent and received.
//
// Input that is unread at the close, or that comes after it, makes the system reset the connection. The peer then
// drops what it has not read. One frame without a reply is safe, since a reply shows that the frame was read. The
// exception is a TLS link that has read nothing since its handshake, because a session ticket comes unasked.
func NeedsLinger(sent, received uint64, peer transport.Peer) bool {
	return sent > received+1 || sent > 0 && received == 0 && peer.TLS != nil && peer.SASL == nil
}

// Unsent returns how many bytes the kernel has taken and not sent yet, or 0 if that cannot be known.
func Unsent(c Conn) int {
	if own, ok := c.(interface{ unsent() int }); ok {
		return own.unsent()
	}
	return 0
}

// UnsentOf is [Unsent] for a blocking connection.
func UnsentOf(c net.Conn) (n int) {
	if tcp, ok := c.(*tcpConn); ok {
		tcp.control(func(fd uintptr) { n = unsent(fd) })
	}
	return n
}

// NotDelivered is the failure of a link that was closed, or has failed, with size bytes unsent.
func NotDelivered(size int, reason *linkerr.Error) *linkerr.Error {
	failure := *reason
	// The reason is kept as text, so that a loss is never taken for a routine close.
	failure.Err = fmt.Errorf("%d bytes that were accepted have not been sent: %s", size, cmp.Or[error](reason.Err, reason.Cause).Error())
	return &failure
}
