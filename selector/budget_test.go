package selector_test

import (
	"io"
	"net"
	"slices"
	"sync"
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

// writeAsync writes on another goroutine, because the kernel's buffers may not hold the whole stream.
func writeAsync(t env, conn net.Conn, stream string) {
	var writing sync.WaitGroup
	writing.Go(func() { _, _ = io.WriteString(conn, stream) })
	t.Cleanup(func() { conn.Close(); writing.Wait() })
}

// untilInside is until, for a state that no result shows.
func (r *rig) untilInside(done func() bool) {
	r.t.Helper()
	r.spy.beforeBlocking = func() {
		if done() {
			r.Wakeup()
		}
	}
	r.until(done)
	r.spy.beforeBlocking = nil
}

func (r *rig) awaitPaused(id string) {
	r.t.Helper()
	r.untilInside(func() bool { return r.Paused(id) })
}

// retainAll retains every frame from now on, until the test takes it from the list or ends.
func (r *rig) retainAll() *[]selector.Receive {
	held := new([]selector.Receive)
	r.react = func(got selector.Results) {
		for _, received := range got.Receives {
			received.Retain()
			*held = append(*held, received)
		}
	}
	r.t.Cleanup(func() {
		for _, received := range *held {
			received.Release()
		}
	})
	return held
}

// spend uses up a budget of one byte, and returns what frees it.
func (r *rig) spend(t env) (release func()) {
	held := r.retainAll()
	write(t, r.rawPeer("hoarder"), framed("kept"))
	r.awaitFrames("hoarder", 1)
	require.NoError(t, r.CloseLink("hoarder"))
	release = sync.OnceFunc((*held)[0].Release)
	r.react, *held = nil, nil
	t.Cleanup(release)
	return release
}

// overdraw returns a peer that has stopped inside a frame, with the overdraft in use.
func (r *rig) overdraw(t env, id string) (peer net.Conn, rest string) {
	peer, stream := r.rawPeer(id), framed(overflowing)
	const sent = 600_000 // A frame gets all its memory once over half has come, at the latest.
	writeAsync(t, peer, stream[:sent])
	r.untilInside(func() bool { return r.Overdrawn(id) && r.MemoryUsed() > len(overflowing) })
	return peer, stream[sent:]
}

func TestPausedLinksResumeInOrder(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		r, ids := t.rig(selector.Options{MemoryBudget: 1}), []string{"a", "b", "c", "d"}
		release := r.spend(t)
		for _, id := range ids {
			payload := "small"
			if id >= "c" {
				payload = noise(70_000)
			}
			writeAsync(t, r.rawPeer(id), framed(slices.Repeat([]string{payload}, 6)...))
			r.awaitPaused(id)
		}
		held := r.retainAll()
		release()
		for !slices.ContainsFunc(ids, func(id string) bool { return len(r.history(id).received) == 6 }) {
			r.until(func() bool { return len(*held) > 0 })
			r.untilAsleep()
			require.LessOrEqual(t, len(*held), 2, "one small frame and one large may pass the budget")
			for _, received := range *held {
				received.Release()
			}
			*held = nil
		}
		for _, id := range ids {
			assert.NotEmpty(t, r.history(id).received, id)
		}
		assert.InDelta(t, len(r.history("a").received), len(r.history("b").received), 1)
		assert.Empty(t, r.ended)
	})
}

func TestHalfReadFramesCannotDeadlock(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		for _, payload := range []string{noise(60_000), noise(300_000)} {
			r, stream := t.rig(selector.Options{MemoryBudget: 30_000}), framed(payload)
			peers := map[string]net.Conn{}
			for _, id := range numbered(8) {
				peers[id] = r.rawPeer(id)
				write(t, peers[id], stream[:5000])
			}
			r.untilAsleep()
			for _, peer := range peers {
				writeAsync(t, peer, stream[5000:])
			}
			for id := range peers {
				requireSame(t, []string{payload}, r.awaitFrames(id, 1))
			}
		}
	})
}

func TestEveryStackCarriesFramesLargerThanTheBudget(t *testing.T) {
	leaktest.Check(t)
	onStacks(t, func(t env) {
		r := t.rig(selector.Options{MemoryBudget: 1, MaxQueuedSends: 4})
		client, server := r.pair(t.stack.ends(t))
		payloads := []string{"first", noise(100_000), "", "last"}
		r.send(client, payloads...)
		requireSame(t, payloads, r.awaitFrames(server, len(payloads)))
	})
}

func TestAReleaseOnAnotherGoroutineWakesTheLoop(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		r := t.rig(selector.Options{MemoryBudget: 1})
		release := r.spend(t)
		write(t, r.rawPeer("a"), framed("waits"))
		r.awaitPaused("a")
		r.untilAsleep()
		require.Empty(t, r.history("a").received)

		r.spy.beforeBlocking = func() { go release() }
		assert.Equal(t, []string{"waits"}, r.awaitFrames("a", 1))
	})
}

func TestAForwardedFrameCountsUntilItIsSent(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		r, sink := forwardToASlowReader(t, time.Hour)
		r.requireAsleep()
		require.Empty(t, r.history("source").received[1:])

		go io.Copy(io.Discard, sink) //nolint:errcheck // It ends with the close.
		requireSame(t, []string{overflowing, overflowing}, r.awaitFrames("source", 2))
		assert.Len(t, r.history("sink").sent, 1)
	})
}

func TestAPeerThatDoesNotReadIsEvictedForLinksThatWait(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		r, _ := forwardToASlowReader(t, brief)
		assert.ErrorContains(t, r.requireFailure("sink", linkerr.StageData, linkerr.Timeout).Err, "to read a frame")
		requireSame(t, []string{overflowing, overflowing}, r.awaitFrames("source", 2))
	})
}

func TestSmallFramesFlowWhileUnreadLargeOnesFillTheBudget(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		r, _ := forwardToASlowReader(t, time.Hour)
		small := slices.Repeat([]string{noise(64 << 10), "heartbeat"}, 3)
		writeAsync(t, r.rawPeer("bystander"), framed(small...))
		requireSame(t, small, r.awaitFrames("bystander", len(small)))
		assert.True(t, r.Paused("source"))
	})
}

// forwardToASlowReader leaves the link "source" paused behind a frame that "sink" has yet to take.
func forwardToASlowReader(t env, frameTimeout time.Duration) (*rig, net.Conn) {
	options := smallBuffers
	options.MemoryBudget, options.FrameTimeout = 1000, frameTimeout
	r := t.rig(options)
	sink, source := r.rawPeer("sink"), r.rawPeer("source")
	r.react = func(got selector.Results) {
		if len(got.Receives) > 0 {
			require.NoError(t, r.Forward("sink", got.Receives[0]))
			r.react = nil
		}
	}
	writeAsync(t, source, framed(overflowing, overflowing))
	r.awaitFrames("source", 1)
	r.untilInside(func() bool { return r.Paused("source") || len(r.ended) > 0 })
	return r, sink
}

func TestAPausedLinkSleepsAndIsNotIdle(t *testing.T) {
	leaktest.Check(t)
	const idleTimeout = 10 * brief
	onPollers(t, func(t env) {
		r := t.rig(selector.Options{MemoryBudget: 1, IdleTimeout: idleTimeout})
		release := r.spend(t)
		peers := map[string]*net.TCPConn{}
		for _, id := range []string{"open", "closed", "reset", "muted"} {
			peers[id] = r.rawPeer(id)
			write(t, peers[id], framed(id))
			r.awaitPaused(id)
		}
		require.NoError(t, peers["closed"].Close())
		reset(t, peers["reset"])
		r.untilAsleep()
		r.requireAsleep()
		r.pollFor(idleTimeout + brief)
		require.Empty(t, r.ended)

		mutedAt := time.Now()
		require.NoError(t, r.Mute("muted"))
		r.requireFailure("muted", linkerr.StageData, linkerr.Idle)
		assert.GreaterOrEqual(t, time.Since(mutedAt), idleTimeout, "its wait counted as idle time")
		release()
		assert.Equal(t, []string{"open"}, r.awaitFrames("open", 1))
		assert.Equal(t, []string{"closed"}, r.awaitFrames("closed", 1))
		r.requireFailure("closed", linkerr.StageData, linkerr.Closed)
		r.requireFailure("reset", linkerr.StageData, linkerr.Closed)
	})
}

func TestAPausedLinkSleepsOnTheInputThatTLSHolds(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		r := t.rig(selector.Options{MemoryBudget: 1, MaxQueuedSends: 2})
		client, server := r.pair(saslOnTLS.ends(t))
		r.retainAll()
		r.send(client, "kept", "waits")
		r.awaitPaused(server)
		require.NoError(t, r.CloseLink(client))
		r.untilAsleep()
		r.requireAsleep()
	})
}

func TestAPeerThatStopsInsideAFrameIsEvictedForLinksThatWait(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		r := t.rig(selector.Options{MemoryBudget: 100_000, FrameTimeout: brief})
		r.overdraw(t, "stalled")
		write(t, r.rawPeer("small"), framed("flows"))
		r.awaitFrames("small", 1)
		r.pollFor(3 * brief)
		require.Empty(t, r.ended, "nobody waits yet")

		writeAsync(t, r.rawPeer("large"), framed(overflowing))
		assert.ErrorContains(t, r.requireFailure("stalled", linkerr.StageData, linkerr.Timeout).Err, "to send a frame")
		requireSame(t, []string{overflowing}, r.awaitFrames("large", 1))
	})
}

func TestAMutedOrClosedLinkDoesNotKeepTheOverdraft(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		options := smallBuffers
		options.MemoryBudget, options.FrameTimeout, options.CloseTimeout = 100_000, time.Hour, time.Hour
		r := t.rig(options)
		peer, rest := r.overdraw(t, "muted")
		require.NoError(t, r.Mute("muted"))
		writeAsync(t, peer, rest)
		r.untilInside(func() bool { return !r.Overdrawn("muted") })
		require.Empty(t, r.history("muted").received)
		require.NoError(t, r.Unmute("muted"))
		require.Len(t, r.awaitFrames("muted", 1)[0], len(overflowing))
		r.poll(0)

		r.overdraw(t, "closing")
		r.send("closing", overflowing)
		require.NoError(t, r.CloseAfterFlush("closing"))
		writeAsync(t, r.rawPeer("next"), framed(overflowing))
		requireSame(t, []string{overflowing}, r.awaitFrames("next", 1))
	})
}

func TestAcceptedLinksHaveABudgetOfTheirOwn(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		r := t.rig(selector.Options{MemoryBudget: 1})
		r.spend(t)
		listener, addr := r.listen(channel.Stack(plaintext.New))
		write(t, dial(t.T, addr), framed("request"))
		assert.Equal(t, []string{"request"}, r.awaitFrames(listener+"/1", 1))
	})
}

func TestAMutedLinkThatFailedWhilePausedSaysThatItDroppedFrames(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		r := t.rig(selector.Options{MemoryBudget: 1, IdleTimeout: 10 * brief})
		r.spend(t)
		broken := over(hooked(func(h *hooks) { h.write = func([]byte) (int, error) { return 0, io.ErrClosedPipe } }))
		write(t, r.rawPeer("a", broken), framed("unread"))
		r.awaitPaused("a")
		r.send("a", "fails")
		r.await("a", func(s *history) bool { return len(s.failed) == 1 })
		require.NoError(t, r.Mute("a"))
		end := r.requireFailure("a", linkerr.StageData, linkerr.Idle)
		assert.ErrorContains(t, end.Err, "unread frames were dropped")
	})
}
