package ssl_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klink/klink/certs"
	"github.com/klink/klink/channel"
	"github.com/klink/klink/internal/testkit/tlstest"
	"github.com/klink/klink/selector"
	"github.com/klink/klink/transport"
	"github.com/klink/klink/transport/plaintext"
	"github.com/klink/klink/transport/ssl"
)

type role string

const (
	asClient role = "client"
	asServer role = "server"
)

// rig joins our end, on a selector, to a plain crypto/tls peer. Change its fields before the first link.
type rig struct {
	*loop
	role           role
	version        uint16
	ca             tlstest.CA
	client, server *tls.Config
	host           string
	listener       net.Listener
	below, above   []transport.Wrapper
	// builder is made for the first link, and shared by the rest.
	builder channel.Builder
}

func newRig(t *testing.T, ours role, version uint16) *rig {
	r := &rig{
		loop: newLoop(t), role: ours, version: version, ca: tlstest.NewCA(t, "home"), host: tlstest.Host,
		listener: listen(t),
	}
	r.client, r.server = r.ca.Configs(version)
	if ours == asServer {
		r.client.ServerName = tlstest.Host
	}
	return r
}

func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener
}

func eachVersion(t *testing.T, ours role, test func(*testing.T, *rig)) {
	for _, version := range tlstest.Versions {
		t.Run(fmt.Sprint(ours, " ", tls.VersionName(version)), func(t *testing.T) { test(t, newRig(t, ours, version)) })
	}
}

func eachEnd(t *testing.T, test func(*testing.T, *rig)) {
	eachVersion(t, asClient, test)
	eachVersion(t, asServer, test)
}

func (r *rig) ours() *tls.Config {
	if r.role == asServer {
		return r.server
	}
	return r.client
}

func (r *rig) theirs() *tls.Config {
	if r.role == asServer {
		return r.client
	}
	return r.server
}

// mutual makes the server require a certificate, and gives the client one.
func (r *rig) mutual() {
	r.server.ClientAuth = tls.RequireAndVerifyClientCert
	r.client.Certificates = r.ca.Identity(certs.Leaf{CommonName: "alice"})
}

func (r *rig) stack() selector.LinkOption {
	if r.builder == nil {
		end := ssl.Client
		if r.role == asServer {
			end = ssl.Server
		}
		r.builder = channel.Stack(plaintext.New,
			slices.Concat(r.below, []transport.Wrapper{end(ssl.Config{TLS: r.ours()})}, r.above)...)
	}
	return selector.WithBuilder(r.builder)
}

// dial opens a client's link to a loopback address, under the rig's host name.
func (r *rig) dial(addr string) *link {
	_, port, err := net.SplitHostPort(addr)
	require.NoError(r.t, err)
	l := r.newLink()
	require.NoError(r.t, r.sel.Connect(l.id, net.JoinHostPort(r.host, port), r.stack()))
	return l
}

func (r *rig) accept() (conn net.Conn) {
	require.NoError(r.t, r.during(func() (err error) {
		conn, err = r.listener.Accept()
		return err
	}))
	return conn
}

// adopt makes a server's link of the next connection.
func (r *rig) adopt() *link {
	l := r.newLink()
	require.NoError(r.t, r.sel.Register(l.id, r.accept(), r.stack()))
	return l
}

// open returns a new link, and the peer's end of its socket.
func (r *rig) open() (l *link, raw net.Conn) {
	if addr := r.listener.Addr().String(); r.role == asClient {
		l = r.dial(addr)
		raw = r.accept()
	} else {
		var err error
		raw, err = net.Dial("tcp", addr)
		require.NoError(r.t, err)
		l = r.adopt()
	}
	r.t.Cleanup(func() { raw.Close() })
	return l, raw
}

func (r *rig) secure(raw net.Conn) *tls.Conn {
	if r.role == asServer {
		return tls.Client(raw, r.client)
	}
	return tls.Server(raw, r.server)
}

// refused runs a handshake that must fail, and returns the link and the peer's error.
func (r *rig) refused() (*link, error) {
	r.t.Helper()
	l, raw := r.open()
	peer := r.secure(raw)
	// A read, since a TLS 1.3 client hears of a refusal only after its handshake.
	err := r.during(func() error {
		if err := peer.Handshake(); err != nil {
			return err
		}
		_, _ = peer.Write(frame("")) // A link that was wrongly let through then fails the test at once.
		_, err := peer.Read(make([]byte, 1))
		return err
	})
	return l, err
}

// establish returns a link that has carried a frame each way, so that tickets have been delivered too.
func (r *rig) establish() (*link, *tls.Conn) {
	r.t.Helper()
	l, raw := r.open()
	peer := r.secure(raw)
	l.echo(peer, "hello")
	return l, peer
}

func (l *link) echo(peer *tls.Conn, payload string) {
	l.t.Helper()
	l.send(payload)
	wait := l.start(func() error {
		got := make([]byte, len(frame(payload)))
		if _, err := io.ReadFull(peer, got); err != nil {
			return err
		}
		_, err := peer.Write(got)
		return err
	})
	if l.receive() != payload {
		l.t.Fatalf("a frame of %d bytes came back changed", len(payload))
	}
	require.NoError(l.t, wait())
}

func write(t *testing.T, to io.Writer, p []byte) {
	t.Helper()
	_, err := to.Write(p)
	require.NoError(t, err)
}

// readAll returns what from gives up to a clean end.
func (lp *loop) readAll(from io.Reader) (all []byte) {
	lp.t.Helper()
	require.NoError(lp.t, lp.during(func() (err error) {
		all, err = io.ReadAll(from)
		return err
	}))
	return all
}
