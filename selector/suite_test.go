package selector_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/klink/klink/channel"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/selector"
	"github.com/klink/klink/transport"
)

func TestBothEndsBecomeReadyAndKnowTheirPeer(t *testing.T) {
	leaktest.Check(t)
	onStacks(t, func(t env) {
		r := t.rig(selector.Options{})
		client, server := r.pair(t.stack.ends(t))

		near, far := r.info(client), r.info(server)
		assert.True(t, r.history(client).connected && r.history(server).connected)
		assert.Equal(t, channel.Ready, near.State)
		assert.Equal(t, near.Peer.Local, far.Peer.Remote)
		assert.Equal(t, near.Peer.Remote.String(), near.Peer.Addr)
		assert.Equal(t, far.Peer.Remote.String(), far.Peer.Addr)
		assert.Equal(t, t.stack.stages(), stagesOf(near))
		assert.Equal(t, t.stack.stages()[1:], stagesOf(far))
		require.Equal(t, t.stack.tlsVersion != 0, near.Peer.Encrypted)
		if near.Peer.Encrypted {
			assert.Equal(t, t.stack.tlsVersion, near.Peer.TLS.Version)
		}
		assert.Equal(t, t.stack.sasl, far.Peer.Principal == "alice")
	})
}

func stagesOf(info selector.Info) (stages []linkerr.Stage) {
	for _, timing := range info.Timings {
		stages = append(stages, timing.Stage)
	}
	return stages
}

// exchange sends the payloads both ways at once; the client's are queued before it is ready.
func exchange(t env, r *rig, e ends, payloads []string) {
	client, server := r.open(e)
	r.send(client, payloads...)
	r.awaitReady(server)
	r.send(server, payloads...)
	for _, id := range []string{client, server} {
		requireSame(t, payloads, r.awaitFrames(id, len(payloads)))
		requireSame(t, payloads, r.awaitSent(id, len(payloads)))
	}
}

func TestFramesOfEverySizeCrossInOrder(t *testing.T) {
	leaktest.Check(t)
	var payloads []string
	for _, size := range []int{0, 0, 1, 16 << 10, 64<<10 - 4, 64 << 10, 0, 1<<20 + 1, 200_000, 3} {
		payloads = append(payloads, noise(size))
	}
	onStacks(t, func(t env) { exchange(t, t.rig(smallBuffers), t.stack.ends(t), payloads) })
}

func TestSingleByteReadsAndShortWritesLoseNothing(t *testing.T) {
	leaktest.Check(t)
	onStacks(t, func(t env) {
		exchange(t, t.rig(smallBuffers), t.stack.ends(t, fragmenting), []string{"", "a", noise(1500), "", "z"})
	})
}

func TestManyLinksEchoInOrder(t *testing.T) {
	leaktest.Check(t)
	onStacks(t, func(t env) {
		payloads, clients := numbered(20), numbered(10)
		r, e := t.rig(selector.Options{MaxQueuedSends: len(payloads)}), t.stack.ends(t)
		listener, addr := r.listen(e.serverBuilder())
		r.react = func(got selector.Results) {
			for _, frame := range got.Receives {
				if strings.HasPrefix(frame.ID, listener) {
					require.NoError(t, r.Forward(frame.ID, frame))
				}
			}
		}
		own := func(id string) []string { return append([]string{"link " + id}, payloads[1:]...) }
		builder := selector.WithBuilder(e.clientBuilder())
		for _, id := range clients {
			require.NoError(t, r.Connect(id, addr, builder))
			r.send(id, own(id)...)
		}
		for _, id := range clients {
			assert.Equal(t, own(id), r.awaitFrames(id, len(payloads)))
		}
	})
}

// atEveryStep stops a new link's set-up after each write in turn, and hands the link to test.
func atEveryStep(t env, options selector.Options, test func(r *rig, v *valve, client, server string)) {
	e := t.stack.ends(t)
	for step, more := 0, true; more; step++ {
		r := t.rig(options)
		v := &valve{rig: r, left: step}
		e.belowClient = []transport.Wrapper{v.layer()}
		e.belowServer = e.belowClient
		client, server := r.open(e)
		near, far := r.history(client), r.history(server)
		r.until(func() bool { return near.connected && far.connected && (v.stopped || near.ready && far.ready) })
		more = v.stopped
		test(r, v, client, server)
		require.NoError(t, r.Close())
	}
}

func TestACloseAtAnyStepEndsOnlyThePeerInOneDisconnect(t *testing.T) {
	leaktest.Check(t)
	onStacks(t, func(t env) {
		for _, closer := range []string{"client", "server"} {
			t.run(closer, func(t env) {
				atEveryStep(t, selector.Options{}, func(r *rig, v *valve, closed, survivor string) {
					if closer == "server" {
						closed, survivor = survivor, closed
					}
					r.send(closed, "too late")
					require.NoError(t, r.CloseLink(closed))
					v.open()

					failure := r.awaitEnd(survivor).Err
					r.untilAsleep()
					// A bare close in answer to the first message is all that a peer of another protocol shows.
					causes := []linkerr.Cause{linkerr.Closed, linkerr.PeerNotTLS}
					require.Contains(t, causes, failure.Cause, "%v", failure)
					require.Equal(t, []string{survivor}, r.ended)
					require.Equal(t, []string{"too late"}, r.history(closed).failed)
					require.Empty(t, r.history(survivor).received)
				})
			})
		}
	})
}

func TestTheSelectorSleepsAndClosesCleanlyAtAnyStep(t *testing.T) {
	leaktest.Check(t)
	onStacks(t, func(t env) {
		atEveryStep(t, selector.Options{}, func(r *rig, _ *valve, client, _ string) {
			r.send(client, "queued")
			before := r.spy.waits
			r.pollFor(brief / 4)
			require.Less(t, r.spy.waits-before, 20, "the loop spins")

			require.NoError(t, r.Close())
			r.poll(0)
			require.Equal(t, []string{"queued"}, r.history(client).failed)
			require.Empty(t, r.ended)
		})
	})
}

func TestFramesSentBeforeACloseComeBeforeTheDisconnect(t *testing.T) {
	leaktest.Check(t)
	onStacks(t, func(t env) {
		payloads := append(numbered(10), overflowing, "last")
		options := smallBuffers
		options.OneFramePerPoll = true
		r := t.rig(options)
		client, server := r.pair(t.stack.ends(t))
		r.send(client, payloads...)
		require.NoError(t, r.CloseAfterFlush(client))

		end := r.requireFailure(server, linkerr.StageData, linkerr.Closed)
		assert.True(t, end.Err.Retriable)
		assert.Equal(t, t.stack.tlsVersion != 0, end.Info.Peer.Encrypted, "the peer outlives the stack")
		requireSame(t, payloads, r.history(server).received)
		requireSame(t, payloads, r.history(client).sent)
		assert.Equal(t, []string{server}, r.ended)
	})
}

func TestAMutedLinkYieldsNothingWhileOthersGoOn(t *testing.T) {
	leaktest.Check(t)
	onStacks(t, func(t env) {
		r, e := t.rig(selector.Options{}), t.stack.ends(t)
		client, server := r.open(e)
		require.NoError(t, r.Mute(client))
		require.NoError(t, r.Mute(client))
		r.awaitReady(client)
		r.awaitReady(server)
		r.send(server, "held")
		r.send(client, "sends go on")
		r.awaitFrames(server, 1)

		r.requireWorking(r.pair(e))
		r.requireAsleep()
		assert.Empty(t, r.history(client).received)
		assert.True(t, r.info(client).Muted)

		require.NoError(t, r.Unmute(client))
		assert.Equal(t, []string{"held"}, r.awaitFrames(client, 1))
	})
}

func TestTheSecondFrameOfARecordFollowsAnUnmuteWithoutTheSocket(t *testing.T) {
	leaktest.Check(t)
	onStacks(t, func(t env) {
		r := t.rig(selector.Options{OneFramePerPoll: true, MaxQueuedSends: 2})
		client, server := r.pair(t.stack.ends(t))
		r.send(client, "first", "second")
		require.Len(t, r.awaitFrames(server, 1), 1)
		require.NoError(t, r.Mute(server))
		r.requireAsleep()
		require.Len(t, r.history(server).received, 1)

		require.NoError(t, r.Unmute(server))
		r.poll(0)
		assert.Equal(t, []string{"first", "second"}, r.history(server).received)
	})
}

func TestAnEstablishedLinkOwnsNoGoroutineAndNoBuffer(t *testing.T) {
	leaktest.Check(t)
	onStacks(t, func(t env) {
		r := t.rig(selector.Options{Resolve: selector.SystemResolve})
		running, lent := goleak.IgnoreCurrent(), leaktest.Buffers()
		r.requireWorking(r.pair(t.stack.ends(t)))
		r.requireAsleep()
		r.poll(0)

		assert.NoError(t, goleak.Find(running))
		assert.Equal(t, lent, leaktest.Buffers())
	})
}
