package socket_test

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/internal/socket"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
)

func listen(t *testing.T, addr string) (socket.Listener, netip.AddrPort) {
	ln, err := net.Listen("tcp", addr)
	if err != nil {
		t.Skipf("this machine cannot listen on %s: %v", addr, err)
	}
	defer ln.Close()
	adopted, err := socket.AdoptListener(ln.(*net.TCPListener))
	require.NoError(t, err)
	t.Cleanup(func() { adopted.Close() })
	return adopted, ln.Addr().(*net.TCPAddr).AddrPort()
}

// await repeats a call until it does not report that it would block.
func await[T any](t *testing.T, call func() (T, error)) (result T, err error) {
	require.Eventually(t, func() bool {
		result, err = call()
		return !errors.Is(err, transport.ErrWouldBlock)
	}, 30*time.Second, time.Millisecond)
	return result, err
}

func accept(t *testing.T, ln socket.Listener) socket.Conn {
	conn, err := await(t, func() (socket.Conn, error) { return ln.Accept(socket.Buffers{}) })
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func readByte(t *testing.T, conn socket.Conn) (byte, error) {
	var p [1]byte
	_, err := await(t, func() (int, error) { return conn.Read(p[:]) })
	return p[0], err
}

// connect returns both ends of a connection.
func connect(t *testing.T, ln socket.Listener, addr netip.AddrPort) (client, server socket.Conn) {
	client, _, err := socket.Dial(addr, socket.Buffers{})
	require.NoError(t, err)
	t.Cleanup(func() { client.Close() })
	server = accept(t, ln)
	require.NoError(t, client.ConnectError())
	return client, server
}

func TestSocketsNeverBlockAndAreNotInherited(t *testing.T) {
	leaktest.Check(t)
	for _, loopback := range []string{"127.0.0.1:0", "[::1]:0"} {
		t.Run(loopback, func(t *testing.T) {
			ln, addr := listen(t, loopback)
			_, err := ln.Accept(socket.Buffers{})
			require.ErrorIs(t, err, transport.ErrWouldBlock)
			client, server := connect(t, ln, addr)

			local, remote := server.Addrs()
			back, forth := client.Addrs()
			assert.Equal(t, []netip.AddrPort{addr, addr, back}, []netip.AddrPort{local, forth, remote})
			for _, fd := range []int{ln.FD(), client.FD(), server.FD()} {
				assert.False(t, inheritable(t, fd))
			}
			_, err = server.Read(make([]byte, 1))
			assert.ErrorIs(t, err, transport.ErrWouldBlock)
			require.NoError(t, client.CloseWrite())
			_, err = readByte(t, server)
			assert.ErrorIs(t, err, io.EOF)
		})
	}
}

func TestAMeterCountsBytesAndLimitsItsReads(t *testing.T) {
	leaktest.Check(t)
	type simulated struct{ socket.Conn }
	for _, wrap := range []func(socket.Conn) socket.Conn{
		func(c socket.Conn) socket.Conn { return c },
		func(c socket.Conn) socket.Conn { return simulated{c} },
	} {
		ln, addr := listen(t, "127.0.0.1:0")
		client, server := connect(t, ln, addr)
		out, in := socket.NewMeter(wrap(client)), socket.NewMeter(wrap(server))
		_, err := out.Write(make([]byte, 5000))
		require.NoError(t, err)
		require.NoError(t, client.CloseWrite())

		in.SmallReads = true
		p := make([]byte, 8000)
		read := func() (int, error) { return in.Read(p) }
		for in.Received < 5000 {
			n, err := await(t, read)
			require.NoError(t, err)
			assert.LessOrEqual(t, n, 4096)
		}
		_, err = await(t, read)
		assert.ErrorIs(t, err, io.EOF)
		assert.Equal(t, []int64{5000, 0, 0, 5000}, []int64{out.Sent, out.Received, in.Sent, in.Received})
	}
}

func TestAConnectionResetBeforeItsAcceptKeepsItsAddress(t *testing.T) {
	leaktest.Check(t)
	if runtime.GOOS != "linux" {
		t.Skip("other systems drop such a connection")
	}
	ln, addr := listen(t, "127.0.0.1:0")
	client, err := net.DialTCP("tcp", nil, net.TCPAddrFromAddrPort(addr))
	require.NoError(t, err)
	require.NoError(t, errors.Join(client.SetLinger(0), client.Close()))

	server := accept(t, ln)
	_, err = readByte(t, server)
	require.Error(t, err)
	_, got := server.Addrs()
	assert.Equal(t, client.LocalAddr().String(), got.String())
}

func TestABlockingHandleWaitsAndLeavesTheConnectionOpen(t *testing.T) {
	leaktest.Check(t)
	ln, addr := listen(t, "127.0.0.1:0")
	client, server := connect(t, ln, addr)
	blocking, err := socket.Blocking(client)
	require.NoError(t, err)
	_, err = blocking.Write([]byte("a"))
	require.NoError(t, err)
	got, err := readByte(t, server)
	require.NoError(t, err)
	assert.EqualValues(t, 'a', got)

	read, ended := make(chan byte), make(chan error)
	go func() {
		for p := make([]byte, 1); ; read <- p[0] {
			if _, err := blocking.Read(p); err != nil {
				ended <- err
				return
			}
		}
	}()
	_, err = server.Write([]byte("b"))
	require.NoError(t, err)
	assert.EqualValues(t, 'b', <-read)
	select {
	case err := <-ended:
		require.FailNow(t, "a read did not wait", "%v", err)
	case <-time.After(20 * time.Millisecond):
	}
	require.NoError(t, blocking.Close())
	assert.Error(t, <-ended)
	assert.Error(t, blocking.Close())

	_, err = client.Read(make([]byte, 1))
	require.ErrorIs(t, err, transport.ErrWouldBlock)
	_, err = server.Write([]byte("c"))
	require.NoError(t, err)
	got, err = readByte(t, client)
	require.NoError(t, err)
	assert.EqualValues(t, 'c', got)
}

func TestAFailedConnectGetsItsCause(t *testing.T) {
	leaktest.Check(t)
	for errno, want := range map[syscall.Errno]linkerr.Cause{
		syscall.ECONNREFUSED: linkerr.Refused,
		syscall.ECONNRESET:   linkerr.Closed,
		syscall.ETIMEDOUT:    linkerr.Timeout,
		syscall.ENETUNREACH:  linkerr.Unreachable,
	} {
		assert.ErrorIs(t, socket.ExplainConnect(os.NewSyscallError("connect", errno)), want)
	}
	assert.Contains(t, socket.ExplainConnect(syscall.EMFILE).Hint, "ulimit")
}
