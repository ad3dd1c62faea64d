package ssl

import (
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/internal/tlsconf"
	"github.com/klink/klink/transport"
)

// The clock in these tests moves only when every goroutine waits for it.

func TestLimiterLeavesOneCoreFree(t *testing.T) {
	leaktest.Check(t)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for cores, slots := range map[int]int{1: 1, 2: 1, 8: 7} {
		runtime.GOMAXPROCS(cores)
		assert.Equal(t, slots, newLimiter().free)
	}
}

func TestSlotIsLostAfterMaxSlotTime(t *testing.T) {
	leaktest.Check(t)
	synctest.Test(t, func(t *testing.T) {
		slots, start := &limiter{free: 1}, time.Now()
		stuck, next := &slot{limiter: slots, ctx: t.Context()}, &slot{limiter: slots, ctx: t.Context()}
		require.True(t, stuck.acquire())
		require.True(t, next.acquire())
		assert.Equal(t, maxSlotTime, time.Since(start))

		stuck.release()
		assert.Zero(t, slots.free, "a late release freed another's slot")
		next.release()
		assert.Equal(t, 1, slots.free)
	})
}

func TestSlotIsFreeDuringACallback(t *testing.T) {
	leaktest.Check(t)
	synctest.Test(t, func(t *testing.T) {
		s := &slot{limiter: &limiter{free: 1}, ctx: t.Context()}
		require.True(t, s.acquire())
		s.releaseDuring(func() { assert.Equal(t, 1, s.limiter.free) })
		assert.Zero(t, s.limiter.free)
		s.release()
	})
}

func TestTheOldestHandshakeGoesFirstAndReportsItsWait(t *testing.T) {
	leaktest.Check(t)
	synctest.Test(t, func(t *testing.T) {
		l, waited := &limiter{free: 1}, make(chan time.Duration, 1)
		old := &slot{limiter: l, ctx: t.Context(), queued: func() func() {
			start := time.Now()
			return func() { waited <- time.Since(start) }
		}}
		require.True(t, old.acquire())
		old.release()
		for range 5 {
			go (&slot{limiter: l, ctx: t.Context()}).acquire()
		}
		synctest.Wait()

		require.True(t, old.acquire())
		assert.Equal(t, maxSlotTime, <-waited, "it waited for more than the handshake that had the slot")
	})
}

// queued returns a client's handshake that has been started while no slot is free.
func queued() (*handshake, *limiter) {
	slots := new(limiter)
	begin := func(run tlsconf.CallbackRunner) *tlsconf.Handshake {
		return tlsconf.NewClient(nil, nil, 0).Begin("broker.test:9093", run)
	}
	h := newLayer(nil, transport.Link{Wake: func() {}}, begin, slots).handshake
	h.give(nil)
	synctest.Wait()
	return h, slots
}

func TestHandshakeHoldsASlotOnlyWhileItComputes(t *testing.T) {
	leaktest.Check(t)
	synctest.Test(t, func(t *testing.T) {
		h, slots := queued()
		defer h.cancel()
		_, computed := h.take()
		require.False(t, computed, "it ran without a slot")

		slots.leave()
		synctest.Wait()
		hello, _ := h.take()
		assert.NotEmpty(t, hello.output)
		assert.Equal(t, 1, slots.free, "it holds a slot while it waits for the peer")
	})
}

func TestClosedLinkLeavesTheQueue(t *testing.T) {
	leaktest.Check(t)
	// The bubble fails if the goroutine stays.
	synctest.Test(t, func(t *testing.T) {
		h, slots := queued()
		h.cancel()
		synctest.Wait()
		assert.Zero(t, slots.free)
		assert.Empty(t, slots.waiting)
		assert.Empty(t, h.results)
	})
}
