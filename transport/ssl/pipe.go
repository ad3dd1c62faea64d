package ssl

import (
	"net"
	"net/netip"
	"time"
)

// pipe is the net.Conn that crypto/tls uses. It has no socket, so Close and the deadline methods do nothing.
type pipe struct {
	// during takes all reads and writes until the handshake has succeeded, and is nil from then on. Until then, the
	// handshake's goroutine must not touch the wire, which belongs to the loop.
	during        *handshake
	wire          wire
	local, remote netip.AddrPort
}

func (p *pipe) Read(into []byte) (int, error) {
	if p.during != nil {
		return p.during.Read(into)
	}
	return p.wire.Read(into)
}

func (p *pipe) Write(record []byte) (int, error) {
	if p.during != nil {
		p.during.write(record)
	} else {
		p.wire.write(record)
	}
	return len(record), nil // crypto/tls treats a write error as final, so both buffer what they cannot send.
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
