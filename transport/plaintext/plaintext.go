// Package plaintext is the bottom layer of every stack. It passes bytes to and from the socket unchanged.
//
//	builder := channel.Stack(plaintext.New, ssl.Client(tlsSettings), sasl.Client(saslSettings))
package plaintext

import (
	"net/netip"
	"time"

	"github.com/klink/klink/internal/socket"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
)

type layer struct {
	transport.Socket
	addr          string
	local, remote netip.AddrPort
}

// New returns a layer that passes bytes to and from socket, and is ready at once.
func New(socket transport.Socket, link transport.Link) transport.Layer {
	return &layer{Socket: socket, addr: link.Addr, local: link.Local, remote: link.Remote}
}

// BareSocket lets the TLS layer read and write the socket directly, which saves a cache miss when there are many links.
// A layer that embeds this one as a [transport.Layer] does not get the method, so it is never bypassed.
func (l *layer) BareSocket() socket.Bare { return l.Socket }

func (*layer) Prepare(time.Time) (bool, error) { return true, nil }

func (*layer) Status(want transport.Interest) transport.Status {
	return transport.Status{Socket: want}
}

func (*layer) Stage() linkerr.Stage { return linkerr.StageTCP }

func (l *layer) Peer() transport.Peer {
	return transport.Peer{Addr: l.addr, Local: l.local, Remote: l.remote}
}

// Close does nothing, since the code that drives the channel closes the socket.
func (*layer) Close() error { return nil }
