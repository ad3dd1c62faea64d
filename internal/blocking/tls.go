package blocking

import (
	"crypto/tls"
	"net"
	"sync/atomic"
	"time"

	"github.com/klink/klink/internal/tlsconf"
)

// alertPatience bounds the look for an alert on a link that has already failed.
const alertPatience = time.Second

// listening notes whether the peer has said anything, which tells a listener without TLS from a broken one.
type listening struct {
	net.Conn
	heard bool
}

func (l *listening) Read(p []byte) (int, error) {
	n, err := l.Conn.Read(p)
	l.heard = l.heard || n > 0
	return n, err
}

// secure is a TLS connection whose own errors have a cause.
type secure struct {
	*tls.Conn
	setup   *tlsconf.Handshake
	hadData atomic.Bool
}

func (s *secure) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	if n > 0 && !s.hadData.Load() {
		s.hadData.Store(true)
	}
	if err != nil && tlsconf.IsTLSError(err) {
		err = s.setup.ExplainRead(err, s.hadData.Load())
	}
	return n, err
}

// Write looks behind a broken pipe for the refusal of our certificate, which TLS 1.3 sends after the handshake.
func (s *secure) Write(p []byte) (int, error) {
	n, err := s.Conn.Write(p)
	if err == nil || isTimeout(err) || s.hadData.Load() || !s.setup.CertificateRequested() {
		return n, err
	}
	_ = s.SetReadDeadline(time.Now().Add(alertPatience)) // Without one, the read of a dead link ends by itself.
	if _, alert := s.Conn.Read(make([]byte, 1)); alert != nil && tlsconf.IsTLSError(alert) {
		err = s.setup.ExplainRead(alert, false)
	}
	return n, err
}
