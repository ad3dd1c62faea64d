package klink_test

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink"
	"github.com/klink/klink/internal/stats"
	"github.com/klink/klink/klinktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/observe"
)

// produceHeader is a request that needs a login, and that a klinktest endpoint hands to its handler.
var produceHeader = []byte("\x00\x00\x00\x03\x00\x00\x00\x01\x00\x00")

func startEcho(t *testing.T, options klinktest.Options) *klinktest.Server {
	t.Helper()
	options.Handler = func(_ context.Context, request klinktest.Request) ([]byte, error) {
		return request.Payload[4:], nil
	}
	server, err := klinktest.Start(options)
	require.NoError(t, err)
	t.Cleanup(func() { server.Close() })
	return server
}

// watchedDialer records the failures that its trace reports.
type watchedDialer struct {
	*klink.Dialer
	failures []*linkerr.Error
}

func newWatchedDialer(t *testing.T, config klink.Config) *watchedDialer {
	t.Helper()
	watched := new(watchedDialer)
	config.Trace.Closed = func(e observe.Event) {
		if e.Err != nil && !stats.IsRoutine(e.Err) {
			watched.failures = append(watched.failures, e.Err)
		}
	}
	var err error
	watched.Dialer, err = klink.NewDialer(config)
	require.NoError(t, err)
	return watched
}

// ask dials, and makes one round trip.
func (d *watchedDialer) ask(t *testing.T, addr string) error {
	t.Helper()
	conn, err := d.Dial("tcp", addr)
	if err != nil {
		assert.Equal(t, net.Conn(nil), conn)
		return err
	}
	defer conn.Close()
	return roundTrip(t, conn)
}

func framed(p []byte) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(p))), p...)
}

func roundTrip(t *testing.T, conn net.Conn) error {
	t.Helper()
	require.NoError(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	if _, err := conn.Write(framed(produceHeader)); err != nil {
		return err
	}
	want := framed(produceHeader[4:])
	got := make([]byte, len(want))
	if _, err := io.ReadFull(conn, got); err != nil {
		return err
	}
	assert.Equal(t, want, got)
	return nil
}

// serveTCP returns the address of a server that handles each connection and then closes it.
func serveTCP(t *testing.T, handle func(net.Conn)) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	var serving sync.WaitGroup
	t.Cleanup(func() { listener.Close(); serving.Wait() })
	serving.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			serving.Go(func() { handle(conn); conn.Close() })
		}
	})
	return listener.Addr().String()
}

func discardAll(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) }

// serveSOCKS5 is a proxy that reports each host:port asked for, and connects them all to target.
func serveSOCKS5(t *testing.T, target string, asked chan<- string) string {
	return serveTCP(t, func(client net.Conn) {
		take := func(n int) []byte {
			p := make([]byte, n)
			_, err := io.ReadFull(client, p)
			assert.NoError(t, err)
			return p
		}
		take(int(take(2)[1]))
		_, _ = client.Write([]byte{5, 0})
		assert.Equal(t, []byte{5, 1, 0, 3}, take(4), "a CONNECT to a name")
		host := string(take(int(take(1)[0])))
		asked <- net.JoinHostPort(host, strconv.Itoa(int(binary.BigEndian.Uint16(take(2)))))
		server, err := net.Dial("tcp", target)
		if !assert.NoError(t, err) {
			return
		}
		_, _ = client.Write([]byte{5, 0, 0, 1, 0, 0, 0, 0, 0, 0})
		go func() { relay(server, client); server.Close() }()
		relay(client, server)
	})
}

// relay hides the sockets from io.Copy, whose pool of splice pipes would look like a leak.
func relay(to io.Writer, from io.Reader) {
	_, _ = io.Copy(struct{ io.Writer }{to}, struct{ io.Reader }{from})
}
