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
// The system resets the connection if input is unread at the close, or arrives after it. The peer then drops what it
// has not read yet. One frame without a reply is safe, because a reply to it could arrive only after the peer has
// read it. The exception is a TLS link that has read nothing since its handshake, because the server sends a session
// ticket without being asked.
func NeedsLinger(sent, received uint64, peer transport.Peer) bool {
	return sent > received+1 || sent > 0 && received == 0 && peer.TLS != nil && peer.SASL == nil
}

// Unsent returns how many bytes the kernel has accepted and not sent yet. It returns 0 if the system cannot tell.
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

// NotDelivered returns the error for a link that ended for the given reason while size bytes were unsent.
func NotDelivered(size int, reason *linkerr.Error) *linkerr.Error {
	failure := *reason
	// The reason is quoted and not wrapped, so that errors.Is never mistakes lost data for a routine close.
	failure.Err = fmt.Errorf("%d bytes that were accepted have not been sent: %s",
		size, cmp.Or[error](reason.Err, reason.Cause).Error())
	return &failure
}
