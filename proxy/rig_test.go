package proxy_test

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink"
	"github.com/klink/klink/proxy"
)

// timeout ends a test that would otherwise hang.
const timeout = 30 * time.Second

// rig is a running proxy.
type rig struct {
	*proxy.Proxy
	t *testing.T
	// drain ends Serve's context, and served is closed when Serve has returned.
	drain  func()
	served chan struct{}

	mu  sync.Mutex
	log strings.Builder
}

func start(t *testing.T, config proxy.Config, changes ...func(*proxy.Proxy)) *rig {
	r := &rig{t: t, served: make(chan struct{})}
	config.Listen, config.Logger = cmp.Or(config.Listen, "127.0.0.1:0"), slog.New(slog.NewTextHandler(r, nil))
	var err error
	r.Proxy, err = proxy.Listen(config)
	require.NoError(t, err)
	for _, change := range changes {
		change(r.Proxy)
	}
	ctx, cancel := context.WithCancel(context.Background())
	r.drain = cancel
	go func() {
		defer close(r.served)
		assert.NoError(t, r.Serve(ctx))
	}()
	t.Cleanup(func() {
		assert.NoError(t, r.Close())
		<-r.served
		cancel()
		if t.Failed() {
			t.Log(r.logged())
		}
	})
	return r
}

func (r *rig) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(line)
}

func (r *rig) logged() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.String()
}

func eventually(t *testing.T, condition func() bool, what string) {
	t.Helper()
	require.Eventually(t, condition, timeout, 2*time.Millisecond, what)
}

func (r *rig) awaitLog(text string) {
	r.t.Helper()
	eventually(r.t, func() bool { return strings.Contains(r.logged(), text) }, text)
}

func (r *rig) awaitReady() {
	r.t.Helper()
	eventually(r.t, func() bool { return r.Ready() == nil }, "the proxy is ready")
}

func (r *rig) requireServingFor(duration time.Duration) {
	r.t.Helper()
	select {
	case <-r.served:
		require.Fail(r.t, "Serve has returned")
	case <-time.After(duration):
	}
}

// client is one connection to the proxy.
type client struct {
	net.Conn
	t *testing.T
}

func (r *rig) bootstrap() client { return dial(r.t, r.Addr().String(), klink.Config{}) }

func dial(t *testing.T, addr string, config klink.Config) client {
	t.Helper()
	c, err := tryDial(t, addr, config)
	require.NoError(t, err)
	return c
}

func tryDial(t *testing.T, addr string, config klink.Config) (client, error) {
	open := new(net.Dialer).DialContext
	if config.Protocol() != "PLAINTEXT" {
		dialer, err := klink.NewDialer(config)
		require.NoError(t, err)
		open = dialer.DialContext
	}
	conn, err := open(t.Context(), "tcp", addr)
	if err != nil {
		return client{}, err
	}
	t.Cleanup(func() { conn.Close() })
	return client{conn, t}, conn.SetDeadline(time.Now().Add(timeout))
}

func encode(request kmsg.Request, correlationID int32) []byte {
	return kmsg.NewRequestFormatter().AppendRequest(nil, request, correlationID)[4:]
}

// heartbeat is a request whose reply the proxy does not look into.
func heartbeat(correlationID int32) []byte { return encode(&kmsg.HeartbeatRequest{}, correlationID) }

func produceWithoutAcks(correlationID int32, size int) []byte {
	return encode(&kmsg.ProduceRequest{Version: 9, Topics: []kmsg.ProduceRequestTopic{{
		Partitions: []kmsg.ProduceRequestTopicPartition{{Records: make([]byte, size)}},
	}}}, correlationID)
}

func (c client) send(frames ...[]byte) {
	c.t.Helper()
	_, err := c.Write(framed(frames...))
	require.NoError(c.t, err)
}

// receive returns a reply's correlation id, and the rest of it.
func (c client) receive() (int32, []byte) {
	c.t.Helper()
	frame, err := readFrame(c)
	require.NoError(c.t, err)
	return int32(binary.BigEndian.Uint32(frame)), frame[4:]
}

func (c client) call(request kmsg.Request) kmsg.Response {
	c.t.Helper()
	c.send(encode(request, 7))
	_, body := c.receive()
	reply := request.ResponseKind()
	if reply.IsFlexible() && request.Key() != kmsg.ApiVersions.Int16() {
		body = body[1:]
	}
	require.NoError(c.t, reply.ReadFrom(body))
	return reply
}

// brokers returns the addresses in the metadata, by node id.
func (c client) brokers() map[int32]string {
	c.t.Helper()
	addrs := map[int32]string{}
	for _, b := range c.call(&kmsg.MetadataRequest{Version: 12}).(*kmsg.MetadataResponse).Brokers {
		addrs[b.NodeID] = net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port)))
	}
	return addrs
}

// brokerID asks a broker of a cluster who it is.
func (c client) brokerID() int32 {
	c.t.Helper()
	c.send(heartbeat(1))
	_, body := c.receive()
	return int32(binary.BigEndian.Uint32(body))
}

// requireClosed fails if another frame comes before the close.
func (c client) requireClosed() {
	c.t.Helper()
	frame, err := readFrame(c)
	require.Error(c.t, err, "got the frame %q", frame)
	var timedOut net.Error
	require.False(c.t, errors.As(err, &timedOut) && timedOut.Timeout(), "the link is still open")
}

// unusedAddr returns an address where nothing listens.
func unusedAddr(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	return listener.Addr().String()
}
