//go:build unix

package proxy

import (
	"bytes"
	"context"
	"crypto/tls"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/integration/broker"
)

// dialer connects a Go client to the proxy. It does the client's TLS, so that it can search what the client receives.
type dialer struct {
	tls *tls.Config

	mu sync.Mutex
	// leak has the bytes around a broker's own host name, if the client has received that.
	leak []byte
}

func (r route) dialer(t *testing.T) *dialer {
	d := &dialer{}
	if r.ca != nil {
		d.tls = &tls.Config{RootCAs: r.ca.Pool()}
	}
	if r.certificate != "" {
		identity, err := tls.LoadX509KeyPair(r.certificate, r.certificate)
		require.NoError(t, err)
		d.tls.Certificates = []tls.Certificate{identity}
	}
	t.Cleanup(func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		assert.Nil(t, d.leak, "a broker's own address reached the client: %q", d.leak)
	})
	return d
}

func (d *dialer) Dial(network, addr string) (net.Conn, error) {
	return d.DialContext(context.Background(), network, addr)
}

func (d *dialer) DialContext(ctx context.Context, network, addr string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(addr)
	if err != nil {
		return nil, err
	}
	if strings.HasSuffix(host, sniDomain) {
		addr = net.JoinHostPort("127.0.0.1", port)
	}
	conn, err := new(net.Dialer).DialContext(ctx, network, addr)
	if err != nil {
		return nil, err
	}
	if d.tls != nil {
		config := d.tls.Clone()
		config.ServerName = host
		conn = tls.Client(conn, config)
	}
	return &searchedConn{Conn: conn, dialer: d}, nil
}

type searchedConn struct {
	net.Conn
	dialer *dialer
	// tail is the end of the earlier reads, in which a name may start.
	tail []byte
}

func (c *searchedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.dialer.mu.Lock()
	defer c.dialer.mu.Unlock()
	seen := append(c.tail, p[:n]...) //nolint:gocritic // tail is set from it below.
	if at := bytes.Index(seen, []byte(broker.Host)); at >= 0 {
		c.dialer.leak = bytes.Clone(seen[max(at-32, 0):min(at+32, len(seen))])
	}
	c.tail = bytes.Clone(seen[max(len(seen)-len(broker.Host), 0):])
	return n, err
}
