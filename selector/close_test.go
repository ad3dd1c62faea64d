package selector_test

import (
	"errors"
	"io"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/channel"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/selector"
)

func TestAClosedLinkReportsNothingMoreAndFreesItsID(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		for name, closeLink := range map[string]func(*selector.Selector, string) error{
			"CloseLink":       (*selector.Selector).CloseLink,
			"CloseAfterFlush": (*selector.Selector).CloseAfterFlush,
		} {
			t.run(name, func(t env) {
				r := endedWithFrames(t, selector.Options{})
				r.send("a", "late")
				require.NoError(t, closeLink(r.Selector, "a"))
				require.NoError(t, r.Connect("a", r.blackHole()))
				r.untilAsleep()

				want := &history{connected: true, ready: true, received: []string{"0"}, failed: []string{"late"}}
				assert.Equal(t, want, r.history("a"))
				assert.Equal(t, channel.Connecting, r.info("a").State, "the new link keeps the id")
			})
		}
	})
}

func TestLinksMayBeClosedWhileWalkingTheReceives(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		r := t.rig(selector.Options{})
		write(t, r.rawPeer("a"), framed("first", "second"))
		got := r.poll(testTimeout)
		require.Len(t, got.Receives, 2)

		require.NoError(t, r.CloseLink("a"))
		assert.Equal(t, "first", string(got.Receives[0].Payload))
		require.NoError(t, r.Close())
		assert.Equal(t, "second", string(got.Receives[1].Payload))
	})
}

func TestOneFailingCloseDoesNotStopTheOthers(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		r, stuck, closes := t.rig(selector.Options{}), errors.New("stuck"), 0
		failing := over(hooked(func(h *hooks) { h.close = func() error { closes++; return stuck } }))
		peers := []net.Conn{r.rawPeer("a", failing), r.rawPeer("b", failing)}

		assert.ErrorIs(t, r.Close(), stuck)
		assert.Equal(t, 2, closes)
		for _, peer := range peers {
			_, err := peer.Read(make([]byte, 1))
			assert.ErrorIs(t, err, io.EOF)
		}
		_, err := r.Poll(t.Context(), 0)
		assert.ErrorIs(t, err, selector.ErrClosed)
	})
}

func TestCloseAfterFlushBeforeReadyFinishesTheSetUpWithoutReportingIt(t *testing.T) {
	leaktest.Check(t)
	onStacks(t, func(t env) {
		r := t.rig(selector.Options{})
		client, server := r.open(t.stack.ends(t))
		r.send(client, "parting")
		require.NoError(t, r.CloseAfterFlush(client))

		r.requireFailure(server, linkerr.StageData, linkerr.Closed)
		assert.Equal(t, []string{"parting"}, r.history(server).received)
		assert.Equal(t, &history{sent: []string{"parting"}}, r.history(client))
	})
}

func TestCloseAfterFlushBeforeReadyEndsAtTheEarlierDeadline(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		for _, options := range []selector.Options{
			{SetupTimeout: brief, CloseTimeout: time.Hour, Resolve: resolveNever},
			{SetupTimeout: time.Hour, CloseTimeout: brief, Resolve: resolveNever},
		} {
			r := t.rig(options)
			require.NoError(t, r.Connect("a", "broker.test:9092"))
			r.send("a", "unsent")
			require.NoError(t, r.CloseAfterFlush("a"))

			s := r.await("a", func(s *history) bool { return len(s.failed) > 0 })
			assert.Equal(t, &history{failed: []string{"unsent"}}, s)
		}
	})
}

func TestCloseAfterFlushWithNothingToSendDropsASetUpAtOnce(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		r := t.rig(selector.Options{})
		r.rawPeer("a", selector.WithBuilder(tlsOnly.ends(t).clientBuilder()))
		before := leaktest.Descriptors()
		require.NoError(t, r.CloseAfterFlush("a"))
		assert.Equal(t, before-1, leaktest.Descriptors())
	})
}

// Closing a socket with unread input resets it, which drops what the kernel has yet to send.
func TestCloseAfterFlushDeliversToAPeerThatWritesBeforeItReads(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		for _, payload := range []string{noise(20_000), overflowing} {
			r := t.rig(smallBuffers)
			peer := r.rawPeer("a")
			require.NoError(t, peer.SetWriteBuffer(smallBuffers.SendBuffer))
			r.send("a", payload)
			require.NoError(t, r.CloseAfterFlush("a"))

			var heard []byte
			var writeErr, readErr error
			var done atomic.Bool
			go func() {
				_, writeErr = io.WriteString(peer, framed(overflowing))
				heard, readErr = io.ReadAll(peer)
				done.Store(true)
				r.Wakeup()
			}()
			r.until(done.Load)
			require.NoError(t, errors.Join(writeErr, readErr))
			requireSame(t, []string{framed(payload)}, []string{string(heard)})
			assert.Empty(t, r.history("a").received)
		}
	})
}

func TestAFlushedLinkKeepsItsSocketUntilThePeerClosesOrTimeIsUp(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		for _, timeout := range []time.Duration{time.Hour, brief} {
			r := t.rig(selector.Options{CloseTimeout: timeout})
			peer := r.rawPeer("a")
			before := leaktest.Descriptors()
			require.NoError(t, r.CloseAfterFlush("a"))
			r.requireAsleep()
			if timeout == time.Hour {
				require.Equal(t, before, leaktest.Descriptors())
				require.NoError(t, peer.CloseWrite())
			}
			r.spy.beforeBlocking = func() {
				if leaktest.Descriptors() < before {
					r.Wakeup()
				}
			}
			r.until(func() bool { return leaktest.Descriptors() < before })
			assert.Empty(t, r.ended)
		}
	})
}

func TestCloseAfterFlushServesAPeerThatHasStoppedWriting(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		r := t.rig(smallBuffers)
		peer := r.rawPeer("a")
		require.NoError(t, peer.CloseWrite())
		r.send("a", overflowing)
		require.NoError(t, r.CloseAfterFlush("a"))
		r.untilAsleep()
		r.requireAsleep()

		arrived := make(chan []byte, 1)
		go func() {
			all, _ := io.ReadAll(peer)
			arrived <- all
			r.Wakeup()
		}()
		r.until(func() bool { return len(arrived) > 0 })
		assert.Len(t, <-arrived, len(framed(overflowing)))
	})
}
