package rpc_test

import (
	"context"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/rpc"
)

func TestRequestsArePipelinedUpToTheLimitInOrder(t *testing.T) {
	r := newRig(t, klink.Config{}, rpc.WithMaxInFlight(2))
	a, b, c := r.call(ask("a")), r.call(ask("b")), r.call(ask("c"))
	p := r.accept()
	first, second := p.expect("a"), p.expect("b")
	_, waiting := r.client.Held()
	require.Equal(t, 1, waiting)

	p.write(first.echo())
	a.requireEcho("a")
	third := p.expect("c")
	p.write(append(second.echo(), third.echo()...))
	b.requireEcho("b")
	c.requireEcho("c")
	require.Len(t, r.client.LinkStats(), 1)
	assert.Equal(t, r.addr, r.client.LinkStats()[0].ID)
}

func TestAcksZeroTakesNoReply(t *testing.T) {
	r := newRig(t, klink.Config{})
	before, told, after := r.call(ask("before")), r.call(tell("told")), r.call(ask("after"))
	p := r.accept()
	require.IsType(t, &kmsg.ProduceResponse{}, told.result())
	first, _, third := p.expect("before"), p.expect("told"), p.expect("after")
	p.write(append(first.echo(), third.echo()...))
	before.requireEcho("before")
	after.requireEcho("after")
}

func TestACancelledCallHarmsNoOther(t *testing.T) {
	r := newRig(t, klink.Config{}, rpc.WithMaxInFlight(2))
	sent, behind := r.call(ask("sent")), r.call(ask("behind"))
	waiting, last := r.call(ask("waiting")), r.call(ask("last"))
	p := r.accept()
	first, second := p.expect("sent"), p.expect("behind")
	sent.cancel()
	sent.requireMaybeSent(context.Canceled)
	waiting.cancel()
	waiting.requireNotSent(context.Canceled)
	_, left := r.client.Held()
	assert.Equal(t, 1, left)

	p.write(append(first.echo(), second.echo()...))
	p.write(p.expect("last").echo())
	behind.requireEcho("behind")
	last.requireEcho("last")
}

func TestACallWhoseContextHasEndedOpensNoLink(t *testing.T) {
	r := newRig(t, klink.Config{})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := ask("late").RequestWith(ctx, r.client.Broker(r.addr))
	assert.ErrorIs(t, err, context.Canceled)
	assert.ErrorIs(t, err, rpc.ErrNotSent)
	addrs, _ := r.client.Held()
	assert.Zero(t, addrs)
}

func TestCallersMayShareARequest(t *testing.T) {
	const callers = 8
	r := newRig(t, klink.Config{})
	shared := ask("shared")
	var calls []*pendingCall
	for range callers {
		calls = append(calls, r.call(shared))
	}
	p := r.accept()
	for range callers {
		p.write(p.expect("shared").echo())
	}
	for _, c := range calls {
		c.requireEcho("shared")
	}
	assert.Equal(t, ask("shared"), shared)
}

func TestAReplyOutlivesLaterOnes(t *testing.T) {
	r := newRig(t, klink.Config{})
	var kept [][]byte
	var p peer
	for i := range 8 {
		c := r.call(&kmsg.SyncGroupRequest{})
		if i == 0 {
			p = r.accept()
		}
		p.write(p.next().Reply(&kmsg.SyncGroupResponse{MemberAssignment: []byte(strconv.Itoa(i))}))
		kept = append(kept, c.result().(*kmsg.SyncGroupResponse).MemberAssignment)
	}
	for i, assignment := range kept {
		assert.Equal(t, strconv.Itoa(i), string(assignment))
	}
}

func TestCloseFailsEveryCall(t *testing.T) {
	r := newRig(t, klink.Config{}, rpc.WithMaxInFlight(1))
	sent, waiting := r.call(ask("sent")), r.call(ask("waiting"))
	p := r.accept()
	p.expect("sent")
	var closing sync.WaitGroup
	for range 2 {
		closing.Go(func() { assert.NoError(t, r.client.Close()) })
	}
	sent.requireMaybeSent(rpc.ErrClosed)
	waiting.requireNotSent(rpc.ErrClosed)
	p.requireEnd()
	closing.Wait()
	r.call(ask("late")).requireNotSent(rpc.ErrClosed)
	assert.Empty(t, r.client.LinkStats())
}

// A socket that is closed outright answers a late reply with a reset, and the broker then loses what it has not read.
func TestAcksZeroBeforeCloseIsNotLost(t *testing.T) {
	r := newRig(t, klink.Config{})
	r.call(ask("unanswered"))
	p := r.accept()
	unanswered := p.expect("unanswered")
	padding := strings.Repeat(".", 16<<10)
	const records = 4
	for i := range records {
		r.call(tell(strconv.Itoa(i) + padding)).result()
	}
	require.NoError(t, r.client.Close())
	p.write(unanswered.echo())
	for i := range records {
		p.expect(strconv.Itoa(i) + padding)
	}
	p.requireEnd()
}

func TestMisuseIsRefused(t *testing.T) {
	r := newRig(t, klink.Config{}, nil)
	for _, request := range []kmsg.Request{nil, (*kmsg.MetadataRequest)(nil)} {
		_, err := r.client.Broker(r.addr).Request(t.Context(), request)
		assert.ErrorIs(t, err, rpc.ErrNotSent)
		assert.ErrorContains(t, err, "the request is nil")
	}

	_, err := ask("a").RequestWith(t.Context(), r.client.Broker("alice:secret@broker\n"))
	assert.ErrorIs(t, err, linkerr.Config)
	assert.ErrorIs(t, err, rpc.ErrNotSent)
	assert.NotRegexp(t, "secret|\n", err.Error())

	var zero rpc.Client
	_, err = ask("a").RequestWith(t.Context(), zero.Broker(r.addr))
	assert.ErrorContains(t, err, "not from NewClient")
	assert.Zero(t, zero.Stats().Opened)
	assert.Empty(t, zero.LinkStats())
	assert.NoError(t, zero.Close())

	for _, option := range []rpc.Option{
		rpc.WithMaxInFlight(0), rpc.WithRequestTimeout(0), rpc.WithRequestTimeout(1 << 62), rpc.WithMaxReplySize(-1),
	} {
		_, err := rpc.NewClient(klink.Config{}, option)
		assert.ErrorIs(t, err, linkerr.Config)
	}
	_, err = rpc.NewClient(klink.Config{ClientID: strings.Repeat("x", 1<<16)})
	assert.ErrorIs(t, err, linkerr.Config)
}
