package netconn_test

import (
	"context"
	"net"
	"os"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/linkerr"
)

// silenced is a connection whose Read fails like that of a socket whose keep-alives have gone unanswered.
type silenced struct {
	net.Conn
	dead atomic.Bool
}

func (s *silenced) Read(p []byte) (int, error) {
	if s.dead.Load() {
		return 0, &net.OpError{Op: "read", Net: "tcp", Err: os.NewSyscallError("read", syscall.ETIMEDOUT)}
	}
	return s.Conn.Read(p)
}

func TestALinkThatTCPGivesUpOnIsAFailure(t *testing.T) {
	for _, encrypted := range []bool{false, true} {
		near, far := net.Pipe()
		wire := &silenced{Conn: near}
		l := open(t, wire, far, encrypted, true)
		wire.dead.Store(true)
		_, err := l.Read(make([]byte, 1))
		assert.ErrorAs(t, err, new(*linkerr.Error))
		assert.ErrorIs(t, err, syscall.ETIMEDOUT)
		assertEnded(t, err, linkerr.From(err, "").Cause)
		assert.Len(t, l.failures, 1)
		far.Close()
		l.Close()
	}
}

func TestAMechanismsTimeoutIsNotMistakenForAReadTimeout(t *testing.T) {
	eachLink(t, func(t *testing.T, l *link) {
		l.startWith(func(context.Context) (authenticator.Exchange, error) { return nil, os.ErrDeadlineExceeded })
		time.Sleep(lifetime)
		assertEnded(t, <-l.writing(request(1)), linkerr.CredentialsUnavailable)
		_, err := l.Read(make([]byte, 1))
		assertEnded(t, err, linkerr.CredentialsUnavailable)
	})
}
