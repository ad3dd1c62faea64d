package selector_test

import (
	"math"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/channel"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/selector"
	"github.com/klink/klink/transport"
)

func TestASendBeyondTheQueueIsRefusedAndTheLinkUnharmed(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		for setting, room := range map[int]int{0: 1, 3: 3} {
			r := t.rig(selector.Options{MaxQueuedSends: setting})
			client, server := r.pair(t.stack.ends(t))
			r.send(client, numbered(room)...)
			assert.ErrorIs(t, r.Send(client, []byte("one too many")), selector.ErrBusy)
			assert.Equal(t, room, r.info(client).QueuedSends)

			assert.Equal(t, numbered(room), r.awaitFrames(server, room))
			r.requireWorking(client, server)
		}
	})
}

func TestSendDoesNoIOAndQueuedFramesShareAWrite(t *testing.T) {
	leaktest.Check(t)
	onStacks(t, func(t env) {
		writes := 0
		e := t.stack.ends(t)
		e.belowClient = []transport.Wrapper{hooked(func(h *hooks) {
			h.write = func(p []byte) (int, error) { writes++; return h.Layer.Write(p) }
		})}
		r := t.rig(selector.Options{MaxQueuedSends: 100})
		client, server := r.pair(e)
		writes = 0

		r.send(client, numbered(100)...)
		assert.Zero(t, writes)
		r.awaitFrames(server, 100)
		assert.Equal(t, 1, writes)
	})
}

func TestSentHandsBackTheCallersOwnBytes(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		r, payload := t.rig(selector.Options{}), []byte("mine")
		r.rawPeer("a")
		require.NoError(t, r.Send("a", payload))
		got := r.poll(testTimeout)
		require.Len(t, got.Sent, 1)
		assert.Same(t, &payload[0], &got.Sent[0].Payload[0])
	})
}

func TestASendIsNotSentUntilItsLastByteReachesTheKernel(t *testing.T) {
	leaktest.Check(t)
	onStacks(t, func(t env) {
		r, e := t.rig(selector.Options{}), t.stack.ends(t)
		v := &valve{rig: r, left: math.MaxInt}
		e.belowClient = []transport.Wrapper{v.layer()}
		client, _ := r.pair(e)
		v.left = 1
		r.send(client, "in two halves")
		r.requireAsleep()
		require.Empty(t, r.history(client).sent)

		v.open()
		r.awaitSent(client, 1)
	})
}

// TLS flushes when it reads, so a send can end after the visit's write, with no event left to come.
func TestASendWhoseLastBytesLeaveDuringAReadIsSent(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		full := false
		r, e := t.rig(selector.Options{}), tlsOnly.ends(t)
		e.belowClient = []transport.Wrapper{hooked(func(h *hooks) {
			h.read = func(p []byte) (int, error) { full = false; return h.Layer.Read(p) }
			h.write = func(p []byte) (int, error) {
				if full {
					return 0, transport.ErrWouldBlock
				}
				return h.Layer.Write(p)
			}
		})}
		client, server := r.pair(e)
		r.requireWorking(client, server)
		full = true
		r.send(client, "held in TLS")
		r.send(server, "makes room")

		r.awaitFrames(server, 2)
		assert.Len(t, r.history(client).sent, 2)
	})
}

func TestEverySendIsHandedBackOnceAndInOrderHoweverTheLinkEnds(t *testing.T) {
	leaktest.Check(t)
	endings := map[string]func(r *rig, client, server string) error{
		"CloseLink":       func(r *rig, client, _ string) error { return r.CloseLink(client) },
		"CloseAfterFlush": func(r *rig, client, _ string) error { return r.CloseAfterFlush(client) },
		"Close":           func(r *rig, _, _ string) error { return r.Close() },
		"peer":            func(r *rig, _, server string) error { return r.CloseLink(server) },
	}
	onStacks(t, func(t env) {
		for name, end := range endings {
			t.run(name, func(t env) {
				options := smallBuffers
				options.CloseTimeout = brief
				r := t.rig(options)
				client, server := r.pair(t.stack.ends(t))
				require.NoError(t, r.Mute(server))
				r.send(client, "fits")
				r.awaitSent(client, 1)
				r.send(client, overflowing, "behind it")
				r.untilAsleep()

				require.NoError(t, end(r, client, server))
				s := r.history(client)
				r.until(func() bool { return len(s.failed) >= 2 })
				again, _ := r.Poll(t.Context(), 0)
				r.record(again)
				requireSame(t, []string{"fits"}, s.sent)
				requireSame(t, []string{overflowing, "behind it"}, s.failed)
				assert.Equal(t, name == "peer", s.end != nil)
			})
		}
	})
}

// endedWithFrames returns a rig whose link "a" has failed after frames 0, 1 and 2, and has handed over one.
func endedWithFrames(t env, options selector.Options) *rig {
	options.OneFramePerPoll = true
	r := t.rig(options)
	write(t, r.rawPeer("a"), framed(numbered(3)...)+header(-1))
	r.awaitFrames("a", 1)
	require.Equal(t, channel.Closed, r.info("a").State)
	return r
}

func TestASendToAnEndedLinkFailsAndLosesNoReceivedFrame(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		r := endedWithFrames(t, selector.Options{})
		assert.ErrorIs(t, r.Connect("a", refusingAddr(t.T)), selector.ErrDuplicateID)
		require.NoError(t, r.Mute("a"))
		r.send("a", "late")
		r.requireAsleep()
		assert.Equal(t, []string{"late"}, r.history("a").failed)

		require.NoError(t, r.Unmute("a"))
		r.requireFailure("a", linkerr.StageData, linkerr.Protocol)
		assert.Equal(t, numbered(3), r.history("a").received)
	})
}

func TestAFailedWriteKeepsTheFramesThatCameBeforeIt(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		r := t.rig(selector.Options{})
		peer := r.rawPeer("a", over(hooked(func(h *hooks) {
			h.write = func([]byte) (int, error) { return 0, syscall.EPIPE }
		})))
		require.NoError(t, r.Mute("a"))
		write(t, peer, framed("last words"))
		r.requireAsleep()
		r.send("a", "x")
		require.NoError(t, r.Unmute("a"))

		assert.ErrorIs(t, r.awaitEnd("a").Err, syscall.EPIPE)
		assert.Equal(t, []string{"last words"}, r.history("a").received)
	})
}
