package route

import (
	"context"
	"net"
	"strings"

	"github.com/klink/klink/linkerr"
)

// Tunnel asks the proxy at the other end of conn for a connection to the broker. It blocks until the proxy has
// answered or ctx ends. It reads no byte beyond the proxy's reply, so the broker's first bytes stay in conn.
//
// After a failure, conn may be open or closed. The path must have a proxy.
func (p Path) Tunnel(ctx context.Context, conn net.Conn) *linkerr.Error {
	// The address may come from a broker's metadata, and it goes into an HTTP header, so it must be validated. An
	// IPv6 zone is refused because it can hold any text.
	if _, ok := canonical(p.target); !ok || strings.Contains(p.target, "%") {
		return linkerr.Errorf(linkerr.DNS,
			"the host is not a name or an address that the proxy %v can be asked for", p.proxy)
	}
	// Cancel by closing, because some connections, such as SSH channels, do not support deadlines.
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	watched := &watchedConn{Conn: conn}
	request := p.requestHTTP
	if p.proxy.scheme == schemeSOCKS5 {
		request = p.requestSOCKS5
	}
	refused := request(watched)
	switch {
	case !stop():
		return p.Explain(linkerr.New(linkerr.Timeout, ctx.Err()))
	case refused == nil:
		return nil
	case watched.err != nil:
		return p.Explain(linkerr.Errorf(linkerr.Closed, "the connection ended before a whole reply: %w", watched.err))
	default:
		return p.explainRefusal(*refused)
	}
}

// watchedConn records the connection's I/O error. Tunnel uses it to tell a lost connection from a malformed reply.
type watchedConn struct {
	net.Conn
	err error
}

func (c *watchedConn) Read(p []byte) (n int, err error) {
	if n, err = c.Conn.Read(p); err != nil && n == 0 {
		c.err = err
	}
	return n, err
}

func (c *watchedConn) Write(p []byte) (n int, err error) {
	if n, err = c.Conn.Write(p); err != nil {
		c.err = err
	}
	return n, err
}
