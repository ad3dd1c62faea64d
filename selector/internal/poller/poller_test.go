//go:build unix

package poller_test

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/selector/internal/poller"
	"github.com/klink/klink/transport"
)

const (
	both   = transport.Read | transport.Write
	plenty = 100
)

func onPollers(t *testing.T, test func(t *testing.T, p poller.Poller)) {
	for name, open := range map[string]func() (poller.Poller, error){"native": poller.New, "portable": poller.NewPortable} {
		t.Run(name, func(t *testing.T) {
			p, err := open()
			require.NoError(t, err)
			defer p.Close()
			test(t, p)
		})
	}
}

// readable returns a socket that has input and room to write, and its peer.
func readable(t *testing.T) (fd, peer int) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	require.NoError(t, err)
	t.Cleanup(func() { unix.Close(pair[0]); unix.Close(pair[1]) })
	_, err = unix.Write(pair[1], []byte("x"))
	require.NoError(t, err)
	return pair[0], pair[1]
}

// waitsInFull retries, since a signal may end a wait early.
func waitsInFull(t *testing.T, p poller.Poller, timeout time.Duration) bool {
	for range 5 {
		start := time.Now()
		_, err := p.Wait(timeout, plenty)
		require.NoError(t, err)
		if time.Since(start) >= timeout {
			return true
		}
	}
	return false
}

func TestEventsFollowEveryChangeOfInterest(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t *testing.T, p poller.Poller) {
		random, watched := rand.New(rand.NewPCG(1, 2)), map[int]transport.Interest{}
		fds := make([]int, 6)
		for i := range fds {
			fds[i], _ = readable(t)
		}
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

func TestSocketsThatStayReadyAreShownInTurn(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t *testing.T, p poller.Poller) {
		const sockets = 12
		for range sockets {
			fd, _ := readable(t)
			require.NoError(t, p.Change(fd, 0, transport.Read))
		}
		for _, enough := range []int{3, sockets, 4} {
			shown := map[int]bool{}
			for range sockets / enough {
				events, err := p.Wait(0, enough)
				require.NoError(t, err)
				for _, event := range events {
					shown[event.FD] = true
				}
			}
			assert.Len(t, shown, sockets, "%d in each wait", enough)
		}
	})
}

func TestAHangUpShowsInBothDirectionsButOnlyWhileWatched(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t *testing.T, p poller.Poller) {
		fd, peer := readable(t)
		require.NoError(t, unix.Shutdown(peer, unix.SHUT_RDWR))
		require.NoError(t, p.Change(fd, 0, transport.Read))
		events, err := p.Wait(time.Minute, plenty)
		require.NoError(t, err)
		assert.Equal(t, []poller.Event{{FD: fd, Ready: both}}, events)

		require.NoError(t, p.Change(fd, transport.Read, 0))
		assert.True(t, waitsInFull(t, p, 5*time.Millisecond))
	})
}

func TestAWakeEndsOneWaitAndIsNoEvent(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t *testing.T, p poller.Poller) {
		p.Wake()
		events, err := p.Wait(math.MaxInt64, plenty)
		require.NoError(t, err)
		assert.Empty(t, events)
		assert.True(t, waitsInFull(t, p, 5*time.Millisecond))
	})
}

func TestAWaitOfUnderAMillisecondIsNotCutToNothing(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t *testing.T, p poller.Poller) { assert.True(t, waitsInFull(t, p, 900*time.Microsecond)) })
}
