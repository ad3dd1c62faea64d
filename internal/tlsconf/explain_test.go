package tlsconf

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/certs"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/internal/testkit/tlstest"
	"github.com/klink/klink/linkerr"
)

// handshakePair is our end's handshake with a plain crypto/tls peer, driven by blocking calls.
type handshakePair struct {
	t              *testing.T
	client, server *tls.Config
	// peer, unless nil, takes the place of the peer's handshake.
	peer func(raw net.Conn)
}

func newMeeting(t *testing.T, version uint16) *handshakePair {
	m := &handshakePair{t: t}
	ca := tlstest.NewCA(t, "home")
	m.client, m.server = ca.Configs(version)
	m.client.ServerName, m.client.Certificates = tlstest.Host, ca.Identity(certs.Leaf{})
	m.server.ClientAuth = tls.RequireAndVerifyClientCert
	return m
}

func inline(call func()) { call() }

func (m *handshakePair) asClient() (*Handshake, error) {
	return m.run(NewClient(m.client, nil, certs.AlternativeNames).Begin(tlstest.Host+":9093", inline),
		func(raw net.Conn) *tls.Conn { return tls.Server(raw, m.server) })
}

func (m *handshakePair) asServer() (*Handshake, error) {
	return m.run(NewServer(m.server, nil).Begin(inline), func(raw net.Conn) *tls.Conn {
		return tls.Client(raw, m.client)
	})
}

func (m *handshakePair) run(ours *Handshake, theirs func(net.Conn) *tls.Conn) (*Handshake, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(m.t, err)
	defer listener.Close()
	near, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(m.t, err)
	far, err := listener.Accept()
	require.NoError(m.t, err)
	defer far.Close()

	var peer sync.WaitGroup
	defer peer.Wait()
	defer near.Close()
	peer.Go(func() {
		if m.peer != nil {
			m.peer(far)
			return
		}
		_ = theirs(far).Handshake() // Only our end's view is tested.
	})
	return ours, ours.Conn(near).Handshake()
}

func garble(c *tls.Config) { c.Certificates[0].Certificate = [][]byte{[]byte("not DER")} }

func TestUntypedFailuresStillMatchTheTextOfCryptoTLS(t *testing.T) {
	leaktest.Check(t)
	client, server := (*handshakePair).asClient, (*handshakePair).asServer
	pins := map[string]struct {
		end     func(*handshakePair) (*Handshake, error)
		arrange func(*handshakePair)
		want    linkerr.Cause
	}{
		"no cipher suite supported by both": {server, func(m *handshakePair) {
			m.server.MaxVersion, m.server.CipherSuites = tls.VersionTLS12, []uint16{tls.TLS_RSA_WITH_AES_128_GCM_SHA256}
		}, linkerr.TLSNoOverlap},
		"no key exchanges supported by both": {server, func(m *handshakePair) {
			m.client.CurvePreferences = []tls.CurveID{tls.X25519}
			m.server.CurvePreferences = []tls.CurveID{tls.CurveP384}
		}, linkerr.TLSNoOverlap},
		"client offered only unsupported versions": {server, func(m *handshakePair) {
			m.client.MaxVersion, m.server.MinVersion = tls.VersionTLS12, tls.VersionTLS13
		}, linkerr.TLSNoOverlap},
		"server selected unsupported protocol version": {client, func(m *handshakePair) {
			// A ServerHello of TLS 1.0, from a server that is too old to read the versions on offer.
			hello := "\x16\x03\x01\x00\x2a\x02\x00\x00\x26\x03\x01" + strings.Repeat("r", 32) + "\x00\x00\x2f\x00"
			m.peer = func(raw net.Conn) { _, _ = io.WriteString(raw, hello) }
		}, linkerr.TLSNoOverlap},
		"client didn't provide a certificate": {
			server, func(m *handshakePair) { m.client.Certificates = nil }, linkerr.ClientCertRequired,
		},
		"failed to parse client certificate": {server, func(m *handshakePair) {
			garble(m.client)
			m.server.ClientCAs = x509.NewCertPool()
		}, linkerr.ClientCertRefused},
		"invalid signature by the client certificate": {server, func(m *handshakePair) {
			m.client.Certificates[0].PrivateKey = m.server.Certificates[0].PrivateKey
		}, linkerr.ClientCertRefused},
		"failed to parse certificate from server": {
			client, func(m *handshakePair) { garble(m.server) }, linkerr.CertInvalid,
		},
		"invalid signature by the server certificate": {client, func(m *handshakePair) {
			m.server.Certificates[0].PrivateKey = m.client.Certificates[0].PrivateKey
		}, linkerr.CertInvalid},
		"no supported versions satisfy": {client, func(m *handshakePair) {
			m.client.MinVersion, m.client.MaxVersion = tls.VersionTLS13, tls.VersionTLS12
		}, linkerr.Config},
		"no certificates configured": {server, func(m *handshakePair) { m.server = nil }, linkerr.Config},
	}
	require.Len(t, pins, len(untypedFailures))
	for _, known := range untypedFailures {
		t.Run(known.text, func(t *testing.T) {
			pin, ok := pins[known.text]
			require.True(t, ok, "the entry has no pin")
			m := newMeeting(t, tls.VersionTLS13)
			pin.arrange(m)
			h, err := pin.end(m)
			require.ErrorContains(t, err, known.text)
			failure := h.Explain(err)
			assert.Equal(t, pin.want, failure.Cause)
			assert.Equal(t, linkerr.StageTLS, failure.Stage)
			assert.False(t, failure.Retriable)
		})
	}
}

// received returns the error that crypto/tls makes of an alert.
func received(t *testing.T, code byte) error {
	m := newMeeting(t, tls.VersionTLS13)
	m.peer = func(raw net.Conn) { _, _ = raw.Write(tlstest.Alert(code)) }
	_, err := m.asClient()
	require.Error(t, err)
	return err
}

// certified returns a client's finished handshake, in which it sent a certificate.
func certified(t *testing.T, version uint16) *Handshake {
	h, err := newMeeting(t, version).asClient()
	require.NoError(t, err)
	return h
}

func TestAnyJDKsAlertAfterOurCertificateIsARefusal(t *testing.T) {
	leaktest.Check(t)
	h := certified(t, tls.VersionTLS13)
	for _, code := range []byte{40, 42, 43, 44, 45, 46, 48, 49, 51, 116} {
		alert := received(t, code)
		assert.ErrorIs(t, h.Explain(alert), linkerr.ClientCertRefused)
		assert.ErrorIs(t, h.ExplainRead(alert, false), linkerr.ClientCertRefused)
	}
}

func TestAlertOnceTheCertificateIsAcceptedIsAnOrdinaryClose(t *testing.T) {
	leaktest.Check(t)
	alert := received(t, 40)
	for name, err := range map[string]error{
		"TLS 1.2, after the handshake": certified(t, tls.VersionTLS12).ExplainRead(alert, false),
		"TLS 1.3, after data":          certified(t, tls.VersionTLS13).ExplainRead(alert, true),
	} {
		assert.ErrorIs(t, err, linkerr.Closed, name)
		assert.True(t, linkerr.IsRetriable(err), name)
	}
}
