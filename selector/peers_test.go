package selector_test

import (
	"context"
	"encoding/binary"
	"io"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/klink/klink/channel"
	"github.com/klink/klink/internal/socket"
	"github.com/klink/klink/selector"
)

// smallBuffers lets a modest frame fill the kernel's buffers.
var smallBuffers = selector.Options{SendBuffer: 64 << 10, ReceiveBuffer: 64 << 10, MaxQueuedSends: 16}

// overflowing is a payload that smallBuffers cannot hold.
var overflowing = noise(1 << 20)

// noise returns bytes in which any shift or swap shows. They never look like a Kafka request.
func noise(size int) string {
	p := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size), byte(size >> 8)}).Read(p)
	copy(p, "n")
	return string(p)
}

func numbered(n int) []string {
	payloads := make([]string, n)
	for i := range payloads {
		payloads[i] = strconv.Itoa(i)
	}
	return payloads
}

func header(size int32) string { return string(binary.BigEndian.AppendUint32(nil, uint32(size))) }

func framed(payloads ...string) string {
	var stream strings.Builder
	for _, payload := range payloads {
		stream.WriteString(header(int32(len(payload))) + payload)
	}
	return stream.String()
}

// requireSame keeps large payloads out of the failure message.
func requireSame(t env, want, got []string) {
	t.Helper()
	require.True(t, slices.Equal(want, got), "the payloads differ: want %d, got %d", len(want), len(got))
}

func listenLoopback(t *testing.T) net.Listener {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { ln.Close() })
	return ln
}

func accept(t *testing.T, ln net.Listener) *net.TCPConn {
	conn, err := ln.Accept()
	require.NoError(t, err)
	return own(t, conn)
}

func dial(t *testing.T, addr string) *net.TCPConn {
	conn, err := net.Dial("tcp", addr)
	require.NoError(t, err)
	return own(t, conn)
}

func own(t *testing.T, conn net.Conn) *net.TCPConn {
	t.Cleanup(func() { conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(testTimeout)))
	return conn.(*net.TCPConn)
}

// refusingAddr is the local end of a connection: nothing listens there, and no other program can take it.
func refusingAddr(t *testing.T) string {
	return dial(t, listenLoopback(t).Addr().String()).LocalAddr().String()
}

func write(t env, conn net.Conn, stream string) {
	t.Helper()
	_, err := io.WriteString(conn, stream)
	require.NoError(t, err)
}

func reset(t env, conn *net.TCPConn) {
	require.NoError(t, conn.SetLinger(0))
	require.NoError(t, conn.Close())
}

// rawPeer connects a link to a socket that the test works by hand.
func (r *rig) rawPeer(id string, options ...selector.LinkOption) *net.TCPConn {
	r.t.Helper()
	ln := listenLoopback(r.t)
	require.NoError(r.t, r.Connect(id, ln.Addr().String(), options...))
	r.await(id, func(s *history) bool { return s.connected })
	conn := accept(r.t, ln)
	require.NoError(r.t, conn.SetReadBuffer(smallBuffers.ReceiveBuffer))
	return conn
}

// listen returns a new listener's id and address.
func (r *rig) listen(builder channel.Builder) (id, addr string) {
	r.listeners++
	id, ln := "listener"+strconv.Itoa(r.listeners), listenLoopback(r.t)
	require.NoError(r.t, r.Listen(id, ln, selector.WithBuilder(builder)))
	return id, ln.Addr().String()
}

// open starts a link with both of its ends on the rig, and returns their ids.
func (r *rig) open(e ends) (client, server string) {
	id, addr := r.listen(e.serverBuilder())
	require.NoError(r.t, r.Connect("to-"+id, addr, selector.WithBuilder(e.clientBuilder())))
	return "to-" + id, id + "/1"
}

// pair is open, and waits until both ends are ready.
func (r *rig) pair(e ends) (client, server string) {
	r.t.Helper()
	client, server = r.open(e)
	r.awaitReady(client)
	r.awaitReady(server)
	return client, server
}

// requireWorking sends a frame each way.
func (r *rig) requireWorking(client, server string) {
	r.t.Helper()
	for from, to := range map[string]string{client: server, server: client} {
		before := len(r.history(to).received)
		r.send(from, "from "+from)
		require.Equal(r.t, []string{"from " + from}, r.awaitFrames(to, before+1)[before:])
	}
}

// resolveTo gives every name the same addresses.
func resolveTo(addrs ...string) func(context.Context, string) ([]netip.AddrPort, error) {
	return func(context.Context, string) (parsed []netip.AddrPort, _ error) {
		for _, addr := range addrs {
			parsed = append(parsed, netip.MustParseAddrPort(addr))
		}
		return parsed, nil
	}
}

func resolveNever(ctx context.Context, _ string) ([]netip.AddrPort, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

// unanswered is a connect that never ends: a listening socket does not turn writable.
type unanswered struct {
	socket.Conn
	listener socket.Listener
}

func (u *unanswered) FD() int      { return u.listener.FD() }
func (u *unanswered) Close() error { return u.listener.Close() }

// blackHole returns an address to which the rig's connects get no answer.
func (r *rig) blackHole() string {
	hole := refusingAddr(r.t)
	r.SetDial(func(addr netip.AddrPort, buffers socket.Buffers) (socket.Conn, bool, error) {
		if addr.String() != hole {
			return socket.Dial(addr, buffers)
		}
		ln := listenLoopback(r.t)
		defer ln.Close()
		adopted, err := socket.AdoptListener(ln.(*net.TCPListener))
		return &unanswered{listener: adopted}, false, err
	})
	return hole
}

// connectAtOnce makes the rig's connects finish within the call, as they can on loopback outside Linux.
func (r *rig) connectAtOnce() {
	r.SetDial(func(addr netip.AddrPort, buffers socket.Buffers) (socket.Conn, bool, error) {
		conn, err := socket.Adopt(dial(r.t, addr.String()), buffers)
		return conn, true, err
	})
}
