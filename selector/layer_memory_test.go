package selector_test

import (
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/selector"
	"github.com/klink/klink/transport"
)

// holding gives a link a layer that claims to hold so many bytes.
func holding(bytes int) selector.LinkOption {
	return over(hooked(func(h *hooks) {
		h.status = func(want transport.Interest) transport.Status {
			status := h.Layer.Status(want)
			status.Held += bytes
			return status
		}
	}))
}

func TestTheLinkWhoseLayersHoldMostIsEvictedAtFourBudgets(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		r := t.rig(selector.Options{})
		for _, mib := range []int{300, 500, 200} {
			r.rawPeer(strconv.Itoa(mib), holding(mib<<20))
		}
		r.untilAsleep()
		require.Empty(t, r.ended)

		r.rawPeer("100", holding(100<<20))
		assert.True(t, r.requireFailure("500", linkerr.StageData, linkerr.Closed).Err.Retriable)
		require.NoError(t, r.CloseLink("300"))
		assert.Equal(t, 300<<20, r.HeldByLayers())
		assert.Equal(t, []string{"500"}, r.ended)
	})
}

func TestBlockedLinksHoldLittleOnceLayersHoldABudget(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		const others = 257 << 20
		r := t.rig(smallBuffers)
		r.rawPeer("others", holding(others))
		client, server := r.pair(saslOnTLS.ends(t))
		require.NoError(t, r.Mute(server))
		payloads := slices.Repeat([]string{overflowing}, 2)
		r.send(client, payloads...)
		r.untilAsleep()
		assert.Positive(t, r.HeldByLayers()-others)
		assert.LessOrEqual(t, r.HeldByLayers()-others, 32<<10)

		require.NoError(t, r.Unmute(server))
		requireSame(t, payloads, r.awaitFrames(server, len(payloads)))
		r.untilAsleep()
		assert.Equal(t, others, r.HeldByLayers())
	})
}
