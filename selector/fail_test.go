package selector_test

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/selector"
)

func TestFailEndsALinkWithTheCallersReasonAndCountsIt(t *testing.T) {
	leaktest.Check(t)
	mine := errors.New("the reply makes no sense")
	onStacks(t, func(t env) {
		for reason, cause := range map[error]linkerr.Cause{
			mine:                                linkerr.Aborted,
			linkerr.New(linkerr.Protocol, mine): linkerr.Protocol,
			fmt.Errorf("%w: %w", linkerr.Timeout, mine): linkerr.Timeout,
		} {
			r := t.rig(selector.Options{})
			client, server := r.pair(t.stack.ends(t))
			r.requireWorking(client, server)
			r.send(client, "too late")
			require.NoError(t, r.Fail(client, reason))
			require.NoError(t, r.Fail(client, io.EOF), "the first reason stays")
			assert.ErrorIs(t, r.Connect(client, "broker.test:1"), selector.ErrDuplicateID)

			assert.ErrorIs(t, r.requireFailure(client, linkerr.StageData, cause).Err, mine)
			assert.Equal(t, []string{"too late"}, r.history(client).failed)
			assert.EqualValues(t, 1, r.Stats().Failures[cause])
			assert.ErrorIs(t, r.Fail(client, reason), selector.ErrUnknownID)
			assert.ErrorIs(t, r.Fail(server, nil), linkerr.Config)
		}
	})
}

func TestFailEndsALinkThatIsMutedOrNotYetConnected(t *testing.T) {
	leaktest.Check(t)
	r := onOnePoller(t).rig(selector.Options{OneFramePerPoll: true})
	write(onOnePoller(t), r.rawPeer("muted"), framed("one", "two"))
	r.awaitFrames("muted", 1)
	require.NoError(t, r.Mute("muted"))
	require.NoError(t, r.Fail("muted", io.EOF))
	r.requireFailure("muted", linkerr.StageData, linkerr.Aborted)
	assert.Equal(t, []string{"one"}, r.history("muted").received)

	r = onOnePoller(t).rig(selector.Options{Resolve: resolveNever})
	require.NoError(t, r.Connect("resolving", "broker.test:9092"))
	require.NoError(t, r.Fail("resolving", io.EOF))
	r.requireFailure("resolving", linkerr.StageDNS, linkerr.Aborted)
}

func TestSentPayloadsReachThePeerAfterFail(test *testing.T) {
	leaktest.Check(test)
	t := onOnePoller(test)
	r := t.rig(selector.Options{})
	peer := r.rawPeer("a")
	want := r.sendUnread("a")
	require.NoError(t, r.Fail("a", io.EOF))
	r.requireFailure("a", linkerr.StageData, linkerr.Aborted)
	assert.EqualValues(t, 1, r.Stats().Failures[linkerr.Aborted], "it counts at once, while its socket lingers")

	write(t, peer, framed("input after the end"))
	got, err := io.ReadAll(peer)
	require.NoError(t, err)
	requireSame(t, []string{want}, []string{string(got)})
	require.NoError(t, peer.Close())
	require.NoError(t, r.Close())
	assert.EqualValues(t, 1, r.Stats().Closed)
}

func TestALinkThatTheCallerFailsKeepsItsBackoff(test *testing.T) {
	leaktest.Check(test)
	t := onOnePoller(test)
	r, ln := t.rig(slowBackoff), listenLoopback(test)
	require.NoError(t, r.Connect("a", ln.Addr().String()))
	for _, hours := range []float64{1, 2, 4} {
		r.awaitReady("a")
		write(t, accept(test, ln), framed("nonsense"))
		r.awaitFrames("a", 1)
		require.NoError(t, r.Fail("a", errors.New("the reply makes no sense")))
		r.requireBackoff(hours)
	}
}

func TestAPayloadThatStartsWithItsOwnLengthIsNamedWhenThePeerCloses(test *testing.T) {
	leaktest.Check(test)
	t := onOnePoller(test)
	request := kmsg.NewRequestFormatter().AppendRequest(nil, kmsg.NewPtrMetadataRequest(), 1)
	for name, c := range map[string]struct {
		payload, reply string
		named          bool
	}{
		"with its length":    {string(request), "", true},
		"without its length": {string(request[4:]), "", false},
		"answered":           {string(request), framed("reply"), false},
	} {
		r := t.rig(selector.Options{})
		peer := r.rawPeer("a")
		r.send("a", c.payload)
		r.awaitSent("a", 1)
		write(t, peer, c.reply)
		require.NoError(t, peer.CloseWrite())
		end := r.awaitEnd("a").Err
		assert.Equal(t, c.named, strings.Contains(end.Hint, "Send adds the length"), "%s: %v", name, end)
		assert.True(t, !c.named || end.Cause == linkerr.Closed, "%s: %v", name, end)
	}
}

func TestADoubledLengthIsNamedEvenIfLaterSendsFail(test *testing.T) {
	leaktest.Check(test)
	t := onOnePoller(test)
	r := t.rig(selector.Options{})
	peer := r.rawPeer("a")
	r.send("a", framed("first"))
	r.awaitSent("a", 1)
	reset(t, peer)
	r.send("a", framed(noise(32<<20))) // No socket takes all of this.
	assert.Contains(t, r.awaitEnd("a").Err.Hint, "Send adds the length")
	assert.Len(t, r.history("a").failed, 1)
}
