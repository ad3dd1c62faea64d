package ssl

import (
	"io"
	"net"
	"net/netip"
	"time"
)

// pipe is the net.Conn that crypto/tls uses. Its ReadWriter is the handshake at first, and the wire once the handshake
// has succeeded. It has no socket, so Close and the deadline methods do nothing.
type pipe struct {
	io.ReadWriter
	local, remote netip.AddrPort
}

func (*pipe) Close() error                     { return nil }
func (p *pipe) LocalAddr() net.Addr            { return net.TCPAddrFromAddrPort(p.local) }
func (p *pipe) RemoteAddr() net.Addr           { return net.TCPAddrFromAddrPort(p.remote) }
func (*pipe) SetDeadline(time.Time) error      { return nil }
func (*pipe) SetReadDeadline(time.Time) error  { return nil }
func (*pipe) SetWriteDeadline(time.Time) error { return nil }

// noRecordError tells crypto/tls that no complete record has arrived. It is a temporary net.Error, because crypto/tls
// treats every other read error as final.
type noRecordError struct{}

func (noRecordError) Error() string   { return "no whole TLS record has arrived" }
func (noRecordError) Timeout() bool   { return true }
func (noRecordError) Temporary() bool { return true }
