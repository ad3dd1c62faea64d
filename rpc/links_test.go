package rpc_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink"
	"github.com/klink/klink/authenticator/scram"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/klinktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/rpc"
	"github.com/klink/klink/selector"
)

func failures(client *rpc.Client, cause linkerr.Cause) int {
	return int(client.Stats().Failures[cause])
}

func startServer(t *testing.T, options klinktest.Options) *klinktest.Server {
	server, err := klinktest.Start(options)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, server.Close()) })
	return server
}

func (r *rig) requireNoState() {
	r.Helper()
	require.Eventually(r, func() bool { addrs, _ := r.client.Held(); return addrs == 0 }, testTimeout, time.Millisecond)
}

func TestOnlyUnsentRequestsPassToTheNextLink(t *testing.T) {
	r := newRig(t, klink.Config{}, rpc.WithMaxInFlight(1))
	r.call(ask("answered"))
	sent, waiting := r.call(ask("sent")), r.call(ask("waiting"))
	p := r.accept()
	p.answer()
	p.expect("sent")
	p.conn.Close()
	sent.requireMaybeSent(linkerr.Closed)
	assert.True(t, linkerr.IsRetriable(sent.err))

	p = r.accept()
	p.write(p.expect("waiting").echo())
	waiting.requireEcho("waiting")
}

func TestCallsFailWithTheCauseOfALinkThatDoesNotOpen(t *testing.T) {
	r := newRig(t, klink.Config{Options: selector.Options{MaxReconnectBackoff: short}})
	r.listener.Close()
	a, b := r.call(ask("a")), r.call(ask("b"))
	a.requireNotSent(linkerr.Refused)
	b.requireNotSent(linkerr.Refused)
	r.requireNoState()
}

func TestAPeerThatBreaksALinkAsItOpensGetsOneAttempt(t *testing.T) {
	r := newRig(t, klink.Config{})
	c := r.call(ask("a"))
	p := r.acceptBare()
	apis := []kmsg.ApiVersionsResponseApiKey{{ApiKey: int16(kmsg.FindCoordinator)}}
	reply := p.next().Reply(&kmsg.ApiVersionsResponse{ApiKeys: apis})
	p.write(append(reply, 0xff, 0xff, 0xff, 0xff)) // One poll finds the reply, and a length that ends the link.
	<-c.done
	assert.ErrorIs(t, c.err, rpc.ErrNotSent)
	assert.EqualValues(t, 1, r.client.Stats().Opened)
}

func TestTheNextAttemptWaitsForTheBackoff(t *testing.T) {
	leaktest.Check(t)
	server := startServer(t, klinktest.Options{FailureDelay: -1})
	config := server.Config()
	config.SASL, config.ReconnectBackoff = scram.SHA512("nobody", "wrong"), time.Hour
	r := &rig{T: t, client: newClient(t, config), addr: server.Addr()}
	r.call(ask("first")).requireNotSent(linkerr.BadCredentials)

	ctx, cancel := context.WithTimeout(t.Context(), 3*short)
	defer cancel()
	_, err := ask("second").RequestWith(ctx, r.client.Broker(r.addr))
	assert.ErrorIs(t, err, context.DeadlineExceeded)
	assert.ErrorIs(t, err, rpc.ErrNotSent)
	assert.ErrorIs(t, err, linkerr.BadCredentials, "the error names the last failure")
	assert.False(t, linkerr.IsRetriable(err))
	assert.EqualValues(t, 1, r.client.Stats().FailedLogins)
}

func TestAStalledLinkTimesOut(t *testing.T) {
	r := newRig(t, klink.Config{}, rpc.WithRequestTimeout(short))
	a := r.call(ask("a"))
	r.accept()
	// The kernel goes on taking these, which must not count as progress.
	for ticks, ended := time.Tick(short/10), false; !ended; {
		select {
		case <-a.done:
			ended = true
		case <-ticks:
			r.call(tell("b"))
		}
	}
	a.requireMaybeSent(linkerr.Timeout)
	assert.ErrorContains(t, a.err, "no reply to FindCoordinator after 100ms")
	r.requireFailures(linkerr.Timeout, 1)
}

func TestAcksZeroTimesOutIfThePeerDoesNotRead(t *testing.T) {
	r := newRig(t, klink.Config{Options: selector.Options{SendBuffer: 16 << 10}}, rpc.WithRequestTimeout(short))
	request := tell("large")
	partitions := []kmsg.ProduceRequestTopicPartition{{Records: make([]byte, 16<<20)}}
	request.Topics = []kmsg.ProduceRequestTopic{{Partitions: partitions}}
	c := r.call(request)
	r.accept()
	c.requireMaybeSent(linkerr.Timeout)
}

func TestApiVersionsHasTheSetupTimeout(t *testing.T) {
	r := newRig(t, klink.Config{Options: selector.Options{SetupTimeout: 3 * short}})
	r.call(ask("a")).requireNotSent(linkerr.Timeout)
}

func TestATimeoutAllowsForStatedWaitsAndForTheRequestsAhead(t *testing.T) {
	const timeout, minute = 5 * short, 60_000
	r := newRig(t, klink.Config{Options: selector.Options{IdleTimeout: timeout}}, rpc.WithRequestTimeout(timeout))
	requests := []kmsg.Request{
		&kmsg.FetchRequest{MaxWaitMillis: minute}, &kmsg.ShareFetchRequest{MaxWaitMillis: minute},
		&kmsg.ProduceRequest{Acks: -1, TimeoutMillis: minute}, &kmsg.CreateTopicsRequest{TimeoutMillis: minute},
		&kmsg.JoinGroupRequest{RebalanceTimeoutMillis: minute}, &kmsg.SyncGroupRequest{},
	}
	// Each request has a link of its own, so that they share one wait.
	var peers []peer
	var calls []*pendingCall
	for _, request := range requests {
		other := r.another()
		calls = append(calls, other.call(request), other.call(ask("behind")))
		peers = append(peers, other.accept())
	}
	control := r.call(ask("control"))
	r.accept()
	control.requireMaybeSent(linkerr.Timeout)
	for _, p := range peers {
		p.answer()
		p.answer()
	}
	for _, c := range calls {
		c.result()
	}
}

func TestATimeoutAllowsForAThrottle(t *testing.T) {
	r := newRig(t, klink.Config{}, rpc.WithRequestTimeout(5*short))
	first := r.call(ask("first"))
	p := r.accept()
	p.write(p.next().Reply(&kmsg.FindCoordinatorResponse{ThrottleMillis: 60_000}))
	first.result()

	second, other := r.call(ask("second")), r.another()
	control := other.call(ask("control"))
	other.accept()
	control.requireMaybeSent(linkerr.Timeout)
	p.write(p.expect("second").echo())
	second.requireEcho("second")
}

func TestAnIdleLinkEndsAndOpensAgain(t *testing.T) {
	r := newRig(t, klink.Config{Options: selector.Options{IdleTimeout: short}})
	for _, token := range []string{"first", "second"} {
		c := r.call(ask(token))
		p := r.accept()
		p.write(p.expect(token).echo())
		c.requireEcho(token)
		p.requireEnd()
		r.requireNoState()
	}
	assert.Empty(t, r.client.Stats().Failures)
}

func TestALinkThatTheBrokerClosesWhileIdleFailsNoCall(t *testing.T) {
	r := newRig(t, klink.Config{})
	for i, token := range []string{"first", "second"} {
		c := r.call(ask(token))
		p := r.accept()
		p.write(p.expect(token).echo())
		c.requireEcho(token)
		p.conn.Close()
		r.requireFailures(linkerr.Closed, i+1)
	}
}

// Otherwise a caller whose deadline is shorter than a login would never get a link.
func TestALinkThatHasTakenNoCallStaysOpenUntilItIsIdle(t *testing.T) {
	for _, protocol := range []klinktest.Protocol{klinktest.SSL, klinktest.SASLSSL} {
		t.Run(string(protocol), func(t *testing.T) {
			leaktest.Check(t)
			server := startServer(t, klinktest.Options{Protocol: protocol})
			r := &rig{T: t, client: newClient(t, server.Config()), addr: server.Addr()}
			r.call(&kmsg.AlterPartitionRequest{}).requireNotSent(rpc.ErrNoCommonVersion)
			r.call(&kmsg.ApiVersionsRequest{}).result()
			assert.EqualValues(t, 1, r.client.Stats().Opened)
		})
	}
}
