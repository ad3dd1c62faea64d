package selector_test

import (
	"context"
	"errors"
	"math"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/selector"
	"github.com/klink/klink/selector/internal/poller"
)

// forever is a timeout that a test must not reach.
const forever = time.Duration(math.MaxInt64)

func (r *rig) pollUntilInterrupted(ctx context.Context) error {
	_, err := r.Poll(ctx, forever)
	return err
}

func (r *rig) requireFullWait() {
	r.t.Helper()
	start := time.Now()
	r.poll(brief)
	require.GreaterOrEqual(r.t, time.Since(start), brief)
}

func TestPollWaitsOnlyForAPositiveTimeout(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		r := t.rig(selector.Options{})
		r.requireFullWait()
		r.spy.beforeBlocking = func() { t.Fatal("the poll blocked") }
		r.poll(0)
		r.poll(-forever)
	})
}

func TestWorkBeforeAWaitCountsTowardsTheTimeout(test *testing.T) {
	leaktest.Check(test)
	r, slow := onOnePoller(test).rig(selector.Options{}), false
	r.rawPeer("a", over(hooked(func(h *hooks) {
		h.prepare = func(time.Time) (bool, error) {
			if slow {
				time.Sleep(brief)
			}
			return true, nil
		}
	})))
	r.untilAsleep()
	slow = true
	require.NoError(test, errors.Join(r.Mute("a"), r.Unmute("a")))
	r.spy.beforeBlocking = func() { test.Fatal("the poll blocked after its time was up") }
	r.poll(brief)
}

func TestACallerWhoWasAwayCatchesUpInTheNextWait(test *testing.T) {
	leaktest.Check(test)
	r := onOnePoller(test).rig(selector.Options{})
	r.rawPeer("a")
	r.untilAsleep()
	time.Sleep(brief)
	r.send("a", "x") // The poll that hands this back does not wait.
	for waits := r.spy.waits; r.spy.waits == waits; {
		r.poll(0)
	}
	assert.Equal(test, 1024, r.spy.enough)
	r.until(func() bool { r.Wakeup(); return r.spy.enough == 64 })
}

func TestWakeupEndsTheCurrentPollOrElseTheNextAndNoMore(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		r := t.rig(selector.Options{})
		r.Wakeup()
		r.Wakeup()
		require.NoError(t, r.pollUntilInterrupted(t.Context()))
		r.requireFullWait()

		r.spy.beforeBlocking = sync.OnceFunc(func() { go r.Wakeup() })
		require.NoError(t, r.pollUntilInterrupted(t.Context()))
		r.requireFullWait()
	})
}

func TestAPollThatAlreadyHasResultsConsumesAWakeup(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		r := t.rig(selector.Options{})
		r.rawPeer("a")
		r.poll(0)
		r.send("a", "x")
		r.Wakeup()
		require.Len(t, r.poll(forever).Sent, 1)
		r.requireFullWait()
	})
}

// closedAware fails if the selector wakes a descriptor that may belong to someone else by now.
type closedAware struct {
	poller.Poller
	t      env
	closed bool
}

func (p *closedAware) Close() error { p.closed = true; return p.Poller.Close() }

func (p *closedAware) Wake() {
	if assert.False(p.t, p.closed, "a wake reached a closed poller") {
		p.Poller.Wake()
	}
}

func TestWakeupIsSafeDuringAndAfterClose(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		for _, racers := range []int{0, 4} {
			r := t.rig(selector.Options{})
			r.spy.Poller = &closedAware{Poller: r.spy.Poller, t: t}
			var wakers sync.WaitGroup
			for range racers {
				wakers.Go(r.Wakeup)
			}
			require.NoError(t, r.Close())
			wakers.Wait()
			r.Wakeup()
		}
	})
}

func TestACancelledContextEndsThePollAndLosesNothing(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		r := t.rig(selector.Options{})
		r.rawPeer("a")
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		r.spy.beforeBlocking = cancel
		require.ErrorIs(t, r.pollUntilInterrupted(ctx), context.Canceled)

		r.send("a", "x")
		require.ErrorIs(t, r.pollUntilInterrupted(ctx), context.Canceled)
		assert.Equal(t, []string{"x"}, r.awaitSent("a", 1))
	})
}

func TestAFailedWaitLosesNoResult(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		r := t.rig(selector.Options{})
		r.rawPeer("a")
		r.send("a", "x")
		r.Wakeup()
		r.spy.waitErr = syscall.ENOMEM
		require.ErrorIs(t, r.pollUntilInterrupted(t.Context()), syscall.ENOMEM)

		r.spy.waitErr = nil
		assert.Equal(t, []string{"x"}, r.awaitSent("a", 1))
	})
}

func TestALinkThatCannotBeWatchedFailsAlone(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		r := t.rig(selector.Options{})
		client, server := r.pair(t.stack.ends(t))
		r.spy.changeErr = syscall.ENOSPC
		require.NoError(t, r.Connect("a", r.blackHole()))
		assert.ErrorIs(t, r.awaitEnd("a").Err, syscall.ENOSPC)
		r.requireWorking(client, server)
	})
}
