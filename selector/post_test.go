package selector_test

import (
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/observe"
	"github.com/klink/klink/selector"
)

func TestPostedFunctionsRunInOrderAndEndTheWait(t *testing.T) {
	const goroutines, each = 8, 200
	leaktest.Check(t)
	onPollers(t, func(t env) {
		r := t.rig(selector.Options{})
		ran, total := make([]int, goroutines), 0
		var posting sync.WaitGroup
		for g := range goroutines {
			posting.Go(func() {
				for i := range each {
					assert.NoError(t, r.Post(func() {
						assert.Equal(t, i, ran[g])
						ran[g]++
						total++
					}))
				}
			})
		}
		r.until(func() bool { return total == goroutines*each })
		posting.Wait()
		r.requireAsleep()
	})
}

func TestAPostedFunctionRunsOnlyAfterADisconnectHasBeenReturned(test *testing.T) {
	leaktest.Check(test)
	t := onOnePoller(test)
	ran := false
	var r *rig
	var options selector.Options
	options.Trace.Closed = func(observe.Event) {
		assert.NoError(t, r.Post(func() {
			ran = true
			assert.NotNil(t, r.history("a").end)
		}))
	}
	r = t.rig(options)
	require.NoError(t, r.rawPeer("a").Close())
	r.until(func() bool { return ran })
}

func TestAPostedFunctionThatPanicsLeavesTheRestToTheNextPoll(t *testing.T) {
	leaktest.Check(t)
	r := onOnePoller(t).rig(selector.Options{})
	ran := 0
	require.NoError(t, r.Post(func() { ran++; panic("the caller's fault") }))
	require.NoError(t, r.Post(func() { ran += 10 }))
	assert.PanicsWithValue(t, "the caller's fault", func() { r.poll(testTimeout) })
	r.poll(testTimeout)
	assert.Equal(t, 11, ran)
	assert.ErrorIs(t, r.Post(nil), linkerr.Config)
}

func TestEveryPostedFunctionRunsBeforePollSaysClosed(t *testing.T) {
	leaktest.Check(t)
	r := onOnePoller(t).rig(selector.Options{})
	var refusal error
	require.NoError(t, r.Post(func() { assert.NoError(t, r.Close()) }))
	require.NoError(t, r.Post(func() { refusal = r.Send("a", nil) }))
	_, err := r.Poll(t.Context(), testTimeout)
	assert.ErrorIs(t, err, selector.ErrClosed)
	assert.ErrorIs(t, refusal, selector.ErrClosed)
	assert.ErrorIs(t, r.Post(func() { t.Error("a function ran that Post had refused") }), selector.ErrClosed)
	_, err = r.Poll(t.Context(), testTimeout)
	assert.ErrorIs(t, err, selector.ErrClosed)
}

func TestCloseFromAnotherGoroutineEndsAWaitingPoll(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		r := t.rig(selector.Options{Resolve: resolveNever})
		require.NoError(t, r.Connect("a", "broker.test:9092"))
		r.send("a", "never sent")
		closed := make(chan error, 1)
		r.spy.beforeBlocking = sync.OnceFunc(func() { go func() { closed <- r.Close() }() })

		got := r.poll(time.Hour)
		assert.Len(t, got.FailedSends, 1)
		_, err := r.Poll(t.Context(), time.Hour)
		assert.ErrorIs(t, err, selector.ErrClosed)
		assert.NoError(t, <-closed)
	})
}

// The race detector does most of the checking here.
func TestCloseFromAnotherGoroutineWhileTheOwnerUsesItsResults(test *testing.T) {
	leaktest.Check(test)
	t := onOnePoller(test)
	for rounds := range 40 {
		r := t.rig(selector.Options{MaxQueuedSends: 8})
		r.SetCloseWait(0)
		client, _ := r.pair(t.stack.ends(t))
		r.send(client, "one", "two", "six")
		held, closed := 3, make(chan error, 1)
		for polls := 0; ; polls++ {
			got, err := r.Poll(t.Context(), testTimeout)
			if err != nil {
				require.ErrorIs(t, err, selector.ErrClosed)
				break
			}
			if polls == rounds {
				go func() { closed <- r.Close() }()
			}
			held -= len(got.Sent) + len(got.FailedSends)
			for _, frame := range got.Receives {
				runtime.Gosched()
				frame.Retain()
				if r.Forward(frame.ID, frame) == nil {
					held++
				}
				frame.Release()
				require.Contains(t, []string{"one", "two", "six"}, string(frame.Payload))
			}
		}
		require.NoError(t, <-closed)
		assert.Zero(t, held, "sends that were not handed back once")
	}
}
