package selector_test

import (
	"context"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator/plain"
	"github.com/klink/klink/channel"
	"github.com/klink/klink/internal/socket"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/selector"
	"github.com/klink/klink/selector/internal/poller"
	"github.com/klink/klink/transport/plaintext"
)

// onOnePoller is for a test that must wait for whole seconds.
func onOnePoller(t *testing.T) env { return env{t, poller.New, saslOnly} }

func (r *rig) awaitConnected(id string) {
	r.t.Helper()
	r.await(id, func(s *history) bool { return s.connected })
}

func TestAFullSelectorAcceptsOnceALinkHasEnded(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		r := t.rig(selector.Options{MaxAcceptedLinks: 2})
		listener, addr := r.listen(channel.Stack(plaintext.New))
		for range 4 {
			dial(t.T, addr)
		}
		r.awaitReady(listener + "/2")
		r.untilAsleep()
		r.requireAsleep()
		require.False(t, r.history(listener+"/3").connected)

		require.NoError(t, r.CloseLink(listener+"/1"))
		assert.Equal(t, []selector.Event{{ID: listener + "/3"}}, r.poll(0).Connected)
		r.requireAsleep()
		assert.False(t, r.history(listener+"/4").connected)
		assert.Empty(t, r.ended)
	})
}

func TestRegisteredLinksCountButAreNeverRefused(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		r := t.rig(selector.Options{MaxAcceptedLinks: 1})
		for _, id := range numbered(2) {
			require.NoError(t, r.Register(id, dial(t.T, listenLoopback(t.T).Addr().String())))
		}
		listener, addr := r.listen(channel.Stack(plaintext.New))
		dial(t.T, addr)
		require.NoError(t, r.CloseLink("0"))
		r.pollFor(brief)
		require.False(t, r.history(listener+"/1").connected)
		require.NoError(t, r.CloseLink("1"))
		r.awaitReady(listener + "/1")
	})
}

func TestOnlyALinkThatWaitsForItsPeerIsEvictedForANewConnection(test *testing.T) {
	leaktest.Check(test)
	t := onOnePoller(test)
	r, e := t.rig(selector.Options{MaxPendingLinks: 2, SetupTimeout: time.Hour}), saslOnly.ends(t)
	checking, verdict := make(chan struct{}, 1), make(chan struct{})
	e.serverSASL = plain.Server(func(ctx context.Context, _, _ string) (bool, error) {
		checking <- struct{}{}
		r.Wakeup()
		select {
		case <-verdict:
		case <-ctx.Done():
		}
		return true, nil
	})
	listener, addr := r.listen(e.serverBuilder())
	require.NoError(t, r.Connect("patient", addr, selector.WithBuilder(e.clientBuilder())))
	r.until(func() bool { return len(checking) > 0 })
	began := time.Now()
	dial(t.T, addr)
	dial(t.T, addr)

	r.awaitConnected(listener + "/3")
	assert.GreaterOrEqual(t, time.Since(began), time.Second)
	r.requireFailure(listener+"/2", linkerr.StageSASL, linkerr.Timeout)
	dial(t.T, addr)
	close(verdict)
	r.awaitReady(listener + "/1")
	r.awaitConnected(listener + "/4")
}

// scarceListener has a descriptor for one link at a time. Like Linux, it says so even if nobody waits.
type scarceListener struct {
	socket.Listener
	inUse bool
}

type scarceConn struct {
	socket.Conn
	from *scarceListener
}

func (l *scarceListener) Accept(buffers socket.Buffers) (socket.Conn, error) {
	if l.inUse {
		return nil, os.NewSyscallError("accept", syscall.EMFILE)
	}
	conn, err := l.Listener.Accept(buffers)
	l.inUse = err == nil
	return scarceConn{conn, l}, err
}

func (c scarceConn) Close() error {
	c.from.inUse = false
	return c.Conn.Close()
}

func TestASilentPeerIsEvictedToFreeTheLastDescriptor(test *testing.T) {
	leaktest.Check(test)
	t := onOnePoller(test)
	r, ln := t.rig(selector.Options{SetupTimeout: time.Hour}), listenLoopback(test)
	adopted, err := socket.AdoptListener(ln.(*net.TCPListener))
	require.NoError(t, err)
	withSASL := selector.WithBuilder(saslOnly.ends(t).serverBuilder())
	require.NoError(t, r.ListenOn("in", &scarceListener{Listener: adopted}, withSASL))
	dial(test, ln.Addr().String())
	r.awaitConnected("in/1")
	r.pollFor(time.Second + 15*brief)
	require.Empty(t, r.ended, "nobody waits yet")

	dial(test, ln.Addr().String())
	r.awaitConnected("in/2")
	r.requireFailure("in/1", linkerr.StageSASL, linkerr.Timeout)
}

func TestAPeerThatSendsAByteNowAndThenIsEvicted(test *testing.T) {
	leaktest.Check(test)
	t := onOnePoller(test)
	r := t.rig(selector.Options{MaxPendingLinks: 1, SetupTimeout: time.Hour})
	listener, addr := r.listen(saslOnly.ends(t).serverBuilder())
	slow := dial(t.T, addr)
	write(t, slow, header(1000))
	dial(t.T, addr)
	for sent := 0; !r.history(listener + "/2").connected; sent++ {
		require.Less(t, sent, 50, "the new connection is still kept out")
		write(t, slow, "x")
		r.pollFor(5 * brief)
	}
	r.requireFailure(listener+"/1", linkerr.StageSASL, linkerr.Timeout)
}

func TestThePeersThatSentMostBeforeALoginAreDropped(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		// So few slots allow 2 MiB, which is four of these.
		const heavy, kept = 8, 4
		r := t.rig(selector.Options{MaxPendingLinks: 16, SetupTimeout: time.Hour})
		listener, addr := r.listen(saslOnly.ends(t).serverBuilder())
		write(t, dial(t.T, addr), header(512<<10)+"light")
		for range heavy {
			writeAsync(t, dial(t.T, addr), header(512<<10)+strings.Repeat("x", 500<<10))
		}
		r.until(func() bool { return len(r.ended) >= heavy-kept })
		r.pollFor(brief)

		assert.Len(t, r.ended, heavy-kept)
		assert.NotContains(t, r.ended, listener+"/1")
		r.requireFailure(r.ended[0], linkerr.StageSASL, linkerr.Protocol)
	})
}
