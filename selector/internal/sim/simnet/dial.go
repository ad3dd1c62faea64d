package simnet

import (
	"fmt"
	"net/netip"
	"syscall"

	"github.com/klink/klink/internal/socket"
	"github.com/klink/klink/transport"
)

const firstLocalPort = 50000

// Dial starts a connect, and reports whether it finished at once. A port without a listener refuses.
func (h *Host) Dial(addr netip.AddrPort) (conn *Conn, connected bool) {
	n := h.net
	n.dialled++
	local := netip.AddrPortFrom(addr.Addr(), firstLocalPort+n.dialled)
	client := &Conn{net: n, local: local, remote: addr, connecting: true}
	client.peer = &Conn{net: n, local: addr, remote: local, peer: client}
	client.openOn(h)
	if n.rand.IntN(8) == 0 && n.listeners[addr.Port()] != nil {
		client.establish()
		return client, true
	}
	n.After(n.latency(), client.establish)
	return client, false
}

func (c *Conn) establish() {
	c.connecting = false
	switch ln := c.net.listeners[c.remote.Port()]; {
	case c.closed || c.broken:
	case ln == nil:
		c.fail(syscall.ECONNREFUSED)
	default:
		ln.waiting = append(ln.waiting, c.peer)
	}
}

func (c *Conn) openOn(h *Host) {
	c.host, c.fd = h, h.open(c.readiness)
	c.name = fmt.Sprintf("%s:%d", h.name, c.local.Addr().As4()[3])
}

type listener struct {
	host    *Host
	fd      int
	port    uint16
	waiting []*Conn
}

// Listen accepts connections to port, at any IPv4 address. The accepted connections have the type [*Conn].
func (h *Host) Listen(port uint16) socket.Listener {
	ln := &listener{host: h, port: port}
	ln.fd = h.open(func() transport.Interest {
		if len(ln.waiting) == 0 {
			return 0
		}
		return transport.Read
	})
	h.net.listeners[port] = ln
	return ln
}

func (l *listener) FD() int { return l.fd }

func (l *listener) Accept(socket.Buffers) (socket.Conn, error) {
	if len(l.waiting) == 0 {
		return nil, transport.ErrWouldBlock
	}
	conn := l.waiting[0]
	l.waiting = l.waiting[1:]
	conn.openOn(l.host)
	return conn, nil
}

func (l *listener) Close() error {
	for _, conn := range l.waiting {
		conn.Reset()
	}
	delete(l.host.net.listeners, l.port)
	l.host.release(l.fd)
	return nil
}
