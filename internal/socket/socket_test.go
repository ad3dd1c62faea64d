//go:build unix

package socket_test

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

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

func await(t *testing.T, fd int, events int16) {
	n, err := 0, error(unix.EINTR)
	for errors.Is(err, unix.EINTR) {
		n, err = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: events}}, 30_000)
	}
	require.NoError(t, err)
	require.Equal(t, 1, n)
}

func connect(t *testing.T, addr netip.AddrPort) socket.Conn {
	conn, _, err := socket.Dial(addr, socket.Buffers{})
	require.NoError(t, err)
	await(t, conn.FD(), unix.POLLOUT)
	require.NoError(t, conn.ConnectError())
	return conn
}

func TestSocketsNeverBlockAndAreNotInherited(t *testing.T) {
	leaktest.Check(t)
	for _, loopback := range []string{"127.0.0.1:0", "[::1]:0"} {
		t.Run(loopback, func(t *testing.T) {
			ln, addr := listen(t, loopback)
			_, err := ln.Accept(socket.Buffers{})
			require.ErrorIs(t, err, transport.ErrWouldBlock)
			client := connect(t, addr)
			defer client.Close()
			await(t, ln.FD(), unix.POLLIN)
			server, err := ln.Accept(socket.Buffers{})
			require.NoError(t, err)
			defer server.Close()

			local, remote := server.Addrs()
			back, forth := client.Addrs()
			assert.Equal(t, []netip.AddrPort{addr, addr, back}, []netip.AddrPort{local, forth, remote})
			for _, fd := range []int{ln.FD(), client.FD(), server.FD()} {
				flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
				require.NoError(t, err)
				assert.NotZero(t, flags&unix.FD_CLOEXEC)
			}
			_, err = server.Read(make([]byte, 1))
			assert.ErrorIs(t, err, transport.ErrWouldBlock)
			require.NoError(t, client.CloseWrite())
			await(t, server.FD(), unix.POLLIN)
			_, err = server.Read(make([]byte, 1))
			assert.ErrorIs(t, err, io.EOF)
		})
	}
}

func TestAConnectionResetBeforeItsAcceptKeepsItsAddress(t *testing.T) {
	leaktest.Check(t)
	if runtime.GOOS != "linux" {
		t.Skip("other systems drop such a connection")
	}
	ln, addr := listen(t, "127.0.0.1:0")
	client := connect(t, addr)
	want, _ := client.Addrs()
	await(t, ln.FD(), unix.POLLIN)
	require.NoError(t, unix.SetsockoptLinger(client.FD(), unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1}))
	require.NoError(t, client.Close())

	server, err := ln.Accept(socket.Buffers{})
	require.NoError(t, err)
	defer server.Close()
	await(t, server.FD(), unix.POLLIN)
	_, got := server.Addrs()
	assert.Equal(t, want, got)
}

func TestAFailedConnectGetsItsCause(t *testing.T) {
	leaktest.Check(t)
	for errno, want := range map[unix.Errno]linkerr.Cause{
		unix.ECONNREFUSED: linkerr.Refused,
		unix.ECONNRESET:   linkerr.Closed,
		unix.ETIMEDOUT:    linkerr.Timeout,
		unix.ENETUNREACH:  linkerr.Unreachable,
	} {
		assert.ErrorIs(t, socket.ExplainConnect(os.NewSyscallError("connect", errno)), want)
	}
	assert.Contains(t, socket.ExplainConnect(unix.EMFILE).Hint, "ulimit")
}
