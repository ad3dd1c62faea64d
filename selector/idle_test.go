package selector_test

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/selector"
	"github.com/klink/klink/transport"
)

const idleTimeout = 10 * brief

func TestAQuietLinkExpiresWithoutAnEvent(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		r, start := t.rig(selector.Options{IdleTimeout: brief}), time.Now()
		r.rawPeer("a")
		r.requireFailure("a", linkerr.StageData, linkerr.Idle)
		assert.GreaterOrEqual(t, time.Since(start), brief)
	})
}

func TestAMutedLinkExpiresWithInputPending(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		r := endedWithFrames(t, selector.Options{IdleTimeout: idleTimeout})
		require.NoError(t, r.Mute("a"))
		peer := r.rawPeer("open")
		require.NoError(t, r.Mute("open"))
		write(t, peer, framed("unread"))

		r.requireFailure("open", linkerr.StageData, linkerr.Idle)
		end := r.requireFailure("a", linkerr.StageData, linkerr.Idle)
		assert.ErrorContains(t, end.Err, "frames were dropped, after protocol")
		assert.Empty(t, r.history("open").received)
	})
}

func TestApplicationBytesEitherWayKeepALinkAlive(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		r := t.rig(selector.Options{IdleTimeout: idleTimeout, MaxQueuedSends: 100})
		r.rawPeer("sends")
		dripping := r.rawPeer("receives")
		write(t, dripping, header(1<<20))
		r.rawPeer("quiet")
		for limit := time.Now().Add(testTimeout); len(r.ended) == 0 && time.Now().Before(limit); {
			r.send("sends", "x")
			write(t, dripping, "x")
			r.pollFor(brief / 4)
		}
		assert.Equal(t, []string{"quiet"}, r.ended)
	})
}

func TestIdleTimeCountsFromReadyAndNotByALayersOwnWork(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		r, readyAt := t.rig(selector.Options{IdleTimeout: brief}), time.Now().Add(3*brief)
		r.rawPeer("a", over(hooked(func(h *hooks) {
			h.prepare = func(now time.Time) (bool, error) { return !now.Before(readyAt), nil }
			h.status = func(transport.Interest) transport.Status {
				return transport.Status{Deadline: time.Now().Add(time.Millisecond)}
			}
		})))
		r.requireFailure("a", linkerr.StageData, linkerr.Idle)
		assert.GreaterOrEqual(t, time.Since(readyAt), brief)
	})
}

func TestLinksExpireInLeastRecentlyUsedOrder(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		r, order := t.rig(selector.Options{IdleTimeout: idleTimeout}), []string{"2", "0", "3", "1"}
		for _, id := range numbered(len(order)) {
			r.rawPeer(id)
		}
		for _, id := range order {
			r.send(id, "x")
			r.awaitSent(id, 1)
		}
		// Waiting on another selector makes all of them overdue in one poll.
		t.rig(selector.Options{}).pollFor(idleTimeout)
		r.until(func() bool { return len(r.ended) == len(order) })
		assert.Equal(t, order, r.ended)
	})
}

func TestIdleExpiryCanBeTurnedOff(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		for _, never := range []time.Duration{-1, math.MaxInt64} {
			r := t.rig(selector.Options{IdleTimeout: never})
			r.rawPeer("a")
			r.requireAsleep()
			assert.Empty(t, r.ended)
		}
	})
}

func TestALinkWithUnreportedInputIsNotIdle(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		r := t.rig(selector.Options{IdleTimeout: 10 * brief})
		peer := r.rawPeer("a")
		r.spy.blind = true
		write(t, peer, framed("in good time"))
		assert.Equal(t, []string{"in good time"}, r.awaitFrames("a", 1))
	})
}
