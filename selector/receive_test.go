package selector_test

import (
	"errors"
	"io"
	"net"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/selector"
	"github.com/klink/klink/transport"
)

func TestTheFrameLimitIsInclusive(t *testing.T) {
	leaktest.Check(t)
	onStacks(t, func(t env) {
		r := t.rig(selector.Options{MaxFrameSize: 10, MaxQueuedSends: 2})
		client, server := r.pair(t.stack.ends(t))
		r.send(client, noise(10), noise(11))

		r.requireFailure(server, linkerr.StageData, linkerr.FrameTooLarge)
		assert.Equal(t, []string{noise(10)}, r.history(server).received)
	})
}

func allocatedBy(work func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestABadFirstAnswerIsNamedAndCostsNoMemory(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		for answer, want := range map[string]linkerr.Cause{
			"\x15\x03\x03\x00\x02\x02\x50": linkerr.PeerSpeaksTLS,
			"HTTP/1.1 400 Bad Request\r\n": linkerr.PeerNotKafka,
			header(-2):                     linkerr.PeerNotKafka,
			header(100<<20 + 1):            linkerr.FrameTooLarge,
			// The default limit allows this length, but the bytes never come.
			header(100<<20) + noise(20_000): linkerr.Closed,
		} {
			r := t.rig(selector.Options{})
			peer := r.rawPeer("a")
			write(t, peer, answer)
			require.NoError(t, peer.Close())

			assert.Less(t, allocatedBy(func() { r.requireFailure("a", linkerr.StageData, want) }), uint64(4<<20))
		}
	})
}

func TestHalfAFrameDoesNotDelayTheDisconnect(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		stream := framed("whole", "cut short")
		for cut := len(framed("whole")); cut < len(stream); cut++ {
			r := t.rig(selector.Options{})
			peer := r.rawPeer("a")
			write(t, peer, stream[:cut])
			require.NoError(t, peer.Close())

			end := r.requireFailure("a", linkerr.StageData, linkerr.Closed)
			assert.Equal(t, cut > len(framed("whole")), errors.Is(end.Err, io.ErrUnexpectedEOF))
			assert.Equal(t, []string{"whole"}, r.history("a").received)
		}
	})
}

func TestInfoStillKnowsTheSenderOfALinksLastFrame(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		r := t.rig(selector.Options{})
		write(t, r.rawPeer("a"), framed("last")+header(-1))
		sender := r.info("a").Peer
		require.NotZero(t, sender)
		r.awaitFrames("a", 1)

		info, inUse := r.Info("a")
		assert.False(t, inUse)
		assert.Equal(t, sender, info.Peer)
		r.poll(0)
		info, _ = r.Info("a")
		assert.Zero(t, info)
	})
}

func TestACloseAtTheFirstRequestSuggestsALogin(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		const metadataRequest = "\x00\x03\x00\x01\x00\x00\x00\x01\x00\x00\xff\xff\xff\xff"
		for s, want := range map[stack]linkerr.Cause{t.stack: linkerr.PeerRequiresSASL, saslOnly: linkerr.Closed} {
			r := t.rig(selector.Options{})
			client, server := r.pair(s.ends(t))
			r.send(client, metadataRequest)
			r.awaitFrames(server, 1)
			require.NoError(t, r.CloseLink(server))
			assert.Equal(t, want, r.awaitEnd(client).Err.Cause)
		}
	})
}

func TestARetainedPayloadOutlivesPollsAndTheSelector(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		r, lent := t.rig(selector.Options{}), leaktest.Buffers()
		peer := r.rawPeer("a")
		write(t, peer, framed("kept"))
		kept := r.poll(testTimeout).Receives[0]
		kept.Retain()
		write(t, peer, framed(numbered(100)...))
		r.awaitFrames("a", 101)
		require.NoError(t, r.Close())

		assert.Equal(t, "kept", string(kept.Payload))
		assert.Equal(t, lent+1, leaktest.Buffers())
		var elsewhere sync.WaitGroup
		elsewhere.Go(kept.Release)
		elsewhere.Wait()
	})
}

func TestForwardKeepsThePayloadWithoutACopy(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		r := t.rig(selector.Options{})
		v := &valve{rig: r}
		r.rawPeer("out", over(v.layer()))
		write(t, r.rawPeer("in"), framed("passed on"))
		received := r.poll(testTimeout).Receives[0]
		require.NoError(t, r.Forward("out", received))
		require.ErrorIs(t, r.Forward("out", received), selector.ErrBusy)
		r.untilAsleep()

		v.open()
		r.react = func(got selector.Results) {
			for _, sent := range got.Sent {
				assert.Same(t, &received.Payload[0], &sent.Payload[0])
			}
		}
		assert.Equal(t, []string{"passed on"}, r.awaitSent("out", 1))
	})
}

// endless has input for ever, and never needs its socket.
func endless(pattern string) selector.LinkOption {
	return over(hooked(func(h *hooks) {
		rest := pattern
		h.status = func(want transport.Interest) transport.Status {
			return transport.Status{Input: want&transport.Read != 0}
		}
		h.read = func(p []byte) (int, error) {
			if rest == "" {
				rest = pattern
			}
			n := copy(p, rest)
			rest = rest[n:]
			return n, nil
		}
	}))
}

func TestAFloodOnOneLinkHoldsUpNoOther(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		for size, most := range map[int]int{4: 1024, 8<<10 - 4: 128, 128<<10 - 4: 8} {
			r := t.rig(selector.Options{})
			client, server := r.pair(t.stack.ends(t))
			r.react = func(got selector.Results) {
				flood := slices.DeleteFunc(slices.Clone(got.Receives), func(e selector.Receive) bool {
					return e.ID != "flood"
				})
				require.LessOrEqual(t, len(flood), most)
			}
			r.rawPeer("flood", endless(strings.Repeat(framed(noise(size)), 2*most)))
			r.requireWorking(client, server)
			assert.NotEmpty(t, r.history("flood").received)
		}
	})
}

func TestALinkIsNotReadWhileItsFramesWait(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		r, lent := t.rig(selector.Options{OneFramePerPoll: true}), leaktest.Buffers()
		const batch = 2000
		r.rawPeer("flood", endless(framed(numbered(batch)...)))
		r.awaitFrames("flood", 20)
		assert.LessOrEqual(t, leaktest.Buffers()-lent, int64(batch))
	})
}

func TestACallerWhoAlwaysSendsStillReceives(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		r := t.rig(selector.Options{})
		r.rawPeer("sink", over(hooked(func(h *hooks) { h.write = func(p []byte) (int, error) { return len(p), nil } })))
		write(t, r.rawPeer("a"), framed("heard"))
		r.send("sink", "x")
		r.react = func(selector.Results) { r.send("sink", "x") }
		r.awaitFrames("a", 1)
	})
}

func TestOneFramePerPollIsPerLink(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		r := t.rig(selector.Options{OneFramePerPoll: true})
		for _, peer := range []net.Conn{r.rawPeer("a"), r.rawPeer("b")} {
			write(t, peer, framed(numbered(10)...))
		}
		most := 0
		r.react = func(got selector.Results) {
			most = max(most, len(got.Receives))
			require.False(t, len(got.Receives) == 2 && got.Receives[0].ID == got.Receives[1].ID)
		}
		assert.Equal(t, numbered(10), r.awaitFrames("a", 10))
		assert.Equal(t, numbered(10), r.awaitFrames("b", 10))
		assert.Equal(t, 2, most)
	})
}

func TestOnlyABareCloseSuggestsAMissingLogin(t *testing.T) {
	leaktest.Check(t)
	const metadataRequest = "\x00\x03\x00\x00\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00"
	onPollers(t, func(t env) {
		for reply, cause := range map[string]linkerr.Cause{
			"":                             linkerr.PeerRequiresSASL,
			header(100) + "half a reply":   linkerr.Closed,
			"\x15\x03\x03\x00\x02\x02\x50": linkerr.PeerSpeaksTLS,
		} {
			r := t.rig(selector.Options{MaxFrameSize: 512 << 20})
			peer := r.rawPeer("a")
			r.send("a", metadataRequest)
			r.awaitSent("a", 1)
			write(t, peer, reply)
			require.NoError(t, peer.CloseWrite())
			assert.Equal(t, cause, r.awaitEnd("a").Err.Cause)
		}
	})
}
