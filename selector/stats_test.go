package selector_test

import (
	"log/slog"
	"net"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/internal/socket"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/observe"
	"github.com/klink/klink/selector"
	"github.com/klink/klink/transport"
)

func TestSendsThatCloseHandsBackCountOnceAndFailedOnesNever(test *testing.T) {
	leaktest.Check(test)
	t := onOnePoller(test)
	r := t.rig(smallBuffers)
	r.rawPeer("a")
	r.send("a", "first")
	r.awaitSent("a", 1)
	// A poll that fails has written the send, and hands nothing over.
	r.send("a", "second")
	r.spy.waitErr = assert.AnError
	r.Wakeup()
	_, err := r.Poll(t.Context(), 0)
	require.ErrorIs(t, err, assert.AnError)
	r.send("a", "never")

	want := observe.Traffic{FramesSent: 2, BytesSent: 19, LargestSent: 10}
	require.NoError(t, r.Close())
	assert.Equal(t, want, r.Stats().Traffic)
	last := r.poll(0)
	assert.Equal(t, [2]int{1, 1}, [2]int{len(last.Sent), len(last.FailedSends)})
	require.NoError(t, r.Close())
	stats := r.Stats()
	assert.Equal(t, want, stats.Traffic)
	assert.EqualValues(t, 1, stats.Closed)
	assert.Empty(t, stats.Failures)
}

func TestALinkThatFailsWhileItFlushesCountsAsAFailure(t *testing.T) {
	leaktest.Check(t)
	r := onOnePoller(t).rig(selector.Options{})
	require.NoError(t, r.Connect("a", refusingAddr(t)))
	r.send("a", "lost")
	require.NoError(t, r.CloseAfterFlush("a"))
	r.await("a", func(s *history) bool { return len(s.failed) > 0 })
	assert.Equal(t, map[linkerr.Cause]uint64{linkerr.Refused: 1}, r.Stats().Failures)
}

func TestTheLoopsTimeIsSplitBetweenWaitingAndWorking(t *testing.T) {
	leaktest.Check(t)
	r, began := onOnePoller(t).rig(selector.Options{}), time.Now()
	r.poll(brief)
	r.poll(0)
	idle := r.Stats().Loop
	assert.EqualValues(t, 2, idle.Polls)
	assert.Positive(t, idle.WaitTime)
	assert.GreaterOrEqual(t, idle.WaitTime+idle.BusyTime, brief)

	r.rawPeer("a", over(hooked(func(*hooks) { time.Sleep(brief) })))
	busy := r.Stats().Loop
	assert.GreaterOrEqual(t, busy.BusyTime-idle.BusyTime, brief)
	assert.LessOrEqual(t, busy.WaitTime+busy.BusyTime, time.Since(began))
}

func TestAWaitForMemoryShowsInStats(test *testing.T) {
	leaktest.Check(test)
	t := onOnePoller(test)
	r := t.rig(selector.Options{MemoryBudget: 1})
	release := r.spend(t)
	assert.Zero(t, r.Stats().Loop.PausedTime)
	write(t, r.rawPeer("a"), framed("waits"))
	r.awaitPaused("a")
	r.poll(brief)
	loop := r.Stats().Loop
	assert.Equal(t, 1, loop.PausedLinks)
	assert.GreaterOrEqual(t, loop.PausedTime, brief)
	assert.Positive(t, loop.FrameMemory)

	release()
	r.awaitFrames("a", 1)
	paused := r.Stats().Loop.PausedTime
	r.poll(0)
	loop = r.Stats().Loop
	assert.Equal(t, paused, loop.PausedTime)
	assert.Zero(t, loop.PausedLinks+loop.FrameMemory)
}

func TestAListenersPausesAreCountedAndLoggedOnce(t *testing.T) {
	leaktest.Check(t)
	var log strings.Builder
	r := onOnePoller(t).rig(selector.Options{MaxAcceptedLinks: 1, Logger: slog.New(slog.NewTextHandler(&log, nil))})
	_, addr := r.listen(ends{}.serverBuilder())
	dial(t, addr)
	dial(t, addr)
	for limit := time.Now().Add(testTimeout); r.Stats().Loop.AcceptPauses < 2; r.poll(brief) {
		require.True(t, time.Now().Before(limit), "no rest is counted")
	}
	assert.Equal(t, 1, strings.Count(log.String(), `level=WARN msg="listener paused" listener=listener1`))
}

func TestAListenerOutOfDescriptorsLogsThatAndDoesNotSpin(t *testing.T) {
	leaktest.Check(t)
	var log strings.Builder
	r, ln := onOnePoller(t).rig(selector.Options{Logger: slog.New(slog.NewTextHandler(&log, nil))}), listenLoopback(t)
	adopted, err := socket.AdoptListener(ln.(*net.TCPListener))
	require.NoError(t, err)
	require.NoError(t, r.ListenOn("in", &scarceListener{Listener: adopted, inUse: true}))
	dial(t, ln.Addr().String())
	for limit := time.Now().Add(testTimeout); log.Len() == 0; r.poll(brief) {
		require.True(t, time.Now().Before(limit), "nothing is logged")
	}
	assert.Contains(t, log.String(), syscall.EMFILE.Error())
	r.requireAsleep()
}

func TestAFlushThatRunsOutOfTimeCountsAsATimeout(t *testing.T) {
	leaktest.Check(t)
	r := onOnePoller(t).rig(selector.Options{CloseTimeout: brief})
	r.rawPeer("a", over(hooked(func(h *hooks) {
		h.write = func([]byte) (int, error) { return 0, transport.ErrWouldBlock }
		h.status = func(transport.Interest) transport.Status { return transport.Status{} }
	})))
	r.send("a", "stuck")
	require.NoError(t, r.CloseAfterFlush("a"))
	r.await("a", func(s *history) bool { return len(s.failed) > 0 })
	assert.Equal(t, map[linkerr.Cause]uint64{linkerr.Timeout: 1}, r.Stats().Failures)
}
