package ssl

import (
	"net"
	"net/netip"
	"time"
)

// pipe is the net.Conn that crypto/tls uses. It has no socket, so Close and the deadline methods do nothing.
type pipe struct {
	// Exactly one of these is set: the handshake at first, and the wire once the handshake has succeeded.
	handshake     *handshake
	wire          *wire
	local, remote netip.AddrPort
}

func (p *pipe) Read(into []byte) (int, error) {
	if p.wire == nil {
		return p.handshake.Read(into)
	}
	return p.wire.Read(into)
}

// Write never fails, because crypto/tls treats a write error as final. What cannot be sent yet is buffered.
func (p *pipe) Write(records []byte) (int, error) {
	if p.wire == nil {
		p.handshake.write(records)
	} else {
		p.wire.write(records)
	}
	return len(records), nil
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
