package main

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink/certs"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/klinktest"
	"github.com/klink/klink/transport"
)

const (
	// patience is reached only by a test that is failing.
	patience = 2 * time.Minute
	password = "alice-secret"
	mebibyte = 1 << 20
)

var produceAPI = transport.APIVersion{Key: int16(kmsg.Produce), Min: 3, Max: 11}

// rig is a gateway in front of a plaintext endpoint.
type rig struct {
	t      *testing.T
	broker *klinktest.Server
	ca     *certs.Authority
	addr   string
	log    logEntries
}

type logEntry struct{ Msg, Addr, Link, User, Cause string }

type logEntries chan logEntry

func (l logEntries) Write(line []byte) (int, error) {
	var entry logEntry
	err := json.Unmarshal(line, &entry)
	l <- entry
	return len(line), err
}

// handler answers the Produce with a correlation id. Nil is no reply.
type handler func(ctx context.Context, id int32) ([]byte, error)

func newRig(t *testing.T, handle handler) *rig {
	leaktest.Check(t)
	broker, err := klinktest.Start(klinktest.Options{
		Protocol:    klinktest.Plaintext,
		APIVersions: []transport.APIVersion{produceAPI},
		Handler: func(ctx context.Context, request klinktest.Request) ([]byte, error) {
			return handle(ctx, int32(binary.BigEndian.Uint32(request.Payload[4:])))
		},
	})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, broker.Close()) })

	s, ca := newSettings(t, broker.Addr())
	r := &rig{t: t, broker: broker, ca: ca, log: make(logEntries, 100)}
	ended := make(chan error)
	go func() { ended <- serve(t.Context(), s, slog.New(slog.NewJSONHandler(r.log, nil))) }()
	t.Cleanup(func() { assert.ErrorIs(t, <-ended, context.Canceled) })
	r.addr = r.awaitLog("listening").Addr
	return r
}

func newSettings(t *testing.T, brokerAddr string) (settings, *certs.Authority) {
	ca, err := certs.NewAuthority("test CA")
	require.NoError(t, err)
	identity, err := ca.Issue(certs.Leaf{Hosts: []string{"127.0.0.1"}})
	require.NoError(t, err)
	keyStore, err := certs.EncodePEM(identity)
	require.NoError(t, err)
	return settings{
		listen: "127.0.0.1:0", broker: brokerAddr, session: time.Hour,
		keyStore: writeFile(t, string(keyStore)), users: writeFile(t, "alice="+password),
	}, ca
}

func writeFile(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func (r *rig) awaitLog(message string) logEntry {
	r.t.Helper()
	for {
		if entry := await(r.t, r.log); entry.Msg == message {
			return entry
		}
	}
}

func await[T any](t *testing.T, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(patience):
		require.FailNow(t, "nothing came")
		panic("unreachable")
	}
}

// settled returns a count once it has stood still while another client made many round trips.
func (r *rig) settled(count func() int32) int32 {
	other := r.logIn()
	defer other.Close()
	last := count()
	for still := 0; still < 100; still++ {
		other.send(frame(&kmsg.ApiVersionsRequest{}, 0))
		other.expect(0)
		if now := count(); now != last {
			last, still = now, 0
		}
	}
	return last
}

// client speaks by hand, so that a test sees each frame in the order of the wire.
type client struct {
	*tls.Conn
	t *testing.T
}

func (r *rig) dial() client {
	conn, err := tls.Dial("tcp", r.addr, &tls.Config{RootCAs: r.ca.Pool()})
	require.NoError(r.t, err)
	r.t.Cleanup(func() { conn.NetConn().Close() })
	require.NoError(r.t, conn.SetDeadline(time.Now().Add(patience)))
	return client{conn, r.t}
}

func (r *rig) logIn() client {
	c := r.dial()
	c.send(handshake(0))
	c.expect(0)
	require.Zero(r.t, c.authenticate(password))
	return c
}

func (c client) authenticate(password string) (errorCode int16) {
	c.send(frame(&kmsg.SASLAuthenticateRequest{Version: 1, SASLAuthBytes: []byte("\x00alice\x00" + password)}, 0))
	return int16(binary.BigEndian.Uint16(c.expect(0)))
}

func (c client) send(frames ...[]byte) {
	c.t.Helper()
	var joined []byte
	for _, frame := range frames {
		joined = append(joined, frame...)
	}
	_, err := c.Write(joined)
	require.NoError(c.t, err)
}

func (c client) read(size int) []byte {
	c.t.Helper()
	got := make([]byte, size)
	_, err := io.ReadFull(c, got)
	require.NoError(c.t, err)
	return got
}

// expect returns the body of the next reply, which must have the correlation id.
func (c client) expect(id int32) []byte {
	c.t.Helper()
	reply := c.read(int(binary.BigEndian.Uint32(c.read(4))))
	require.Equal(c.t, id, int32(binary.BigEndian.Uint32(reply)), "correlation id")
	return reply[4:]
}

func (c client) expectEnd() {
	c.t.Helper()
	_, err := c.Read(make([]byte, 1))
	require.ErrorIs(c.t, err, io.EOF)
}

func (c client) reset() {
	socket := c.NetConn().(*net.TCPConn)
	require.NoError(c.t, errors.Join(socket.SetLinger(0), socket.Close()))
}

func frame(request kmsg.Request, id int32) []byte {
	return kmsg.NewRequestFormatter(kmsg.FormatterClientID("test")).AppendRequest(nil, request, id)
}

func handshake(id int32) []byte {
	return frame(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"}, id)
}

const acksAll, acksNone = -1, 0

func produce(id int32, acks int16, size int) []byte {
	partitions := []kmsg.ProduceRequestTopicPartition{{Records: make([]byte, size)}}
	return frame(&kmsg.ProduceRequest{Version: produceAPI.Max, Acks: acks, Topics: []kmsg.ProduceRequestTopic{{Partitions: partitions}}}, id)
}

func reply(id int32, size int) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(id)), make([]byte, size)...)
}

// gate holds a handler back until it is closed.
type gate chan struct{}

func (g gate) pass(ctx context.Context) {
	select {
	case <-g:
	case <-ctx.Done():
	}
}
