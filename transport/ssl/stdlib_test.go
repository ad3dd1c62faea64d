package ssl

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/certs"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/internal/testkit/tlstest"
	"github.com/klink/klink/transport"
)

// These tests pin behaviour of crypto/tls that it does not document, and that the layer is shaped by.

// memory is one end of a connection without a socket. A read waits for input, unless readErr is set.
type memory struct {
	pipe // for the other methods of a net.Conn

	in, out           chan []byte
	unread            []byte
	readErr, writeErr error
}

func (m *memory) Read(p []byte) (int, error) {
	if len(m.unread) == 0 && len(m.in) == 0 && m.readErr != nil {
		return 0, m.readErr
	}
	if len(m.unread) == 0 {
		m.unread = <-m.in
	}
	m.gather()
	n := copy(p, m.unread)
	m.unread = m.unread[n:]
	return n, nil
}

// gather joins all that has been written, as a socket would.
func (m *memory) gather() {
	for len(m.in) > 0 {
		m.unread = append(m.unread, <-m.in...)
	}
}

func (m *memory) Write(p []byte) (int, error) {
	if m.writeErr != nil {
		return 0, m.writeErr
	}
	m.out <- bytes.Clone(p)
	return len(p), nil
}

// pair is a client, the memory under it, and its server.
type pair struct {
	raw            *memory
	client, server *tls.Conn
}

func newPair(clientConfig, serverConfig *tls.Config) pair {
	up, down := make(chan []byte, 16), make(chan []byte, 16)
	raw := &memory{in: down, out: up}
	clientConfig.ServerName = tlstest.Host
	return pair{
		raw, tls.Client(raw, clientConfig),
		tls.Server(&memory{in: up, out: down}, serverConfig),
	}
}

// shake does both handshakes, and makes the client's further reads fail with noRecordError.
func (p pair) shake(t *testing.T) pair {
	served := make(chan error, 1)
	go func() { served <- p.server.Handshake() }()
	require.NoError(t, p.client.Handshake())
	require.NoError(t, <-served)
	p.raw.readErr = noRecordError{}
	return p
}

func (p pair) serve(t *testing.T, text string) {
	_, err := io.WriteString(p.server, text)
	require.NoError(t, err)
}

func (p pair) read() (string, error) {
	got := make([]byte, 64)
	n, err := p.client.Read(got)
	return string(got[:n]), err
}

func eachPair(t *testing.T, test func(*testing.T, pair)) {
	for _, version := range tlstest.Versions {
		t.Run(tls.VersionName(version), func(t *testing.T) {
			test(t, newPair(tlstest.NewCA(t, "home").Configs(version)))
		})
	}
}

func TestStdlibKeepsEvenATemporaryErrorOfAHandshake(t *testing.T) {
	leaktest.Check(t)
	eachPair(t, func(t *testing.T, p pair) {
		p.raw.readErr = noRecordError{}
		require.ErrorIs(t, p.client.Handshake(), noRecordError{})
		p.raw.unread = tlstest.Alert(40)
		assert.ErrorIs(t, p.client.Handshake(), noRecordError{})
	})
}

func TestStdlibKeepsEvenATemporaryErrorOfAWrite(t *testing.T) {
	leaktest.Check(t)
	eachPair(t, func(t *testing.T, p pair) {
		p.shake(t)
		for _, p.raw.writeErr = range []error{noRecordError{}, nil} {
			_, err := p.client.Write([]byte("x"))
			assert.ErrorIs(t, err, noRecordError{})
		}
	})
}

func TestStdlibForgetsATemporaryErrorOfAReadAndNoOther(t *testing.T) {
	leaktest.Check(t)
	eachPair(t, func(t *testing.T, p pair) {
		_, err := p.shake(t).read()
		require.ErrorIs(t, err, noRecordError{})
		p.serve(t, "heard")
		got, _ := p.read()
		assert.Equal(t, "heard", got)

		p.raw.readErr = &net.OpError{Err: transport.ErrWouldBlock}
		_, err = p.read()
		require.Error(t, err)
		p.serve(t, "unheard")
		_, err = p.read()
		assert.ErrorIs(t, err, transport.ErrWouldBlock)
	})
}

func TestStdlibHidesRecordsThatItHasReadAhead(t *testing.T) {
	leaktest.Check(t)
	eachPair(t, func(t *testing.T, p pair) {
		p.shake(t).serve(t, "one")
		p.serve(t, "two")
		got, _ := p.read()
		assert.Equal(t, "one", got, "a read that is not full has emptied one record")
		assert.Empty(t, p.raw.unread)
		got, _ = p.read()
		assert.Equal(t, "two", got)
	})
}

func TestStdlibCanReturnBytesWithAnError(t *testing.T) {
	leaktest.Check(t)
	p := newPair(tlstest.NewCA(t, "home").Configs(tls.VersionTLS12)).shake(t)
	p.serve(t, "last")
	require.NoError(t, p.server.CloseWrite())
	got, err := p.read()
	assert.Equal(t, "last", got)
	assert.ErrorIs(t, err, io.EOF)
}

func TestStdlibReportsCloseNotifyAndABareCloseAlike(t *testing.T) {
	leaktest.Check(t)
	for name, end := range map[string]func(*testing.T, pair){
		"close_notify": func(t *testing.T, p pair) { require.NoError(t, p.server.CloseWrite()) },
		"bare close":   func(_ *testing.T, p pair) { p.raw.readErr = io.EOF },
	} {
		t.Run(name, func(t *testing.T) {
			eachPair(t, func(t *testing.T, p pair) {
				end(t, p.shake(t))
				_, err := p.read()
				assert.Same(t, io.EOF, err)
			})
		})
	}
}

func TestStdlibResumesWithTheOldIdentityAndSkipsVerifyPeerCertificate(t *testing.T) {
	leaktest.Check(t)
	for _, version := range tlstest.Versions {
		ca := tlstest.NewCA(t, "home")
		client, server := ca.Configs(version)
		server.ClientAuth = tls.RequireAndVerifyClientCert
		client.ClientSessionCache = tls.NewLRUClientSessionCache(1)
		verified := 0
		client.VerifyPeerCertificate = func([][]byte, [][]*x509.Certificate) error {
			verified++
			return nil
		}
		for _, name := range []string{"alice", "bob"} {
			client.Certificates = ca.Identity(certs.Leaf{CommonName: name})
			p := newPair(client, server).shake(t)
			_, err := p.read() // It takes the ticket.
			require.ErrorIs(t, err, noRecordError{})
			assert.Equal(t, "alice", p.server.ConnectionState().PeerCertificates[0].Subject.CommonName)
		}
		assert.Equal(t, 1, verified)
		_, byHostAlone := client.ClientSessionCache.Get(tlstest.Host)
		assert.True(t, byHostAlone)
	}
}
