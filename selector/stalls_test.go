package selector_test

import (
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/selector"
	"github.com/klink/klink/transport"
)

// shortOfMemory has a budget that one frame uses up, and a FrameTimeout that the test expects to expire.
func shortOfMemory() selector.Options {
	options := smallBuffers
	options.MemoryBudget, options.FrameTimeout = 1, brief
	return options
}

func TestAPausedLinkIsNotEvictedForABlockedSend(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		r := t.rig(shortOfMemory())
		release := r.spend(t)
		peer := r.rawPeer("a")
		write(t, peer, framed("waits"))
		r.awaitPaused("a")
		r.send("a", overflowing)
		r.pollFor(4 * brief)
		require.Empty(t, r.ended)

		release()
		go io.Copy(io.Discard, peer) //nolint:errcheck // It ends with the close.
		r.awaitFrames("a", 1)
		r.awaitSent("a", 1)
	})
}

func TestAPausedLinkIsEvictedIfItsOwnUnreadRepliesFillTheBudget(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		r := t.rig(shortOfMemory())
		r.react = func(got selector.Results) {
			for _, request := range got.Receives {
				require.NoError(t, r.Forward("a", request))
			}
		}
		writeAsync(t, r.rawPeer("a"), framed(overflowing, overflowing))
		assert.ErrorContains(t, r.requireFailure("a", linkerr.StageData, linkerr.Timeout).Err, "to read a frame")
	})
}

func TestASendThatALayerHoldsBackDoesNotCountAgainstThePeer(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		r := t.rig(shortOfMemory())
		r.spend(t)
		write(t, r.rawPeer("paused"), framed("waits"))
		r.awaitPaused("paused")
		r.rawPeer("held", over(hooked(func(h *hooks) {
			h.write = func([]byte) (int, error) { return 0, transport.ErrWouldBlock }
			h.status = func(want transport.Interest) transport.Status { return h.Layer.Status(want &^ transport.Write) }
		})))
		r.send("held", "request")
		r.pollFor(4 * brief)
		assert.Empty(t, r.ended)
	})
}

func TestAClientThatStopsInARenewalCannotHoldAReplyForEver(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		r := t.rig(shortOfMemory())
		r.spend(t)
		write(t, r.rawPeer("paused"), framed("waits"))
		r.awaitPaused("paused")
		renewing := over(hooked(func(h *hooks) {
			h.write = func([]byte) (int, error) { return 0, transport.ErrWouldBlock }
			h.status = func(transport.Interest) transport.Status { return h.Layer.Status(transport.Read) }
		}))
		require.NoError(t, r.Register("client", dial(t.T, listenLoopback(t.T).Addr().String()), renewing))
		r.send("client", "reply")
		r.requireFailure("client", linkerr.StageData, linkerr.Timeout)
	})
}

func TestASmallerLargeFrameDoesNotWaitForEveryStalledPeer(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		r := t.rig(selector.Options{MemoryBudget: 1})
		for _, id := range numbered(6) {
			write(t, r.rawPeer(id), header(100<<20)+"stalls")
			r.untilInside(func() bool { return r.Paused(id) || r.Overdrawn(id) })
		}
		writeAsync(t, r.rawPeer("smaller"), framed(noise(3<<20)))
		r.awaitPaused("smaller")

		for range 2 {
			for _, id := range numbered(6) {
				if r.Overdrawn(id) {
					require.NoError(t, r.CloseLink(id))
				}
			}
			r.poll(0)
		}
		r.awaitFrames("smaller", 1)
	})
}
