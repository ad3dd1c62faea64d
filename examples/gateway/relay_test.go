package main

import (
	"context"
	"encoding/binary"
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/klinktest"
	"github.com/klink/klink/linkerr"
)

// A flood is of 1 MiB frames. The kernel's buffers on the way hold far fewer than stallsBy.
const flood, stallsBy = 48, 40

func answer(_ context.Context, id int32) ([]byte, error) { return reply(id, 0), nil }

func TestTheListBeforeTheLoginIsTheBrokers(t *testing.T) {
	r := newRig(t, answer)
	before, after := r.dial(), r.logIn()
	before.send(frame(&kmsg.ApiVersionsRequest{}, 1))
	after.send(frame(&kmsg.ApiVersionsRequest{}, 1))
	list := before.expect(1)
	assert.Equal(t, after.expect(1), list)
	versions, err := readVersions(append(reply(1, 0), list...))
	require.NoError(t, err)
	assert.Contains(t, versions, produceAPI)
}

func TestNothingIsRelayedWithoutALogin(t *testing.T) {
	r := newRig(t, func(context.Context, int32) ([]byte, error) {
		t.Error("a request reached the broker")
		return nil, nil
	})
	c := r.dial()
	c.send(produce(1, acksAll, 0))
	c.expectEnd()
	assert.EqualValues(t, linkerr.PeerWithoutSASL, r.awaitLog("closed").Cause)

	c = r.dial()
	c.send(handshake(0))
	c.expect(0)
	const authenticationFailed = 58
	assert.EqualValues(t, authenticationFailed, c.authenticate("wrong"))
	c.expectEnd()
	assert.EqualValues(t, linkerr.BadCredentials, r.awaitLog("closed").Cause)
}

func TestALoginIsLoggedEvenIfItsLinkEndsAtOnce(t *testing.T) {
	r := newRig(t, answer)
	c := r.dial()
	c.send(handshake(0))
	c.expect(0)
	token := frame(&kmsg.SASLAuthenticateRequest{Version: 1, SASLAuthBytes: []byte("\x00alice\x00" + password)}, 0)
	c.send(token, produce(1, acksAll, 0), []byte("\xff\xff\xff\xff\x00\x00"))
	assert.Equal(t, logEntry{Msg: "logged in", Link: "client/1", User: "alice"}, await(t, r.log))
}

func TestARenewalWaitsForEarlierReplies(t *testing.T) {
	var arrived atomic.Int32
	turns := make(gate)
	r := newRig(t, func(ctx context.Context, id int32) ([]byte, error) {
		arrived.Add(1)
		turns.pass(ctx)
		return reply(id, 0), nil
	})
	c := r.logIn()
	c.send(produce(1, acksAll, 0), produce(2, acksAll, 0), handshake(3))
	for id := int32(1); id <= 2; id++ {
		r.settled(arrived.Load) // A renewal has every chance to jump the queue.
		turns <- struct{}{}
		c.expect(id)
	}
	close(turns)
	c.expect(3)
	require.Zero(t, c.authenticate(password))
	c.send(produce(4, acksAll, 0))
	c.expect(4)
	assert.Equal(t, logEntry{Msg: "renewed", Link: "client/1", User: "alice"}, r.awaitLog("renewed"))
}

func TestAcksZeroStallsNeitherARequestNorARenewal(t *testing.T) {
	r := newRig(t, func(_ context.Context, id int32) ([]byte, error) {
		if id != 3 {
			return nil, nil
		}
		return reply(id, 0), nil
	})
	c := r.logIn()
	c.send(produce(1, acksNone, 0), produce(2, acksNone, 0), produce(3, acksAll, 0), produce(4, acksNone, 0), handshake(5))
	c.expect(3)
	c.expect(5)
}

func TestASlowBrokerStallsItsClientAlone(t *testing.T) {
	open, arrivals := make(gate), make(chan int32, flood)
	r := newRig(t, func(ctx context.Context, id int32) ([]byte, error) {
		open.pass(ctx)
		arrivals <- id
		return nil, nil
	})
	c := r.logIn()
	var written atomic.Int32
	ended := make(chan error, 1)
	go func() {
		var err error
		for id := int32(0); id < flood && err == nil; id = written.Add(1) {
			_, err = c.Write(produce(id, acksNone, mebibyte))
		}
		ended <- err
	}()
	assert.Less(t, r.settled(written.Load), int32(stallsBy))

	close(open)
	for id := range int32(flood) {
		require.Equal(t, id, await(t, arrivals))
	}
	require.NoError(t, await(t, ended))
}

func TestASlowClientStallsItsOwnRequestsAlone(t *testing.T) {
	var answered atomic.Int32
	r := newRig(t, func(_ context.Context, id int32) ([]byte, error) {
		answered.Add(1)
		return reply(id, mebibyte), nil
	})
	c := r.logIn()
	for id := range int32(flood) {
		c.send(produce(id, acksAll, 0))
	}
	assert.Less(t, r.settled(answered.Load), int32(stallsBy))

	for id := range int32(flood) {
		require.Len(t, c.expect(id), mebibyte)
	}
}

func TestTheBrokersCloseFollowsItsLastReply(t *testing.T) {
	const size = 16 * mebibyte
	r := newRig(t, func(_ context.Context, id int32) ([]byte, error) { return reply(id, size), nil })
	c := r.logIn()
	c.send(produce(1, acksAll, 0))
	// The gateway has the whole reply now, and the kernel has no room for most of it.
	length := binary.BigEndian.Uint32(c.read(4))
	require.NoError(t, r.broker.Close())
	c.read(int(length))
	c.expectEnd()
}

func TestAClientsCloseFollowsItsLastRequest(t *testing.T) {
	open, arrivals := make(gate), make(chan int32, 3)
	r := newRig(t, func(ctx context.Context, id int32) ([]byte, error) {
		if arrivals <- id; id > 1 {
			return nil, nil
		}
		open.pass(ctx)
		return reply(id, 0), nil
	})
	other := r.logIn()
	other.send(frame(&kmsg.ApiVersionsRequest{}, 0))
	other.expect(0)
	descriptors := leaktest.Descriptors()

	c := r.logIn()
	c.send(produce(1, acksAll, 0))
	await(t, arrivals)
	c.send(produce(2, acksNone, 0), produce(3, acksNone, 0))
	// The reply cannot be written, so the gateway learns of the last request and of the end at once.
	c.reset()
	close(open)
	assert.EqualValues(t, 2, await(t, arrivals))
	assert.EqualValues(t, 3, await(t, arrivals))
	assert.Equal(t, "client/2", r.awaitLog("closed").Link)
	assert.Eventually(t, func() bool { return leaktest.Descriptors() <= descriptors }, patience, time.Millisecond, "the broker's link is open")
}

func TestAClientIsClosedWhenItsBrokerFails(t *testing.T) {
	t.Run("closes on a request", func(t *testing.T) {
		c := newRig(t, func(context.Context, int32) ([]byte, error) { return nil, errors.New("no") }).logIn()
		c.send(produce(1, acksAll, 0))
		c.expectEnd()
	})
	t.Run("replies unasked", func(t *testing.T) {
		c := newRig(t, answer).logIn()
		c.send(produce(1, acksNone, 0))
		c.expectEnd()
	})
	t.Run("is down", func(t *testing.T) {
		r := newRig(t, answer)
		require.NoError(t, r.broker.Close())
		r.logIn().expectEnd()
		assert.Equal(t, logEntry{Msg: "closed", Link: "client/1/broker", Cause: string(linkerr.Refused)}, r.awaitLog("closed"))
	})
}

func TestTheGatewayDoesNotStartBeforeABrokerWithTLS(t *testing.T) {
	leaktest.Check(t)
	broker, err := klinktest.Start(klinktest.Options{Protocol: klinktest.SSL})
	require.NoError(t, err)
	defer broker.Close()
	s, _ := newSettings(t, broker.Addr())
	err = serve(t.Context(), s, slog.New(slog.DiscardHandler))
	assert.ErrorContains(t, err, "ask the broker for its API versions")
	assert.ErrorAs(t, err, new(*linkerr.Error))
}
