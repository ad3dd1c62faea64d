package ssl

import (
	"io"
	"net"
	"net/netip"
	"time"
)

// pipe is the net.Conn that crypto/tls sees: first the handshake, then the wire. It has no socket to close
// and no deadline to keep.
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

// starvedError says that no whole record is at hand. crypto/tls keeps every read error for good, except a
// net.Error that is temporary.
type starvedError struct{}

func (starvedError) Error() string   { return "no whole TLS record has arrived" }
func (starvedError) Timeout() bool   { return true }
func (starvedError) Temporary() bool { return true }
