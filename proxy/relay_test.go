package proxy_test

import (
	"encoding/binary"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/proxy"
)

func isProduce(frame []byte) bool { return binary.BigEndian.Uint16(frame) == 0 }

func TestRequestsArePipelinedAndAnsweredInOrder(t *testing.T) {
	leaktest.Check(t)
	c := newCluster(t, 1)
	// The broker answers nothing until it has all three requests.
	c.handle = func(_ *broker, conn net.Conn, first []byte) []byte {
		withoutAcks, _ := readFrame(conn)
		last, _ := readFrame(conn)
		assert.True(t, isProduce(withoutAcks))
		assert.NoError(t, writeFrame(conn, correlationOf(first)))
		return correlationOf(last)
	}
	client := start(t, proxy.Config{Brokers: c.config(1)}).bootstrap()
	tooNew := encode(&kmsg.ApiVersionsRequest{Version: 99}, 3)
	client.send(heartbeat(1), produceWithoutAcks(2, 10), tooNew, heartbeat(4))

	id, _ := client.receive()
	assert.EqualValues(t, 1, id)
	id, body := client.receive()
	assert.EqualValues(t, 3, id, "the proxy's own reply keeps its place")
	assert.EqualValues(t, 35, binary.BigEndian.Uint16(body))
	id, _ = client.receive()
	assert.EqualValues(t, 4, id)
}

func TestALongPipelineIsAnsweredWhole(t *testing.T) {
	leaktest.Check(t)
	client := start(t, proxy.Config{Brokers: newCluster(t, 1).config(1)}).bootstrap()
	var requests [][]byte
	for id := range int32(5000) {
		requests = append(requests, heartbeat(id))
	}
	written := make(chan error)
	go func() { _, err := client.Write(framed(requests...)); written <- err }()
	for want := range int32(len(requests)) {
		id, _ := client.receive()
		require.Equal(t, want, id)
	}
	require.NoError(t, <-written)
}

func TestAClientsCloseIsPassedOnAfterItsLastWholeFrame(t *testing.T) {
	leaktest.Check(t)
	c := newCluster(t, 1)
	counts := make(chan int)
	c.handle = func(_ *broker, conn net.Conn, _ []byte) []byte {
		count := 1
		_, err := readFrame(conn)
		for ; err == nil; _, err = readFrame(conn) {
			count++
		}
		assert.EqualError(t, err, "EOF", "half a frame must not be passed on")
		counts <- count
		return nil
	}
	r := start(t, proxy.Config{Brokers: c.config(1)})
	// With one frame the client has left before the broker's link is up. With 300 it is muted on the way.
	for _, frames := range []int{1, 300} {
		client := r.bootstrap()
		for id := range int32(frames) {
			client.send(produceWithoutAcks(id, 10<<10))
		}
		_, err := client.Write(framed(heartbeat(0))[:9])
		require.NoError(t, err)
		require.NoError(t, client.Close())
		assert.Equal(t, frames, <-counts)
	}
}

func TestABrokersCloseIsPassedOnAfterItsLastWholeFrame(t *testing.T) {
	leaktest.Check(t)
	c := newCluster(t, 1)
	c.handle = func(_ *broker, conn net.Conn, first []byte) []byte {
		second, _ := readFrame(conn)
		stream := framed(append(correlationOf(first), make([]byte, 8<<20)...), correlationOf(second))
		_, err := conn.Write(stream[:len(stream)-1])
		assert.NoError(t, err)
		conn.Close()
		return nil
	}
	client := start(t, proxy.Config{Brokers: c.config(1)}).bootstrap()
	client.send(heartbeat(1), heartbeat(2))
	_, body := client.receive()
	assert.Len(t, body, 8<<20)
	n, err := client.Read(make([]byte, 1))
	assert.Zero(t, n)
	assert.EqualError(t, err, "EOF")
}

// writeUntilBlocked returns how many frames a connection took. Only a write that stays blocked can show back-pressure.
func writeUntilBlocked(t *testing.T, conn net.Conn, frame func(i int32) []byte) (frames int32) {
	for ; frames < 200; frames++ {
		assert.NoError(t, conn.SetWriteDeadline(time.Now().Add(500*time.Millisecond)))
		if err := writeFrame(conn, frame(frames)); err != nil {
			assert.ErrorIs(t, err, os.ErrDeadlineExceeded)
			break
		}
	}
	return frames
}

func TestASlowBrokerPushesBackOnItsClientAlone(t *testing.T) {
	leaktest.Check(t)
	c, resume := newCluster(t, 1), make(chan struct{})
	var received atomic.Int32
	answer := c.handle
	c.handle = func(b *broker, conn net.Conn, frame []byte) []byte {
		if !isProduce(frame) {
			return answer(b, conn, frame)
		}
		<-resume
		received.Add(1)
		return nil
	}
	r := start(t, proxy.Config{Brokers: c.config(1)})
	written := writeUntilBlocked(t, r.bootstrap(), func(i int32) []byte { return produceWithoutAcks(i, 1<<20) })
	assert.Less(t, r.Stats().Loop.FrameMemory, 8<<20)
	assert.EqualValues(t, 1, r.bootstrap().brokerID())
	close(resume)
	eventually(t, func() bool { return received.Load() == written }, "every whole frame arrives")
}

func TestASlowClientPushesBackOnItsBroker(t *testing.T) {
	leaktest.Check(t)
	c, written := newCluster(t, 1), make(chan int32)
	c.handle = func(_ *broker, conn net.Conn, _ []byte) []byte {
		for range 199 {
			_, _ = readFrame(conn)
		}
		written <- writeUntilBlocked(t, conn, func(i int32) []byte {
			return append(binary.BigEndian.AppendUint32(nil, uint32(i)), make([]byte, 1<<20)...)
		})
		return nil
	}
	r := start(t, proxy.Config{Brokers: c.config(1)})
	client := r.bootstrap()
	var requests [][]byte
	for id := range int32(200) {
		requests = append(requests, heartbeat(id))
	}
	client.send(requests...)
	replies := <-written
	assert.Less(t, r.Stats().Loop.FrameMemory, 8<<20)
	for want := range replies {
		id, _ := client.receive()
		require.Equal(t, want, id)
	}
}

func TestABadRequestEndsItsLinkAloneAndReachesNoBroker(t *testing.T) {
	leaktest.Check(t)
	c := newCluster(t, 1)
	answer := c.handle
	c.handle = func(b *broker, conn net.Conn, frame []byte) []byte {
		assert.Equal(t, heartbeat(1), frame)
		return answer(b, conn, frame)
	}
	r := start(t, proxy.Config{Brokers: c.config(1), Deny: []string{"deletetopics"}})
	bystander := r.bootstrap()
	for name, frame := range map[string][]byte{
		"empty":       {},
		"cut short":   produceWithoutAcks(1, 0)[:11],
		"denied":      encode(&kmsg.DeleteTopicsRequest{}, 1),
		"unknown key": append([]byte{0, 250}, heartbeat(1)[2:]...),
		"too new":     encode(&kmsg.FetchRequest{Version: 30}, 1),
	} {
		t.Log(name)
		client := r.bootstrap()
		assert.EqualValues(t, 1, client.brokerID())
		client.send(frame, heartbeat(2))
		client.requireClosed()
		assert.EqualValues(t, 1, bystander.brokerID())
	}
	r.awaitLog("cause=protocol")
	r.awaitLog("cause=aborted")
}

func TestABadReplyEndsItsLinkAloneAndReachesNoClient(t *testing.T) {
	leaktest.Check(t)
	c := newCluster(t, 1)
	replies := [][]byte{{}, {0, 0, 0, 99, 0}, {0, 0, 0, 2, 0, 0, 0, 0, 0, 1, 0x7f, 0xff, 'h'}}
	c.handle = func(_ *broker, _ net.Conn, frame []byte) []byte { return replies[frame[7]] }
	r := start(t, proxy.Config{Brokers: c.config(1)})
	bystander := r.bootstrap()
	for _, request := range [][]byte{
		heartbeat(0), heartbeat(1), encode(&kmsg.FindCoordinatorRequest{}, 2),
	} {
		client := r.bootstrap()
		client.send(request)
		client.requireClosed()
		assert.Len(t, bystander.brokers(), 1)
	}
	assert.Equal(t, 1, strings.Count(r.logged(), "cause=protocol"))
}

func TestAReplyToAProduceWithoutAcksIsDropped(t *testing.T) {
	leaktest.Check(t)
	client := start(t, proxy.Config{Brokers: newCluster(t, 1).config(1)}).bootstrap()
	client.send(produceWithoutAcks(1, 10), heartbeat(2), produceWithoutAcks(3, 10), heartbeat(4))
	for _, want := range []int32{2, 4} {
		id, _ := client.receive()
		assert.Equal(t, want, id)
	}
}

func TestAReplyToNoRequestEndsItsLink(t *testing.T) {
	leaktest.Check(t)
	c := newCluster(t, 1)
	c.handle = func(_ *broker, conn net.Conn, frame []byte) []byte {
		assert.NoError(t, writeFrame(conn, correlationOf(frame)))
		return correlationOf(frame)
	}
	client := start(t, proxy.Config{Brokers: c.config(1)}).bootstrap()
	client.send(heartbeat(1))
	client.receive()
	client.requireClosed()
}

func TestClientsAreOfferedOnlyWhatTheProxyKnowsAndAllows(t *testing.T) {
	leaktest.Check(t)
	r := start(t, proxy.Config{Brokers: newCluster(t, 1).config(1), Deny: []string{"DeleteTopics"}})
	reply := r.bootstrap().call(&kmsg.ApiVersionsRequest{}).(*kmsg.ApiVersionsResponse)
	assert.Equal(t, []kmsg.ApiVersionsResponseApiKey{
		{ApiKey: 1, MaxVersion: 18}, {ApiKey: 3, MaxVersion: 12}, {ApiKey: 18, MaxVersion: 4},
	}, reply.ApiKeys)
}

func TestAPortCheckCostsTheClusterNothingAndIsNotLogged(t *testing.T) {
	leaktest.Check(t)
	c := newCluster(t, 1)
	r := start(t, proxy.Config{Brokers: c.config(1)})
	r.awaitReady()
	require.NoError(t, r.bootstrap().Close())
	eventually(t, func() bool { return r.Stats().Closed == 1 }, "the link has ended")
	assert.EqualValues(t, 1, r.Stats().Opened)
	assert.NotContains(t, r.logged(), "WARN")
}
