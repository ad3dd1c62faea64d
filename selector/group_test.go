package selector_test

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"math"
	"net"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/channel"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/selector"
	"github.com/klink/klink/transport/plaintext"
)

// linkEvent is one result of a group's selector.
type linkEvent struct {
	on   *selector.Selector
	id   string
	info selector.Info
}

// running is a group whose loops report the links that become ready and that end.
type running struct {
	*selector.Group
	ready, ended chan linkEvent
}

// runGroup calls onFrame on the goroutine of the frame's selector.
func runGroup(
	t *testing.T, builder channel.Builder, options selector.Options, size int,
	onFrame func(*selector.Selector, selector.Receive),
) running {
	group, err := selector.NewGroup(builder, options, size)
	require.NoError(t, err)
	g, done := running{group, make(chan linkEvent, 100), make(chan linkEvent, 100)}, make(chan error)
	go func() {
		done <- g.Run(context.Background(), func(ctx context.Context, s *selector.Selector) error {
			for {
				got, err := s.Poll(ctx, testTimeout)
				if err != nil {
					return err
				}
				for _, e := range got.Ready {
					info, _ := s.Info(e.ID)
					g.ready <- linkEvent{s, e.ID, info}
				}
				for _, frame := range got.Receives {
					onFrame(s, frame)
				}
				for _, d := range got.Disconnected {
					g.ended <- linkEvent{s, d.ID, d.Info}
				}
			}
		})
	}()
	t.Cleanup(func() {
		assert.NoError(t, g.Close())
		assert.NoError(t, <-done)
	})
	return g
}

func (g running) listen(t *testing.T) (addr string) {
	ln := listenLoopback(t)
	require.NoError(t, g.Listen("in", ln))
	return ln.Addr().String()
}

func echoFrame(s *selector.Selector, frame selector.Receive) { _ = s.Forward(frame.ID, frame) }

var plainStack = channel.Stack(plaintext.New)

func TestAGroupSharesOutLinksAndSumsTheirCounts(test *testing.T) {
	const size, links = 3, 12
	leaktest.Check(test)
	t := onOnePoller(test)
	ends, echoes := saslOnTLS.ends(t), make(chan string, links)
	servers := runGroup(test, ends.serverBuilder(), selector.Options{}, size, echoFrame)
	builder := ends.clientBuilder()
	clients := runGroup(test, builder, selector.Options{}, size, func(_ *selector.Selector, frame selector.Receive) {
		assert.Equal(t, "from "+frame.ID, string(frame.Payload))
		echoes <- frame.ID
	})
	addr := servers.listen(test)

	ids, held := map[string]bool{}, map[*selector.Selector]int{}
	for i := range links {
		id := strconv.Itoa(i)
		s, err := clients.Connect(id, addr)
		require.NoError(t, err)
		require.NoError(t, s.Post(func() { assert.NoError(t, s.Send(id, []byte("from "+id))) }))
		require.Equal(t, id, <-echoes)
		client, server := <-clients.ready, <-servers.ready
		assert.Same(t, s, client.on)
		// Ties go round the group, so each link is on other selectors than the one before it.
		assert.Equal(t, i > 0, client.info.Peer.TLS.DidResume, "link %d", i)
		ids[server.id] = true
		held[client.on]++
		held[server.on]++
	}
	assert.Len(t, ids, links)
	assert.Len(t, held, 2*size)
	for _, count := range held {
		assert.Equal(t, links/size, count)
	}
	for _, g := range []running{clients, servers} {
		assert.Equal(t, links, g.Stats().ReadyLinks)
		assert.Len(t, g.LinkStats(), links)
	}
	assert.Equal(t, "0", clients.LinkStats()[0].ID)
}

func TestAnIDIsUniqueInTheWholeGroup(t *testing.T) {
	leaktest.Check(t)
	g := runGroup(t, plainStack, selector.Options{}, 2, echoFrame)
	ln := listenLoopback(t)
	_, err := g.Connect("a", "no port")
	require.ErrorIs(t, err, linkerr.Config)
	_, err = g.Register("a", &net.TCPConn{})
	require.Error(t, err)
	_, err = g.Connect("a", ln.Addr().String())
	require.NoError(t, err)

	_, err = g.Connect("a", ln.Addr().String())
	assert.ErrorIs(t, err, selector.ErrDuplicateID)
	assert.ErrorIs(t, g.Listen("a", listenLoopback(t)), selector.ErrDuplicateID)
	for _, s := range g.Selectors() {
		refusal := make(chan error)
		require.NoError(t, s.Post(func() { refusal <- s.Connect("a", ln.Addr().String()) }))
		assert.ErrorIs(t, <-refusal, selector.ErrDuplicateID)
	}

	require.NoError(t, accept(t, ln).Close())
	<-g.ended
	peer := dial(t, ln.Addr().String())
	_, err = g.Register("a", accept(t, ln))
	require.NoError(t, err)
	requireEcho(t, peer)
}

func requireEcho(t *testing.T, peer net.Conn) {
	t.Helper()
	want := framed("hello")
	write(onOnePoller(t), peer, want)
	got := make([]byte, len(want))
	_, err := io.ReadFull(peer, got)
	require.NoError(t, err)
	require.Equal(t, want, string(got))
}

func TestMaxAcceptedLinksHoldsForTheWholeGroup(t *testing.T) {
	for _, most := range []int{1, 3, 6} {
		t.Run(strconv.Itoa(most), func(t *testing.T) {
			leaktest.Check(t)
			paused := make(chan struct{}, 100)
			options := selector.Options{MaxAcceptedLinks: most, Logger: slog.New(onLog(func(r slog.Record) {
				if r.Message == "listener paused" {
					paused <- struct{}{}
				}
			}))}
			g := runGroup(t, plainStack, options, 4, echoFrame)
			addr := g.listen(t)
			var peers []*net.TCPConn
			for range most + 1 {
				peers = append(peers, dial(t, addr))
			}
			for _, peer := range peers[:most] {
				requireEcho(t, peer)
			}
			<-paused
			assert.Equal(t, most, g.Stats().Links)
			require.NoError(t, peers[most-1].Close())
			requireEcho(t, peers[most])
		})
	}
}

// onLog is a handler that shows a test each record.
type onLog func(slog.Record)

func (onLog) Enabled(context.Context, slog.Level) bool        { return true }
func (f onLog) Handle(_ context.Context, r slog.Record) error { f(r); return nil }
func (f onLog) WithAttrs([]slog.Attr) slog.Handler            { return f }
func (f onLog) WithGroup(string) slog.Handler                 { return f }

func TestTheMemoryBudgetHoldsForTheWholeGroup(t *testing.T) {
	const budget, selectors, mib = 4 << 20, 6, 1 << 20
	for _, size := range []int{32 << 10, mib / 2, 3 * mib, 5 * mib} {
		t.Run(strconv.Itoa(size), func(t *testing.T) {
			leaktest.Check(t)
			each := max(2*mib/size, 1)
			frames := make(chan selector.Receive, selectors*each)
			var held atomic.Int64
			options := selector.Options{MemoryBudget: budget}
			g := runGroup(t, plainStack, options, selectors, func(_ *selector.Selector, frame selector.Receive) {
				frame.Retain()
				assert.LessOrEqual(t, held.Add(int64(size)), int64(budget+size))
				frames <- frame
			})
			addr, stream := g.listen(t), strings.Repeat(framed(strings.Repeat("x", size)), each)
			var writers sync.WaitGroup
			defer writers.Wait()
			for range selectors {
				peer := dial(t, addr)
				writers.Go(func() {
					_, err := io.WriteString(peer, stream)
					assert.NoError(t, err)
				})
			}
			// Frames are released only once no other comes, so that the selectors get to hold all that they may.
			var kept []selector.Receive
			release := func() {
				for _, frame := range kept {
					held.Add(-int64(size))
					frame.Release()
				}
				kept = nil
			}
			defer release()
			for left, limit := selectors*each, time.Now().Add(testTimeout); left > 0; {
				select {
				case frame := <-frames:
					kept, left = append(kept, frame), left-1
				case <-time.After(brief):
					require.True(t, time.Now().Before(limit), "%d frames never came", left)
					release()
				}
			}
		})
	}
}

func TestRunEndsEveryLoopAfterTheFirstError(t *testing.T) {
	leaktest.Check(t)
	g, err := selector.NewGroup(plainStack, selector.Options{}, 3)
	require.NoError(t, err)
	mine := errors.New("the caller's fault")
	err = g.Run(t.Context(), func(ctx context.Context, s *selector.Selector) error {
		if s == g.Selectors()[1] {
			return mine
		}
		_, err := s.Poll(ctx, time.Hour)
		return err
	})
	assert.ErrorIs(t, err, mine)
	_, err = g.Connect("a", "broker.test:9092")
	assert.ErrorIs(t, err, selector.ErrClosed)
}

func TestRunRunsTheFunctionsThatALoopLeftBehind(t *testing.T) {
	leaktest.Check(t)
	g, err := selector.NewGroup(plainStack, selector.Options{}, 3)
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	var ran atomic.Int32
	err = g.Run(ctx, func(ctx context.Context, s *selector.Selector) error {
		assert.NoError(t, s.Post(func() {
			assert.ErrorIs(t, s.Send("a", nil), selector.ErrClosed)
			ran.Add(1)
		}))
		_, err := s.Poll(ctx, time.Hour)
		return err
	})
	assert.ErrorIs(t, err, context.Canceled)
	assert.EqualValues(t, 3, ran.Load())
}

func TestAGroupThatNeverRanClosesWhatItWasGiven(t *testing.T) {
	leaktest.Check(t)
	g, err := selector.NewGroup(plainStack, selector.Options{}, 2)
	require.NoError(t, err)
	ln := listenLoopback(t)
	peer := dial(t, ln.Addr().String())
	_, err = g.Register("a", accept(t, ln))
	require.NoError(t, err)
	require.NoError(t, g.Listen("in", ln))
	require.NoError(t, g.Close())

	_, err = peer.Read(make([]byte, 1))
	assert.ErrorIs(t, err, io.EOF)
	_, err = net.Dial("tcp", ln.Addr().String())
	assert.Error(t, err)
}

func TestCloseListenerLeavesItsLinksOpen(t *testing.T) {
	leaktest.Check(t)
	g := runGroup(t, plainStack, selector.Options{}, 2, echoFrame)
	addr := g.listen(t)
	peer := dial(t, addr)
	requireEcho(t, peer)
	require.NoError(t, g.CloseListener("in"))
	closed := make(chan struct{})
	require.NoError(t, g.Selectors()[0].Post(func() { close(closed) }))
	<-closed

	_, err := net.Dial("tcp", addr)
	assert.Error(t, err)
	assert.ErrorIs(t, g.CloseListener("in"), selector.ErrUnknownID)
	requireEcho(t, peer)
}

func TestTheSizeOfAGroup(t *testing.T) {
	leaktest.Check(t)
	for budget, want := range map[int]int{math.MaxInt32: min(runtime.GOMAXPROCS(0), 127), 1 << 20: 1} {
		g, err := selector.NewGroup(plainStack, selector.Options{MemoryBudget: budget}, 0)
		require.NoError(t, err)
		assert.Len(t, g.Selectors(), want)
		assert.NoError(t, g.Close())
	}
	for _, size := range []int{-1, 129} {
		_, err := selector.NewGroup(plainStack, selector.Options{}, size)
		assert.ErrorIs(t, err, linkerr.Config)
	}
	var zero selector.Group
	_, err := zero.Connect("a", "broker.test:9092")
	assert.ErrorContains(t, err, "not from NewGroup")
	assert.ErrorContains(t, zero.Run(t.Context(), nil), "not from NewGroup")
	assert.Zero(t, zero.Stats())
	assert.NoError(t, zero.Close())
}
