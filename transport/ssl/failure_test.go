package ssl_test

import (
	"crypto/tls"
	"net"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/internal/testkit/tlstest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
)

func TestPlaintextClientGetsKafkasAlert(t *testing.T) {
	leaktest.Check(t)
	r := newRig(t, asServer, tls.VersionTLS13)
	l, raw := r.open()
	write(t, raw, frame("\x00\x12\x00\x00\x00\x00\x00\x01\xff\xff"))
	assert.Equal(t, tlstest.Alert(80), r.readAll(raw))
	_ = l.endsWith(fatal(linkerr.PeerNotTLS))
}

func TestClientExplainsWhatCameInPlaceOfAServerHello(t *testing.T) {
	leaktest.Check(t)
	for name, c := range map[string]struct {
		reply string
		want  verdict
	}{
		"nothing":             {"", retriable(linkerr.PeerNotTLS)},
		"HTTP":                {"HTTP/1.1 400 Bad Request\r\n\r\n", fatal(linkerr.PeerNotTLS)},
		"half a record":       {"\x16\x03\x03\x00\x40\x02", retriable(linkerr.Closed)},
		"close_notify":        {"\x15\x03\x03\x00\x02\x01\x00", retriable(linkerr.Closed)},
		"an oversized record": {"\x16\x03\x03\xff\xff", fatal(linkerr.Protocol)},
		"a malformed message": {"\x16\x03\x03\x00\x05\x02\x00\x00\x01\x00", fatal(linkerr.Protocol)},
		"handshake_failure":   {string(tlstest.Alert(40)), fatal(linkerr.TLSNoOverlap)},
		// With no request for a certificate, it cannot be about ours.
		"bad_certificate":       {string(tlstest.Alert(42)), fatal(linkerr.Protocol)},
		"protocol_version":      {string(tlstest.Alert(70)), fatal(linkerr.TLSNoOverlap)},
		"insufficient_security": {string(tlstest.Alert(71)), fatal(linkerr.TLSNoOverlap)},
		"internal_error":        {string(tlstest.Alert(80)), retriable(linkerr.Closed)},
		"user_canceled":         {string(tlstest.Alert(90)), retriable(linkerr.Closed)},
		"unrecognized_name":     {string(tlstest.Alert(112)), fatal(linkerr.NameMismatch)},
	} {
		t.Run(name, func(t *testing.T) {
			l, raw := newRig(t, asClient, tls.VersionTLS13).open()
			write(t, raw, []byte(c.reply))
			require.NoError(t, raw.(*net.TCPConn).CloseWrite())
			assert.Equal(t, c.reply == "", strings.Contains(l.endsWith(c.want).Hint, "a guess"))
		})
	}
}

func TestServerReportsASilentCloseAsAnOrdinaryClose(t *testing.T) {
	leaktest.Check(t)
	l, raw := newRig(t, asServer, tls.VersionTLS13).open()
	require.NoError(t, raw.Close())
	_ = l.endsWith(retriable(linkerr.Closed))
}

// stalled returns a link whose peer has stopped in the middle of the handshake.
func (r *rig) stalled() (l *link, raw net.Conn) {
	reached := make(chan struct{})
	r.theirs().VerifyConnection = func(tls.ConnectionState) error {
		close(reached)
		<-r.t.Context().Done()
		return nil
	}
	l, raw = r.open()
	r.start(r.secure(raw).Handshake)
	r.await(reached)
	return l, raw
}

func (lp *loop) await(event <-chan struct{}) {
	lp.t.Helper()
	require.NoError(lp.t, lp.during(func() error {
		<-event
		return nil
	}))
}

func TestResetInTheHandshakeIsRetriable(t *testing.T) {
	leaktest.Check(t)
	for _, ours := range []role{asClient, asServer} {
		t.Run(string(ours), func(t *testing.T) {
			l, raw := newRig(t, ours, tls.VersionTLS12).stalled()
			require.NoError(t, raw.(*net.TCPConn).SetLinger(0))
			require.NoError(t, raw.Close())
			_ = l.endsWith(retriable(linkerr.Closed))
		})
	}
}

func TestFailedWriteInTheHandshakeIsRetriable(t *testing.T) {
	leaktest.Check(t)
	eachEnd(t, func(t *testing.T, r *rig) {
		r.tap().writeErr = syscall.EIO
		l, _ := r.refused()
		l.until(func() bool { return l.end != nil })
		assert.ErrorIs(t, l.end.Err, syscall.EIO)
		assert.Equal(t, linkerr.StageTLS, l.end.Err.Stage)
		assert.True(t, l.end.Err.Retriable)
	})
}

func TestAlertWinsOverAFailedWriteInTheHandshake(t *testing.T) {
	leaktest.Check(t)
	r := newRig(t, asClient, tls.VersionTLS13)
	below := r.tap()
	below.input, below.writeErr = tlstest.Alert(70), syscall.EPIPE
	l, _ := r.open()
	_ = l.endsWith(fatal(linkerr.TLSNoOverlap))
}

func TestLayerBelowChoosesTheCauseOfItsFailure(t *testing.T) {
	leaktest.Check(t)
	eachEnd(t, func(_ *testing.T, r *rig) {
		r.tap().readErr = linkerr.Errorf(linkerr.Unreachable, "the tunnel is down")
		l, _ := r.open()
		_ = l.endsWith(retriable(linkerr.Unreachable))
	})
}

func TestAlertThatCannotGoAtOnce(t *testing.T) {
	leaktest.Check(t)
	for name, c := range map[string]struct {
		then    error
		arrives bool
	}{
		"is sent before the failure is reported": {nil, true},
		"is given up if the write fails":         {syscall.EPIPE, false},
		"is given up if there is never room":     {transport.ErrWouldBlock, false},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, asClient, tls.VersionTLS13)
			r.host = "other.test"
			below := r.tap()
			below.passes, below.writeErr = 1, transport.ErrWouldBlock
			l, raw := r.open()
			heard := r.start(r.secure(raw).Handshake)
			r.until(func() bool { return below.stopped > 0 })

			below.writeErr = c.then
			below.wake()
			_ = l.endsWith(fatal(linkerr.NameMismatch))
			assert.Equal(t, c.arrives, strings.Contains(heard().Error(), "bad certificate"))
		})
	}
}
