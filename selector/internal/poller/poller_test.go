package poller_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"net"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/internal/socket"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/selector/internal/poller"
	"github.com/klink/klink/transport"
)

const (
	both   = transport.Read | transport.Write
	plenty = 100
)

func onPollers(t *testing.T, test func(t *testing.T, p poller.Poller)) {
	for name, open := range map[string]func() (poller.Poller, error){
		"native": poller.New, "portable": poller.NewPortable,
	} {
		t.Run(name, func(t *testing.T) {
			p, err := open()
			require.NoError(t, err)
			defer p.Close()
			test(t, p)
		})
	}
}

// dial starts a connect.
func dial(t *testing.T, addr net.Addr) socket.Conn {
	conn, _, err := socket.Dial(addr.(*net.TCPAddr).AddrPort(), socket.Buffers{Send: 64 << 10})
	if errors.Is(err, syscall.ECONNREFUSED) {
		t.Skip("this system refuses a connect on loopback within the call")
	}
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

// await watches only the given socket, and returns its first event.
func await(t *testing.T, p poller.Poller, conn socket.Conn, interest transport.Interest) transport.Interest {
	require.NoError(t, p.Change(conn.FD(), 0, interest))
	defer func() { require.NoError(t, p.Change(conn.FD(), interest, 0)) }()
	for limit := time.Now().Add(30 * time.Second); time.Now().Before(limit); {
		events, err := p.Wait(time.Until(limit), plenty)
		require.NoError(t, err)
		if len(events) > 0 {
			require.Len(t, events, 1)
			require.Equal(t, conn.FD(), events[0].FD)
			return events[0].Ready
		}
	}
	require.FailNow(t, "the socket did not become ready")
	return 0
}

// connected returns a socket and its peer.
func connected(t *testing.T, p poller.Poller) (socket.Conn, *net.TCPConn) {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer ln.Close()
	conn := dial(t, ln.Addr())
	peer, err := ln.Accept()
	require.NoError(t, err)
	t.Cleanup(func() { peer.Close() })
	await(t, p, conn, transport.Write)
	return conn, peer.(*net.TCPConn)
}

// readable returns sockets that have input and room to write.
func readable(t *testing.T, p poller.Poller, count int) (fds []int) {
	for range count {
		conn, peer := connected(t, p)
		_, err := peer.Write([]byte("x"))
		require.NoError(t, err)
		await(t, p, conn, transport.Read)
		fds = append(fds, conn.FD())
	}
	return fds
}

// fill writes until the socket stays full, since its peer does not read.
func fill(t *testing.T, p poller.Poller, conn socket.Conn) {
	require.NoError(t, p.Change(conn.FD(), 0, transport.Write))
	defer func() { require.NoError(t, p.Change(conn.FD(), transport.Write, 0)) }()
	chunk := make([]byte, 64<<20)
	for total := 0; !waitsInFull(t, p, 50*time.Millisecond); {
		n, err := conn.Write(chunk)
		require.NoError(t, err, "the socket was shown as writable")
		total += n
		require.Less(t, total, len(chunk), "the kernel takes bytes without a limit")
	}
}

// waitsInFull reports whether a wait lasts for its whole timeout. It retries, because a signal may end a wait early.
func waitsInFull(t *testing.T, p poller.Poller, timeout time.Duration) bool {
	for range 5 {
		start := time.Now()
		events, err := p.Wait(timeout, plenty)
		require.NoError(t, err)
		if len(events) > 0 {
			return false
		}
		if time.Since(start) >= timeout {
			return true
		}
	}
	return false
}

func TestEventsReflectEveryChangeOfInterest(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t *testing.T, p poller.Poller) {
		random, watched := rand.New(rand.NewPCG(1, 2)), map[int]transport.Interest{}
		fds := readable(t, p, 6)
		for range 300 {
			fd, to := fds[random.IntN(len(fds))], transport.Interest(random.IntN(int(both)+1))
			if to != watched[fd] {
				require.NoError(t, p.Change(fd, watched[fd], to))
			}
			if watched[fd] = to; to == 0 {
				delete(watched, fd)
			}
			events, err := p.Wait(0, plenty)
			require.NoError(t, err)
			got := map[int]transport.Interest{}
			for _, event := range events {
				got[event.FD] = event.Ready
			}
			require.Equal(t, watched, got)
		}
	})
}

func TestSocketsThatStayReadyAreReportedRoundRobin(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t *testing.T, p poller.Poller) {
		const sockets = 72 // Windows's own fd_set holds 64.
		for _, fd := range readable(t, p, sockets) {
			require.NoError(t, p.Change(fd, 0, transport.Read))
		}
		for _, batchSize := range []int{3, sockets, 4} {
			shown := map[int]bool{}
			for range sockets / batchSize {
				events, err := p.Wait(0, batchSize)
				require.NoError(t, err)
				for _, event := range events {
					shown[event.FD] = true
				}
			}
			assert.Len(t, shown, sockets, "%d in each wait", batchSize)
		}
	})
}

func TestAResetShowsInEachDirectionButOnlyWhileWatched(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t *testing.T, p poller.Poller) {
		conn, peer := connected(t, p)
		fill(t, p, conn)
		require.NoError(t, errors.Join(peer.SetLinger(0), peer.Close()))
		for _, interest := range []transport.Interest{transport.Write, transport.Read} {
			assert.Equal(t, interest, interest&await(t, p, conn, interest))
		}
		assert.True(t, waitsInFull(t, p, 5*time.Millisecond))
	})
}

func TestAPeerThatStopsWritingDoesNotWakeABlockedWriter(t *testing.T) {
	leaktest.Check(t)
	if runtime.GOOS == "darwin" {
		t.Skip("poll(2) reports a hang-up there")
	}
	onPollers(t, func(t *testing.T, p poller.Poller) {
		conn, peer := connected(t, p)
		require.NoError(t, peer.CloseWrite())
		await(t, p, conn, transport.Read)
		fill(t, p, conn)
	})
}

func TestARefusedConnectShowsAsWritable(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t *testing.T, p poller.Poller) {
		// Nothing listens at the local end of a connection.
		other, _ := connected(t, p)
		refusing, _ := other.Addrs()
		conn := dial(t, net.TCPAddrFromAddrPort(refusing))
		assert.NotZero(t, transport.Write&await(t, p, conn, transport.Write))
		assert.ErrorIs(t, socket.ExplainConnect(conn.ConnectError()), linkerr.Refused)
	})
}

func TestAWakeEndsOneWaitWithoutAnEvent(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t *testing.T, p poller.Poller) {
		p.Wake()
		events, err := p.Wait(math.MaxInt64, plenty)
		require.NoError(t, err)
		assert.Empty(t, events)
		assert.True(t, waitsInFull(t, p, 5*time.Millisecond))
	})
}

func TestAWaitOfUnderAMillisecondIsRoundedUp(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t *testing.T, p poller.Poller) { assert.True(t, waitsInFull(t, p, 900*time.Microsecond)) })
}
