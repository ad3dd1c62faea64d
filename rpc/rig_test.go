package rpc_test

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink"
	"github.com/klink/klink/internal/kafkawire"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/rpc"
)

const (
	// testTimeout is reached only by a test that is failing.
	testTimeout = time.Minute
	// short is a timeout that a test waits out.
	short = 100 * time.Millisecond
)

// rig is a client, and a listener on which the test itself plays the broker.
type rig struct {
	*testing.T
	client   *rpc.Client
	listener *net.TCPListener
	addr     string
}

func newRig(t *testing.T, config klink.Config, options ...rpc.Option) *rig {
	leaktest.Check(t)
	return (&rig{T: t, client: newClient(t, config, options...)}).another()
}

// another returns the same client with a new listener.
func (r *rig) another() *rig {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(r, err)
	r.Cleanup(func() { listener.Close() })
	return &rig{T: r.T, client: r.client, listener: listener, addr: listener.Addr().String()}
}

func newClient(t *testing.T, config klink.Config, options ...rpc.Option) *rpc.Client {
	client, err := rpc.NewClient(config, options...)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, client.Close()) })
	return client
}

// pendingCall is a call on a goroutine of its own.
type pendingCall struct {
	*testing.T
	cancel   context.CancelFunc
	done     chan struct{}
	response kmsg.Response
	err      error
}

// watchedContext shows when Request has posted its call, since Request first asks for Done after that.
type watchedContext struct {
	context.Context
	posted context.CancelFunc
}

func (c watchedContext) Done() <-chan struct{} {
	c.posted()
	return c.Context.Done()
}

// call returns once the call has been posted to the client, so that calls keep their order.
func (r *rig) call(request kmsg.Request) *pendingCall {
	ctx, cancel := context.WithTimeout(r.Context(), testTimeout)
	queued, posted := context.WithCancel(context.Background())
	c := &pendingCall{T: r.T, cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(c.done)
		defer posted()
		c.response, c.err = r.client.Broker(r.addr).Request(watchedContext{ctx, posted}, request)
	}()
	<-queued.Done()
	return c
}

func (c *pendingCall) result() kmsg.Response {
	c.Helper()
	<-c.done
	require.NoError(c, c.err)
	return c.response
}

func (c *pendingCall) requireEcho(token string) {
	c.Helper()
	require.Equal(c, token, c.result().(*kmsg.FindCoordinatorResponse).Host)
}

func (c *pendingCall) requireNotSent(reason error) {
	c.Helper()
	<-c.done
	require.ErrorIs(c, c.err, reason)
	require.ErrorIs(c, c.err, rpc.ErrNotSent)
	require.ErrorContains(c, c.err, "was not sent to")
}

func (c *pendingCall) requireMaybeSent(reason error) {
	c.Helper()
	<-c.done
	require.ErrorIs(c, c.err, reason)
	require.NotErrorIs(c, c.err, rpc.ErrNotSent)
	require.ErrorContains(c, c.err, "may have reached")
}

// ask returns a request whose reply repeats the token.
func ask(token string) *kmsg.FindCoordinatorRequest {
	return &kmsg.FindCoordinatorRequest{CoordinatorKey: token}
}

// tell returns a Produce with acks=0 that carries the token.
func tell(token string) *kmsg.ProduceRequest { return &kmsg.ProduceRequest{TransactionID: &token} }

// peer is the broker's end of one link.
type peer struct {
	*testing.T
	conn *net.TCPConn
}

// acceptBare leaves ApiVersions to the test.
func (r *rig) acceptBare() peer {
	r.Helper()
	require.NoError(r, r.listener.SetDeadline(time.Now().Add(testTimeout)))
	conn, err := r.listener.AcceptTCP()
	require.NoError(r, err)
	r.Cleanup(func() { conn.Close() })
	require.NoError(r, conn.SetDeadline(time.Now().Add(testTimeout)))
	return peer{r.T, conn}
}

// accept lists the given requests, or else every version of every request.
func (r *rig) accept(apis ...kmsg.ApiVersionsResponseApiKey) peer {
	r.Helper()
	if apis == nil {
		for key := range int16(kmsg.MaxKey + 1) {
			apis = append(apis, kmsg.ApiVersionsResponseApiKey{ApiKey: key, MaxVersion: 99})
		}
	}
	p := r.acceptBare()
	request := p.next()
	require.Equal(r, kmsg.NewPtrApiVersionsRequest(), request.body)
	p.write(request.Reply(&kmsg.ApiVersionsResponse{ApiKeys: apis}))
	return p
}

type received struct {
	*kafkawire.Request
	body kmsg.Request
}

func decode(frame []byte) (received, error) {
	request, err := kafkawire.ReadRequest(frame)
	if err != nil {
		return received{}, err
	}
	body := kmsg.RequestForKey(request.Key)
	return received{request, body}, request.ReadBody(body)
}

func (r received) token() string {
	if produce, ok := r.body.(*kmsg.ProduceRequest); ok {
		return *produce.TransactionID
	}
	return r.body.(*kmsg.FindCoordinatorRequest).CoordinatorKey
}

func (r received) echo() []byte { return r.Reply(&kmsg.FindCoordinatorResponse{Host: r.token()}) }

func (p peer) next() received {
	p.Helper()
	var size uint32
	require.NoError(p, binary.Read(p.conn, binary.BigEndian, &size))
	frame := make([]byte, size)
	_, err := io.ReadFull(p.conn, frame)
	require.NoError(p, err)
	request, err := decode(frame)
	require.NoError(p, err)
	return request
}

func (p peer) expect(token string) received {
	p.Helper()
	request := p.next()
	require.Equal(p, token, request.token())
	return request
}

func (p peer) write(frame []byte) {
	p.Helper()
	_, err := p.conn.Write(frame)
	require.NoError(p, err)
}

// answer replies to the next request with an empty response, and returns the request.
func (p peer) answer() received {
	p.Helper()
	request := p.next()
	p.write(request.Reply(request.body.ResponseKind()))
	return request
}

// requireEnd checks that the client closes the link with no further request, and closes this end too.
func (p peer) requireEnd() {
	p.Helper()
	rest, err := io.ReadAll(p.conn)
	require.NoError(p, err)
	require.Empty(p, rest)
	p.conn.Close()
}

func (r *rig) requireFailures(cause linkerr.Cause, count int) {
	r.Helper()
	require.Eventually(r, func() bool { return failures(r.client, cause) == count }, testTimeout, time.Millisecond)
}
