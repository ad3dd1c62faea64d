package selector_test

import (
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/channel"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/selector"
	"github.com/klink/klink/selector/internal/poller"
	"github.com/klink/klink/transport"
	"github.com/klink/klink/transport/plaintext"
)

const (
	// testTimeout ends a test that hangs. Polls wait this long, so that a lost wake-up fails a test.
	testTimeout = 30 * time.Second
	// brief is a timeout that a test expects to expire.
	brief = 20 * time.Millisecond
)

// spyPoller counts waits, and fails on demand.
type spyPoller struct {
	poller.Poller
	waits              int
	waitErr, changeErr error
	// beforeBlocking runs ahead of each wait that can block.
	beforeBlocking func()
	// blind withholds the events.
	blind bool
	// enough is the argument of the last Wait.
	enough int
}

func (p *spyPoller) Wait(timeout time.Duration, enough int) ([]poller.Event, error) {
	p.enough = enough
	if p.waits++; p.waitErr != nil {
		return nil, p.waitErr
	}
	if timeout > 0 && p.beforeBlocking != nil {
		p.beforeBlocking()
	}
	events, err := p.Poller.Wait(timeout, enough)
	if p.blind {
		events = nil
	}
	return events, err
}

func (p *spyPoller) Change(fd int, from, to transport.Interest) error {
	if p.changeErr != nil && to != 0 {
		return p.changeErr
	}
	return p.Poller.Change(fd, from, to)
}

// history is everything that polls have reported for one id.
type history struct {
	connected, ready       bool
	sent, received, failed []string
	end                    *selector.Disconnect
}

// rig is a selector that records each link's history, and fails the test if a result comes out of order.
type rig struct {
	*selector.Selector
	t         *testing.T
	spy       *spyPoller
	histories map[string]*history
	// ended has the ids in the order of their disconnects.
	ended []string
	// react, if set, sees each poll's results while their payloads are valid.
	react     func(selector.Results)
	listeners int
}

// env is one cell of the test matrix.
type env struct {
	*testing.T
	newPoller func() (poller.Poller, error)
	stack     stack
}

// onPollers runs test over the plaintext stack on each poller.
func onPollers(t *testing.T, test func(t env)) {
	t.Run("native", func(t *testing.T) { test(env{t, poller.New, stacks[0]}) })
	if runtime.GOOS != "linux" {
		return // Elsewhere the two are the same.
	}
	t.Run("portable", func(t *testing.T) { test(env{t, poller.NewPortable, stacks[0]}) })
}

// onStacks runs test over every stack on each poller.
func onStacks(t *testing.T, test func(t env)) {
	onPollers(t, func(t env) {
		for _, t.stack = range stacks {
			t.run(t.stack.name, test)
		}
	})
}

func (e env) run(name string, test func(t env)) {
	e.Run(name, func(t *testing.T) { test(env{t, e.newPoller, e.stack}) })
}

// rig returns a selector whose links are plaintext unless they are given a builder.
func (e env) rig(options selector.Options) *rig {
	r := &rig{t: e.T, spy: &spyPoller{}, histories: map[string]*history{}}
	var err error
	r.Selector, err = selector.NewOn(channel.Stack(plaintext.New), options, func() (p poller.Poller, err error) {
		r.spy.Poller, err = e.newPoller()
		return r.spy, err
	})
	require.NoError(e, err)
	e.Cleanup(func() { assert.NoError(e, r.Close()) })
	return r
}

func (r *rig) history(id string) *history {
	if r.histories[id] == nil {
		r.histories[id] = &history{}
	}
	return r.histories[id]
}

func (r *rig) poll(timeout time.Duration) selector.Results {
	r.t.Helper()
	got, err := r.Poll(r.t.Context(), timeout)
	require.NoError(r.t, err)
	r.record(got)
	if r.react != nil {
		r.react(got)
	}
	return got
}

func (r *rig) record(got selector.Results) {
	open := func(id string) *history {
		require.Nil(r.t, r.history(id).end, "%s has linkEvent after its disconnect", id)
		return r.history(id)
	}
	for _, e := range got.Connected {
		s := open(e.ID)
		require.False(r.t, s.connected || s.ready, "%s connected twice, or after Ready", e.ID)
		s.connected = true
	}
	for _, e := range got.Ready {
		s := open(e.ID)
		require.False(r.t, s.ready, "%s was ready twice", e.ID)
		s.ready = true
	}
	for _, e := range got.Sent {
		s := open(e.ID)
		require.Empty(r.t, s.failed, "%s sent a frame after one had failed", e.ID)
		s.sent = append(s.sent, string(e.Payload))
	}
	for _, e := range got.Receives {
		s := open(e.ID)
		require.True(r.t, s.ready, "%s received a frame before Ready", e.ID)
		s.received = append(s.received, string(e.Payload))
	}
	for _, e := range got.FailedSends {
		s := open(e.ID)
		s.failed = append(s.failed, string(e.Payload))
	}
	for _, e := range got.Disconnected {
		require.NotNil(r.t, e.Err)
		open(e.ID).end = &e
		r.ended = append(r.ended, e.ID)
	}
}

// until polls until done. If done depends on more than results, what changes it must call Wakeup.
func (r *rig) until(done func() bool) {
	r.t.Helper()
	for limit := time.Now().Add(testTimeout); !done(); {
		r.poll(time.Until(limit))
		require.True(r.t, time.Now().Before(limit), "the selector stalled")
	}
}

// untilAsleep polls until the selector has nothing to do but wait.
func (r *rig) untilAsleep() {
	r.t.Helper()
	asleep := false
	r.spy.beforeBlocking = func() { asleep = true; r.Wakeup() }
	r.until(func() bool { return asleep })
	r.spy.beforeBlocking = nil
}

// await polls until done, and fails if the link ends first.
func (r *rig) await(id string, done func(*history) bool) *history {
	r.t.Helper()
	s := r.history(id)
	r.until(func() bool { return done(s) || s.end != nil })
	if !done(s) {
		require.NoError(r.t, s.end.Err, "%s ended", id)
	}
	return s
}

func (r *rig) awaitReady(id string) {
	r.t.Helper()
	r.await(id, func(s *history) bool { return s.ready })
}

// awaitFrames returns all that the link has received, once that is n frames or more.
func (r *rig) awaitFrames(id string, n int) []string {
	r.t.Helper()
	return r.await(id, func(s *history) bool { return len(s.received) >= n }).received
}

func (r *rig) awaitSent(id string, n int) []string {
	r.t.Helper()
	return r.await(id, func(s *history) bool { return len(s.sent) >= n }).sent
}

func (r *rig) awaitEnd(id string) *selector.Disconnect {
	r.t.Helper()
	return r.await(id, func(s *history) bool { return s.end != nil }).end
}

func (r *rig) requireFailure(id string, stage linkerr.Stage, cause linkerr.Cause) *selector.Disconnect {
	r.t.Helper()
	end := r.awaitEnd(id)
	require.Equal(r.t, cause, end.Err.Cause, "%v", end.Err)
	require.Equal(r.t, stage, end.Err.Stage, "%v", end.Err)
	require.Equal(r.t, stage, end.Info.Stage, "%v", end.Err)
	return end
}

// pollFor keeps the loop running while time passes.
func (r *rig) pollFor(d time.Duration) {
	r.t.Helper()
	for end := time.Now().Add(d); time.Now().Before(end); {
		r.poll(time.Until(end))
	}
}

// requireAsleep allows for signals and the last steps of a set-up. A loop that spins waits thousands of times.
func (r *rig) requireAsleep() {
	r.t.Helper()
	before := r.spy.waits
	r.pollFor(brief)
	require.Less(r.t, r.spy.waits-before, 20, "the loop spins")
}

func (r *rig) send(id string, payloads ...string) {
	r.t.Helper()
	for _, payload := range payloads {
		require.NoError(r.t, r.Send(id, []byte(payload)))
	}
}

func (r *rig) info(id string) selector.Info {
	r.t.Helper()
	info, ok := r.Info(id)
	require.True(r.t, ok, "%s is unknown", id)
	return info
}
