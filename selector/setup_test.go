package selector_test

import (
	"net/netip"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/internal/socket"
	"github.com/klink/klink/internal/socket/setups"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/selector"
)

func TestManyConnectsDialAFewInEachPollAndInOrder(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		const links, closedInLine, mostInAPoll = 200, 150, 2 * 16
		r := t.rig(selector.Options{})
		var dialled, want []int
		r.SetDial(func(addr netip.AddrPort, _ socket.Buffers) (socket.Conn, bool, error) {
			dialled = append(dialled, int(addr.Port()))
			return nil, false, syscall.ECONNREFUSED
		})
		for port := 1; port <= links; port++ {
			require.NoError(t, r.Connect(strconv.Itoa(port), "127.0.0.1:"+strconv.Itoa(port)))
			want = append(want, port)
		}
		r.poll(time.Minute)
		require.NoError(t, r.CloseLink(strconv.Itoa(closedInLine)))
		for before := 0; len(r.ended) < links-1; r.poll(time.Minute) {
			require.Greater(t, len(dialled), before, "a poll waited while links were in line")
			assert.LessOrEqual(t, len(dialled)-before, mostInAPoll)
			before = len(dialled)
		}
		assert.Equal(t, slices.Delete(want, closedInLine-1, closedInLine), dialled)
	})
}

func TestAHostThatNeverAnswersHoldsUpNoOther(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		r := t.rig(selector.Options{SetupTimeout: time.Hour})
		r.SetSetupLimits(setups.Limits{PerAddress: 4, Overall: 2})
		hole := r.blackHole()
		for _, id := range numbered(20) {
			require.NoError(t, r.Connect(id, hole))
		}
		r.requireWorking(r.pair(t.stack.ends(t)))
		assert.Empty(t, r.ended)
	})
}

func TestTheLinksQueuedForAHostThatNeverAnswersFailWithTheFirst(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		r := t.rig(selector.Options{SetupTimeout: 10 * brief})
		r.SetSetupLimits(setups.Limits{PerAddress: 1, Overall: 1})
		hole := r.blackHole()
		for _, id := range numbered(20) {
			require.NoError(t, r.Connect(id, hole))
		}
		for _, id := range numbered(20) {
			assert.True(t, r.requireFailure(id, linkerr.StageTCP, linkerr.Timeout).Err.Retriable)
		}
		assert.ErrorContains(t, r.history("19").end.Err, "not dialled")
	})
}

func TestAWaitInALayersQueueDoesNotCountAgainstTheSetUp(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		const timeout = 10 * brief
		r := t.rig(selector.Options{SetupTimeout: timeout})
		var done func()
		r.rawPeer("a", over(hooked(func(h *hooks) {
			done, h.prepare = h.link.Queued(), func(time.Time) (bool, error) { return false, nil }
		})))
		r.pollFor(2 * timeout)
		require.Empty(t, r.ended)
		done()
		assert.ErrorIs(t, r.awaitEnd("a").Err, linkerr.Timeout)
	})
}
