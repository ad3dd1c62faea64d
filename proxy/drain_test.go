package proxy_test

import (
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/proxy"
)

func TestADrainServesClientsUntilTheyLeave(t *testing.T) {
	leaktest.Check(t)
	r := start(t, proxy.Config{Brokers: newCluster(t, 1).config(1), Drain: 10 * timeout})
	r.awaitReady()
	early := r.bootstrap()
	require.EqualValues(t, 1, early.brokerID())

	r.drain()
	r.awaitLog("draining")
	assert.EqualError(t, r.Ready(), "the proxy is stopping")
	assert.NoError(t, r.Live(t.Context()))
	late := r.bootstrap()
	for _, c := range []client{early, late} {
		assert.EqualValues(t, 1, c.brokerID())
		require.NoError(t, c.Close())
	}
	<-r.served
	_, err := net.Dial("tcp", r.Addr().String())
	assert.Error(t, err)
}

func TestTheEndOfADrainFinishesRequestsInFlight(t *testing.T) {
	leaktest.Check(t)
	c, arrived, answer := newCluster(t, 1), make(chan struct{}, 2), make(chan struct{})
	c.handle = func(_ *broker, _ net.Conn, frame []byte) []byte {
		arrived <- struct{}{}
		<-answer
		return append(correlationOf(frame), make([]byte, 8<<20)...)
	}
	r := start(t, proxy.Config{Brokers: c.config(1), Drain: -1})
	idle, waiting := []client{r.bootstrap(), r.bootstrap(), r.bootstrap()}, r.bootstrap()
	waiting.send(heartbeat(1))
	<-arrived

	r.drain()
	for _, c := range idle {
		c.requireClosed()
	}
	assert.NoError(t, r.Live(t.Context()))
	close(answer)
	_, body := waiting.receive()
	assert.Len(t, body, 8<<20)
	waiting.requireClosed()
	require.NoError(t, waiting.Close())
	<-r.served
	assert.NotContains(t, r.logged(), "WARN")
}

func TestADrainCountsAClientThatConnectsOnlyBriefly(t *testing.T) {
	leaktest.Check(t)
	r := start(t, proxy.Config{Brokers: newCluster(t, 1).config(1), Drain: 10 * timeout})
	r.drain()
	r.awaitLog("draining")
	r.requireServingFor(130 * time.Millisecond)

	connectedAt, brief := time.Now(), r.bootstrap()
	require.EqualValues(t, 1, brief.brokerID())
	require.NoError(t, brief.Close())
	<-r.served
	assert.GreaterOrEqual(t, time.Since(connectedAt), time.Second)
}

// The command exits when Serve returns, and its host may go with it.
func TestTheEndOfADrainWaitsForABrokerToReadRecordsWithoutAcks(t *testing.T) {
	leaktest.Check(t)
	c, arrived, resume := newCluster(t, 1), make(chan struct{}, 3), make(chan struct{})
	c.handle = func(*broker, net.Conn, []byte) []byte {
		arrived <- struct{}{}
		select {
		case <-resume:
		case <-t.Context().Done():
		}
		return nil
	}
	r := start(t, proxy.Config{Brokers: c.config(1), Drain: -1})
	client := r.bootstrap()
	client.send(produceWithoutAcks(1, 10), produceWithoutAcks(2, 10), produceWithoutAcks(3, 10))
	<-arrived

	r.drain()
	client.requireClosed()
	require.NoError(t, client.Close())
	r.requireServingFor(1500 * time.Millisecond) // A selector's own Close waits for a second.
	close(resume)
	<-r.served
	assert.Len(t, arrived, 2)
	assert.NotContains(t, r.logged(), "WARN")
}

func TestTheEndOfADrainWaitsForAClientToReadItsReply(t *testing.T) {
	leaktest.Check(t)
	const size = 1 << 20 // More than the client's receive buffer, and less than the proxy's send buffer.
	c, arrived, answer := newCluster(t, 1), make(chan struct{}), make(chan struct{})
	c.handle = func(_ *broker, _ net.Conn, frame []byte) []byte {
		close(arrived)
		<-answer
		return append(correlationOf(frame), make([]byte, size)...)
	}
	r := start(t, proxy.Config{Brokers: c.config(1), Drain: -1})
	idle, slow := r.bootstrap(), r.bootstrap()
	slow.send(heartbeat(1))
	<-arrived

	r.drain()
	idle.requireClosed()
	slow.send(heartbeat(2)) // The proxy does not read this, so closing its socket would reset the connection.
	close(answer)
	r.requireServingFor(1500 * time.Millisecond) // A selector's own Close waits for a second.
	_, body := slow.receive()
	assert.Len(t, body, size)
	require.NoError(t, slow.Close())
	<-r.served
}
