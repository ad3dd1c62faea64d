package selector_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"math"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/internal/rotation"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/observe"
	"github.com/klink/klink/selector"
)

// slowBackoff has waits that are longer than any test.
var slowBackoff = selector.Options{ReconnectBackoff: time.Hour, MaxReconnectBackoff: 100 * time.Hour}

// reconnect waits for the end of the link "a", and clears its history.
func (r *rig) reconnect() {
	r.t.Helper()
	require.NoError(r.t, r.Reconnect(*r.awaitEnd("a")))
	delete(r.histories, "a")
}

// requireBackoff reconnects, skips the wait, and returns it in hours.
func (r *rig) requireBackoff(hours float64) float64 {
	r.t.Helper()
	r.reconnect()
	wait := r.SkipBackoff("a").Hours()
	require.InEpsilon(r.t, hours, wait, 0.21)
	return wait
}

func TestBackoffIsKafkasFormula(t *testing.T) {
	const ms = time.Millisecond
	// Each row has the shortest, the middle and the longest wait.
	for retries, want := range map[int][3]time.Duration{
		0:             {40 * ms, 50 * ms, 60 * ms},
		1:             {80 * ms, 100 * ms, 120 * ms},
		4:             {640 * ms, 800 * ms, 960 * ms},
		5:             {800 * ms, 1000 * ms, 1000 * ms},
		math.MaxInt32: {800 * ms, 1000 * ms, 1000 * ms},
	} {
		for i, random := range []float64{0, 0.5, 1} {
			got := selector.Backoff(50*ms, time.Second, retries, random)
			assert.Equal(t, want[i], got.Round(time.Microsecond), retries)
		}
	}
	assert.Equal(t, 50*ms, selector.Backoff(50*ms, 50*ms, 3, 0), "a constant wait has no jitter")
	assert.Equal(t, 20*ms, selector.Backoff(50*ms, 20*ms, 0, 0))
	assert.EqualValues(t, int64(math.MaxInt64), selector.Backoff(ms, math.MaxInt64, 100, 1))
}

func TestBackoffDoublesWithJitterUpToItsLimit(t *testing.T) {
	leaktest.Check(t)
	r := onOnePoller(t).rig(slowBackoff)
	require.NoError(t, r.Connect("a", refusingAddr(t)))
	var spread float64
	for _, hours := range []float64{1, 2, 4, 8, 16, 32, 64} {
		spread = max(spread, math.Abs(r.requireBackoff(hours)/hours-1))
	}
	assert.Greater(t, spread, 0.01)
	assert.LessOrEqual(t, r.requireBackoff(100), 100.0)
}

func TestTheLongestWaitIsASecondOrTheFirstUnlessSet(t *testing.T) {
	leaktest.Check(t)
	for want, options := range map[float64]selector.Options{
		3: {ReconnectBackoff: 3 * time.Hour},
		2: {ReconnectBackoff: 5 * time.Hour, MaxReconnectBackoff: 2 * time.Hour},
	} {
		r := onOnePoller(t).rig(options)
		require.NoError(t, r.Connect("a", refusingAddr(t)))
		r.requireBackoff(want)
		r.requireBackoff(want)
	}
}

func TestBackoffIsResetOnlyAfterALinkHasWorked(test *testing.T) {
	leaktest.Check(test)
	t := onOnePoller(test)
	r, ln := t.rig(slowBackoff), listenLoopback(test)
	require.NoError(t, r.Connect("a", ln.Addr().String()))
	for _, link := range []struct {
		says  string
		lasts time.Duration
		then  float64
	}{{"", 0, 1}, {"", 0, 2}, {"", 99 * time.Hour, 4}, {framed("reply"), 0, 1}, {"", 0, 2}, {"", 100 * time.Hour, 1}} {
		r.awaitReady("a")
		r.AgeReady("a", link.lasts)
		peer := accept(test, ln)
		write(t, peer, link.says)
		peer.Close()
		r.requireBackoff(link.then)
	}
}

func TestASendWaitsOutTheBackoff(test *testing.T) {
	leaktest.Check(test)
	t := onOnePoller(test)
	r := t.rig(selector.Options{ReconnectBackoff: brief, MaxReconnectBackoff: brief})
	built := 0
	counting := hooked(func(*hooks) { built++ })
	listener, addr := r.listen(ends{}.serverBuilder())
	require.NoError(t, r.Connect("a", addr, over(counting)))
	r.awaitReady(listener + "/1")
	require.NoError(t, r.CloseLink(listener+"/1"))
	began := time.Now()
	r.reconnect()
	r.send("a", "queued")
	assert.Equal(t, []string{"queued"}, r.await("a", func(s *history) bool { return len(s.sent) > 0 }).sent)
	assert.GreaterOrEqual(t, time.Since(began), brief)
	assert.Equal(t, []string{"queued"}, r.awaitFrames(listener+"/2", 1))
	assert.Equal(t, 2, built, "the link keeps its own stack")
}

func TestALinkThatWaitsToReconnectSleepsPastTheSetupTimeoutAndCanBeClosed(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		var ends []observe.Event
		options := slowBackoff
		options.SetupTimeout = time.Nanosecond
		options.Trace.Closed = func(e observe.Event) { ends = append(ends, e) }
		r := t.rig(options)
		require.NoError(t, r.Connect("a", refusingAddr(t.T)))
		end := *r.awaitEnd("a")
		r.reconnect()
		assert.ErrorIs(t, r.Reconnect(end), selector.ErrDuplicateID)
		r.send("a", "queued")
		r.untilAsleep()
		r.requireAsleep()
		assert.Equal(t, []observe.LinkStats{{ID: "a", Addr: end.Err.Addr}}, r.LinkStats())

		require.NoError(t, r.CloseLink("a"))
		r.poll(0)
		assert.Equal(t, &history{failed: []string{"queued"}}, r.history("a"))
		assert.Equal(t, []observe.Event{{ID: "a", Addr: end.Err.Addr}}, ends[1:])
		require.NoError(t, r.Close())
		assert.ErrorIs(t, r.Reconnect(end), selector.ErrClosed)
	})
}

func TestReconnectStopsAtACertificateThatIsRefusedAfterReady(test *testing.T) {
	leaktest.Check(test)
	t := onOnePoller(test)
	r, e := t.rig(selector.Options{}), tlsOnly.ends(t)
	e.serverTLS.ClientAuth = tls.RequireAnyClientCert
	client, server := r.open(e)
	r.awaitReady(client)
	assert.ErrorIs(t, r.Reconnect(*r.awaitEnd(client)), linkerr.ClientCertRequired)
	assert.ErrorIs(t, r.Reconnect(*r.awaitEnd(server)), linkerr.Config, "an accepted link")
	assert.ErrorIs(t, r.Reconnect(selector.Disconnect{}), linkerr.Config)
	assert.Empty(t, r.LinkStats())
}

func TestAWaitForNewCredentialsEndsWhenTheyChangeOrTheLinkIsClosed(t *testing.T) {
	for _, change := range []bool{true, false} {
		t.Run(fmt.Sprint("changed: ", change), func(t *testing.T) {
			leaktest.Check(t) // A goroutine polls the credentials for as long as any link waits for them.
			var revision atomic.Uint64
			tracker := rotation.NewTracker(func(context.Context) uint64 { return revision.Load() })
			r := onOnePoller(t).rig(slowBackoff)
			addr := refusingAddr(t)
			require.NoError(t, r.Connect("a", addr))
			ended := *r.awaitEnd("a")
			delete(r.histories, "a")
			tracker.Accepted(addr)
			for range 2 { // The second refusal starts a pause.
				require.Nil(t, tracker.Begin(t.Context(), addr))
				ended.Err = tracker.Refused(addr, linkerr.New(linkerr.BadCredentials, nil))
			}
			require.NoError(t, r.Reconnect(ended))
			if change {
				revision.Add(1)
				assert.ErrorIs(t, r.awaitEnd("a").Err, linkerr.Refused, "it must dial long before its backoff is over")
			} else {
				require.NoError(t, r.CloseLink("a"))
			}
		})
	}
}
