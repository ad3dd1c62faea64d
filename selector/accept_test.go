package selector_test

import (
	"crypto/tls"
	"errors"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/channel"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/selector"
	"github.com/klink/klink/transport/plaintext"
)

func TestRegisterTakesOverAConnection(t *testing.T) {
	leaktest.Check(t)
	onStacks(t, func(t env) {
		r, e, ln := t.rig(selector.Options{}), t.stack.ends(t), listenLoopback(t.T)
		require.NoError(t, r.Connect("client", ln.Addr().String(), selector.WithBuilder(e.clientBuilder())))
		r.await("client", func(s *history) bool { return s.connected })
		conn := accept(t.T, ln)
		require.NoError(t, r.Register("server", conn, selector.WithBuilder(e.serverBuilder())))

		assert.ErrorIs(t, conn.Close(), net.ErrClosed)
		r.requireWorking("client", "server")
		assert.False(t, r.history("server").connected)
	})
}

func TestAFailedRegisterOrListenLeavesTheSocketToTheCaller(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		r := t.rig(selector.Options{})
		piped, _ := net.Pipe()
		closed := dial(t.T, listenLoopback(t.T).Addr().String())
		require.NoError(t, closed.Close())

		assert.ErrorIs(t, r.Register("a", piped), linkerr.Config)
		assert.Error(t, r.Register("a", closed))
		assert.ErrorIs(t, r.Listen("a", tls.NewListener(listenLoopback(t.T), nil)), linkerr.Config)

		// The path of t.TempDir can be too long for a socket.
		dir, err := os.MkdirTemp("", "klink")
		require.NoError(t, err)
		defer os.RemoveAll(dir) //nolint:errcheck // Nothing can be done about it.
		local, err := net.Listen("unix", filepath.Join(dir, "s"))
		if err != nil && runtime.GOOS == "windows" {
			t.Skipf("this system has no Unix sockets: %v", err)
		}
		require.NoError(t, err)
		defer local.Close()
		notTCP, err := net.Dial("unix", local.Addr().String())
		require.NoError(t, err)

		assert.Error(t, r.Register("a", notTCP))
		assert.Error(t, r.Listen("a", local))

		assert.NoError(t, notTCP.Close())
		assert.NoError(t, local.Close())
		assert.ErrorIs(t, r.CloseLink("a"), selector.ErrUnknownID)
	})
}

func TestAListenerNumbersItsLinksAroundIDsInUse(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		r := t.rig(selector.Options{})
		listener, addr := r.listen(channel.Stack(plaintext.New))
		require.NoError(t, r.Connect(listener+"/1", addr))
		r.awaitReady(listener + "/2")
		r.requireWorking(listener+"/1", listener+"/2")
	})
}

func TestClosingAListenerLeavesItsLinksOpen(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		r := t.rig(selector.Options{})
		client, server := r.pair(t.stack.ends(t))
		listener, _, _ := strings.Cut(server, "/")
		before := leaktest.Descriptors()
		require.NoError(t, r.CloseLink(listener))

		assert.Equal(t, max(before-1, 0), leaktest.Descriptors())
		assert.ErrorIs(t, r.CloseLink(listener), selector.ErrUnknownID)
		r.requireWorking(client, server)
	})
}

func TestManyClientsAreAcceptedAFewInEachPoll(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		const clients = 100
		r := t.rig(selector.Options{})
		listener, addr := r.listen(channel.Stack(plaintext.New))
		r.untilAsleep()
		for range clients {
			dial(t.T, addr)
		}
		assert.Less(t, len(r.poll(testTimeout).Connected), clients)
		r.awaitReady(listener + "/" + strconv.Itoa(clients))
	})
}

func TestAListenerThatCannotBeWatchedPausesAndRecovers(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		r := t.rig(selector.Options{})
		listener, addr := r.listen(channel.Stack(plaintext.New))
		r.spy.changeErr = syscall.ENOMEM
		r.requireAsleep()

		r.spy.changeErr = nil
		dial(t.T, addr)
		r.awaitReady(listener + "/1")
	})
}

func TestALinkResetBeforeItIsRegisteredKeepsItsAddress(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		r, ln := t.rig(selector.Options{}), listenLoopback(t.T)
		client := dial(t.T, ln.Addr().String())
		conn := accept(t.T, ln)
		reset(t, client)
		_, err := conn.Read(make([]byte, 1))
		require.Error(t, err)

		if err := r.Register("a", conn); err != nil {
			t.Skipf("this system refuses options on a reset socket: %v", err)
		}
		assert.Equal(t, client.LocalAddr().String(), r.awaitEnd("a").Err.Addr)
	})
}

func TestSocketOptionsReachTheKernel(t *testing.T) {
	leaktest.Check(t)
	const send, receive = 20_000, 50_000
	defaults := selector.Options{SendBuffer: send, ReceiveBuffer: receive}
	opens := map[string]func(t env, r *rig, options ...selector.LinkOption){
		"Connect": func(_ env, r *rig, options ...selector.LinkOption) { r.rawPeer("a", options...) },
		"Register": func(t env, r *rig, options ...selector.LinkOption) {
			conn := dial(t.T, listenLoopback(t.T).Addr().String())
			require.NoError(t, errors.Join(conn.SetNoDelay(false), conn.SetKeepAlive(false)))
			require.NoError(t, r.Register("a", conn, options...))
		},
		"Listen": func(t env, r *rig, options ...selector.LinkOption) {
			ln := listenLoopback(t.T)
			require.NoError(t, r.Listen("a", ln, options...))
			dial(t.T, ln.Addr().String())
			r.awaitReady("a/1")
		},
	}
	onPollers(t, func(t env) {
		for name, open := range opens {
			t.run(name, func(t env) {
				check := func(send, receive int, options ...selector.LinkOption) {
					r := t.rig(defaults)
					// The options of one link must not reach the next.
					require.NoError(t, r.Connect("other", refusingAddr(t.T), selector.WithBuffers(3*send, 3*receive)))
					require.NoError(t, r.CloseLink("other"))
					open(t, r, options...)
					option := func(level, name int) int {
						value, err := getsockoptInt(r.Descriptor(), level, name)
						require.NoError(t, err)
						return value
					}
					assert.NotZero(t, option(syscall.SOL_SOCKET, syscall.SO_KEEPALIVE))
					assert.NotZero(t, option(syscall.IPPROTO_TCP, syscall.TCP_NODELAY))
					// Linux doubles a size, for its own bookkeeping.
					assert.InDelta(t, send*3/2, option(syscall.SOL_SOCKET, syscall.SO_SNDBUF), float64(send/2))
					assert.InDelta(t, receive*3/2, option(syscall.SOL_SOCKET, syscall.SO_RCVBUF), float64(receive/2))
				}
				check(send, receive)
				check(receive, send, selector.WithBuffers(receive, send))
			})
		}
	})
}

// getsockoptInt gives fd the type that this system has for a socket.
var getsockoptInt = takingInt(syscall.GetsockoptInt)

func takingInt[FD ~int | ~uintptr](get func(FD, int, int) (int, error)) func(fd, level, name int) (int, error) {
	return func(fd, level, name int) (int, error) { return get(FD(fd), level, name) }
}
