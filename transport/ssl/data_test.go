package ssl_test

import (
	"crypto/rand"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/linkerr"
)

func TestLinkCarriesFramesOfAnySize(t *testing.T) {
	leaktest.Check(t)
	eachEnd(t, func(t *testing.T, r *rig) {
		l, peer := r.establish()
		assert.True(t, l.peer().Encrypted)
		assert.Equal(t, r.version, l.peer().TLS.Version)
		// Around a record, the channel's scratch buffer and the wire's buffer, and above the socket's.
		for _, size := range []int{0, 1, 16<<10 - 4, 16<<10 - 3, 64<<10 - 4, 64<<10 - 3, 128 << 10, 5 << 20} {
			payload := make([]byte, size)
			rand.Read(payload)
			l.echo(peer, string(payload))
		}
	})
}

func TestQueuedFramesShareOneRecord(t *testing.T) {
	leaktest.Check(t)
	eachEnd(t, func(t *testing.T, r *rig) {
		l, peer := r.establish()
		long := strings.Repeat("x", 15<<10)
		l.send("one")
		l.send(long)
		record := make([]byte, 32<<10)
		require.NoError(t, r.during(func() error {
			n, err := peer.Read(record) // One read is one record.
			record = record[:n]
			return err
		}))
		assert.Len(t, record, len(frame("one"))+len(frame(long)))
	})
}

func TestDataThatArrivesWithFinishedIsDelivered(t *testing.T) {
	leaktest.Check(t)
	eachEnd(t, func(t *testing.T, r *rig) {
		l, peer, joined := r.corked()
		write(t, peer, frame("early"))
		require.NoError(t, joined.flush())
		assert.Equal(t, "early", l.receive())
	})
}

func TestDataAheadOfACloseIsDelivered(t *testing.T) {
	leaktest.Check(t)
	for name, closePeer := range map[string]func(*tls.Conn, *cork) error{
		"close_notify alone": func(peer *tls.Conn, joined *cork) error {
			return errors.Join(peer.CloseWrite(), joined.SetWriteDeadline(time.Time{}), joined.flush())
		},
		"bare close": func(_ *tls.Conn, joined *cork) error {
			return errors.Join(joined.flush(), joined.Conn.(*net.TCPConn).CloseWrite())
		},
		"bare close inside a record": func(peer *tls.Conn, joined *cork) error {
			_, err := peer.Write(frame("cut short"))
			joined.held.Truncate(joined.held.Len() - 1)
			return errors.Join(err, joined.flush(), joined.Conn.(*net.TCPConn).CloseWrite())
		},
	} {
		t.Run(name, func(t *testing.T) {
			eachEnd(t, func(t *testing.T, r *rig) {
				l, peer, joined := r.corked()
				write(t, peer, frame("one"))
				write(t, peer, frame("two"))
				require.NoError(t, closePeer(peer, joined))
				require.ErrorIs(t, l.endsWith(dropped(linkerr.Closed)), io.EOF)
				assert.Equal(t, []string{"one", "two"}, l.frames)
			})
		})
	}
}

func TestFirstDataSurvivesAFailedWrite(t *testing.T) {
	leaktest.Check(t)
	eachEnd(t, func(t *testing.T, r *rig) {
		below := r.tap()
		l, peer, joined := r.corked()
		require.NoError(t, joined.flush())
		l.awaitReady()
		require.NoError(t, r.sel.Mute(l.id))
		write(t, peer, frame("last words"))
		require.NoError(t, joined.flush())

		below.writeErr = syscall.EPIPE
		l.send("lost")
		r.until(func() bool { return below.stopped > 0 })
		require.NoError(t, r.sel.Unmute(l.id))
		require.ErrorIs(t, l.endsWith(dropped(linkerr.Closed)), syscall.EPIPE)
		assert.Equal(t, []string{"last words"}, l.frames)
	})
}

// strictEnd tells a bare close from close_notify, which crypto/tls reports alike.
type strictEnd struct{ net.Conn }

func (c strictEnd) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if errors.Is(err, io.EOF) {
		err = errors.New("closed without close_notify")
	}
	return n, err
}

func TestClosingSendsCloseNotify(t *testing.T) {
	leaktest.Check(t)
	eachEnd(t, func(t *testing.T, r *rig) {
		open := func() (*link, *tls.Conn) {
			l, raw := r.open()
			peer := r.secure(strictEnd{raw})
			l.echo(peer, "hello")
			return l, peer
		}
		l, peer := open()
		l.close()
		assert.Empty(t, r.readAll(peer))

		l, peer = open()
		last := strings.Repeat("x", 1<<20)
		l.send(last)
		require.NoError(t, r.sel.CloseAfterFlush(l.id))
		assert.Len(t, r.readAll(peer), len(frame(last)))
	})
}

func TestTamperedRecordEndsTheLinkWithAnAlert(t *testing.T) {
	leaktest.Check(t)
	eachEnd(t, func(t *testing.T, r *rig) {
		l, peer, joined := r.corked()
		write(t, peer, frame("sound"))
		write(t, peer, frame("tampered"))
		joined.held.Bytes()[joined.held.Len()-1] ^= 1
		require.NoError(t, joined.flush())

		_ = l.endsWith(dropped(linkerr.Protocol))
		assert.Equal(t, []string{"sound"}, l.frames)
		_, err := io.ReadAll(peer)
		assert.ErrorContains(t, err, "remote error: tls: bad record MAC")
	})
}

func TestIdleLinkHoldsNoBufferAndNoGoroutine(t *testing.T) {
	leaktest.Check(t)
	eachEnd(t, func(t *testing.T, r *rig) {
		running, buffers := goleak.IgnoreCurrent(), leaktest.Buffers()
		l, peer := r.establish()
		l.echo(peer, strings.Repeat("x", 300<<10))
		_, err := r.sel.Poll(t.Context(), 0) // It takes the last payload back.
		require.NoError(t, err)

		assert.Equal(t, buffers, leaktest.Buffers())
		assert.NoError(t, goleak.Find(running))
		l.echo(peer, "still open")
	})
}

func TestCallersConfigIsNeverChanged(t *testing.T) {
	leaktest.Check(t)
	eachEnd(t, func(t *testing.T, r *rig) {
		r.mutual()
		r.ours().Renegotiation = tls.RenegotiateFreelyAsClient
		before := r.ours().Clone()
		r.establish()
		r.establish()
		assert.Equal(t, before, r.ours())
	})
}

func TestLaterChangesToTheCallersConfigHaveNoEffect(t *testing.T) {
	leaktest.Check(t)
	eachEnd(t, func(_ *testing.T, r *rig) {
		r.stack()
		r.ours().MaxVersion = tls.VersionTLS10
		r.establish()
	})
}
