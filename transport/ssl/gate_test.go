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

func TestGateLeavesOneCoreFree(t *testing.T) {
	leaktest.Check(t)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for cores, slots := range map[int]int{1: 1, 2: 1, 8: 7} {
		runtime.GOMAXPROCS(cores)
		assert.Equal(t, slots, newGate().free)
	}
}

func TestSlotIsLostWhenItsLeaseEnds(t *testing.T) {
	leaktest.Check(t)
	synctest.Test(t, func(t *testing.T) {
		turns, start := &gate{free: 1}, time.Now()
		stuck, next := &slot{gate: turns, ctx: t.Context()}, &slot{gate: turns, ctx: t.Context()}
		require.True(t, stuck.acquire())
		require.True(t, next.acquire())
		assert.Equal(t, lease, time.Since(start))

		stuck.release()
		assert.Zero(t, turns.free, "a late release freed another's slot")
		next.release()
		assert.Equal(t, 1, turns.free)
	})
}

func TestSlotIsFreeDuringACallback(t *testing.T) {
	leaktest.Check(t)
	synctest.Test(t, func(t *testing.T) {
		s := &slot{gate: &gate{free: 1}, ctx: t.Context()}
		require.True(t, s.acquire())
		s.without(func() { assert.Equal(t, 1, s.gate.free) })
		assert.Zero(t, s.gate.free)
		s.release()
	})
}

func TestTheOldestHandshakeGoesFirstAndReportsItsWait(t *testing.T) {
	leaktest.Check(t)
	synctest.Test(t, func(t *testing.T) {
		g, waited := &gate{free: 1}, make(chan time.Duration, 1)
		old := &slot{gate: g, ctx: t.Context(), queued: func() func() {
			start := time.Now()
			return func() { waited <- time.Since(start) }
		}}
		require.True(t, old.acquire())
		old.release()
		for range 5 {
			go (&slot{gate: g, ctx: t.Context()}).acquire()
		}
		synctest.Wait()

		require.True(t, old.acquire())
		assert.Equal(t, lease, <-waited, "it waited for more than the handshake that had the slot")
	})
}

// queued returns a client's handshake that has been started behind a full gate.
func queued() (*handshake, *gate) {
	turns := new(gate)
	begin := func(foreign tlsconf.Foreign) *tlsconf.Handshake {
		return tlsconf.NewClient(nil, nil, 0).Begin("broker.test:9093", foreign)
	}
	h := newLayer(nil, transport.Link{Wake: func() {}}, begin, turns).handshake
	h.give(nil)
	synctest.Wait()
	return h, turns
}

func TestHandshakeHoldsASlotOnlyWhileItComputes(t *testing.T) {
	leaktest.Check(t)
	synctest.Test(t, func(t *testing.T) {
		h, turns := queued()
		defer h.cancel()
		_, computed := h.take()
		require.False(t, computed, "it passed a full gate")

		turns.leave()
		synctest.Wait()
		hello, _ := h.take()
		assert.NotEmpty(t, hello.output)
		assert.Equal(t, 1, turns.free, "it holds a slot while it waits for the peer")
	})
}

func TestClosedLinkLeavesTheQueue(t *testing.T) {
	leaktest.Check(t)
	// The bubble fails if the goroutine stays.
	synctest.Test(t, func(t *testing.T) {
		h, turns := queued()
		h.cancel()
		synctest.Wait()
		assert.Zero(t, turns.free)
		assert.Empty(t, turns.waiting)
		assert.Empty(t, h.turns)
	})
}
