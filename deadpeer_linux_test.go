package klink_test

import (
	"context"
	"flag"
	"net"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/klink/klink"
	"github.com/klink/klink/internal/testkit/tlstest"
	"github.com/klink/klink/klinktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/selector"
)

var deadPeerTimeout = flag.Duration("dead-peer-timeout", 2*time.Second,
	"DeadPeerTimeout in its tests; 0 tries the default, which takes minutes")

// noticeWithin is the time in which the default settings must notice a dead peer. Most tests set a shorter timeout, so
// they reach it only if they fail.
const noticeWithin = 3 * time.Minute

// inOwnNetwork runs the test again in a process that has a network namespace of its own. It returns
// true in that process.
func inOwnNetwork(t *testing.T) bool {
	const marker = "KLINK_TEST_OWN_NETWORK"
	if os.Getenv(marker) != "" {
		devices, err := net.Interfaces()
		require.NoError(t, err)
		for _, device := range devices {
			require.Zero(t, device.Flags&net.FlagUp, "%s is up, so this namespace is not new", device.Name)
		}
		setLoopback(t, unix.IFF_UP)
		return true
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$",
		"-dead-peer-timeout="+deadPeerTimeout.String())
	child.Env, child.Stdout, child.Stderr = append(os.Environ(), marker+"=1"), t.Output(), t.Output()
	child.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		AmbientCaps: []uintptr{unix.CAP_NET_ADMIN},
	}
	if err := child.Start(); err != nil {
		t.Skip("this system allows no network namespace:", err)
	}
	require.NoError(t, child.Wait())
	return false
}

func setLoopback(t *testing.T, flags uint16) {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	require.NoError(t, err)
	defer unix.Close(fd)
	request, err := unix.NewIfreq("lo")
	require.NoError(t, err)
	request.SetUint16(flags)
	require.NoError(t, unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request))
}

func assertDeadPeer(t *testing.T, link string, err error, says string) {
	t.Logf("%s: %s: %v", time.Now().Format(time.TimeOnly), link, err)
	assert.ErrorIs(t, err, linkerr.Timeout, link)
	assert.ErrorIs(t, err, syscall.ETIMEDOUT, link)
	assert.ErrorContains(t, err, says, link)
	assert.True(t, linkerr.IsRetriable(err), link)
}

// awaitDeadPeers polls until so many links have ended.
func awaitDeadPeers(t *testing.T, sel *selector.Selector, links int, says string) {
	ctx, cancel := context.WithTimeout(t.Context(), noticeWithin)
	defer cancel()
	for links > 0 {
		got, err := sel.Poll(ctx, noticeWithin)
		if !assert.NoError(t, err, "%d links are still open", links) {
			return
		}
		for _, end := range got.Disconnected {
			assertDeadPeer(t, end.ID, end.Err, says)
			links--
		}
	}
}

func readFrom(conn net.Conn) error {
	_, err := conn.Read(make([]byte, 1))
	return err
}

// flood writes frames until the link fails.
func flood(conn net.Conn) (err error) {
	frame := append([]byte{0, 0x10, 0, 0}, make([]byte, 1<<20)...)
	for i := 0; i < 256 && err == nil; i++ {
		_, err = conn.Write(frame)
	}
	return err
}

func TestAVanishedHostIsNoticedIdleOrSending(t *testing.T) {
	if !inOwnNetwork(t) {
		return
	}
	options := selector.Options{DeadPeerTimeout: *deadPeerTimeout}
	clientTLS, serverTLS := tlstest.NewCA(t, "CA").Configs(0)
	rig := newEchoRig(t, klink.Config{TLS: clientTLS, SASL: plainClient, Options: options},
		klink.ServerConfig{TLS: serverTLS, SASL: plainServer})
	for range 3 {
		rig.succeeds()
	}
	// The end that received last has nothing in flight. That is the accepted end of link 1, and the
	// dialled end of link 3.
	require.NoError(t, rig.sel.Send("1", []byte("last")))
	rig.pollUntil(func(got selector.Results) bool { return len(got.Receives) > 0 })

	server := startEcho(t, klinktest.Options{})
	config := server.Config()
	config.Options = options
	dial := func(base func(context.Context, string, string) (net.Conn, error)) net.Conn {
		dialer, err := klink.NewDialer(config)
		require.NoError(t, err)
		dialer.Base = base
		conn, err := dialer.Dial("tcp", server.Addr())
		require.NoError(t, err)
		t.Cleanup(func() { conn.Close() })
		require.NoError(t, conn.SetDeadline(time.Now().Add(noticeWithin)))
		return conn
	}
	idle, sending, ownBase := dial(nil), dial(nil), dial((&net.Dialer{KeepAlive: -1}).DialContext)

	setLoopback(t, 0)
	t.Log(time.Now().Format(time.TimeOnly), "the host has vanished")
	const says = "stopped acknowledging"
	var calls sync.WaitGroup
	defer calls.Wait()
	calls.Go(func() { assertDeadPeer(t, "idle dialer", readFrom(idle), says) })
	calls.Go(func() { assertDeadPeer(t, "idle dialer with a Base", readFrom(ownBase), says) })
	calls.Go(func() { assertDeadPeer(t, "sending dialer", flood(sending), says) })
	require.NoError(t, rig.sel.Send("2", []byte("request")))
	require.NoError(t, rig.sel.Send("server/2", []byte("reply")))
	awaitDeadPeers(t, rig.sel, 6, says)
}

// Both the Read and the Write of a dialer's connection must report the cause, though the kernel reports it only once.
func TestALivePeerThatDoesNotReadIsReportedAsTheCause(t *testing.T) {
	// Nothing accepts from this listener, so its kernel acknowledges data until its buffer is full.
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	config := klink.Config{Options: selector.Options{DeadPeerTimeout: *deadPeerTimeout, SendBuffer: 64 << 10}}
	const says = "stopped reading"

	dialer, err := klink.NewDialer(config)
	require.NoError(t, err)
	var calls sync.WaitGroup
	defer calls.Wait()
	for range 16 {
		conn, err := dialer.Dial("tcp", listener.Addr().String())
		require.NoError(t, err)
		t.Cleanup(func() { conn.Close() })
		require.NoError(t, conn.SetDeadline(time.Now().Add(noticeWithin)))
		calls.Go(func() { assertDeadPeer(t, "Read", readFrom(conn), says) })
		calls.Go(func() { assertDeadPeer(t, "Write", flood(conn), says) })
	}

	sel, err := klink.NewSelector(config)
	require.NoError(t, err)
	defer sel.Close()
	require.NoError(t, sel.Connect("selector", listener.Addr().String()))
	require.NoError(t, sel.Send("selector", make([]byte, 16<<20)))
	awaitDeadPeers(t, sel, 1, says)
}

func TestTheDefaultTimersNoticeADeadPeerWithinThreeMinutes(t *testing.T) {
	server := startEcho(t, klinktest.Options{})
	timers := func(timeout time.Duration) (idle, sending time.Duration) {
		config := server.Config()
		config.DeadPeerTimeout = timeout
		dialer, err := klink.NewDialer(config)
		require.NoError(t, err)
		var base net.Conn
		dialer.Base = func(ctx context.Context, network, addr string) (net.Conn, error) {
			hourly := net.KeepAliveConfig{Enable: true, Idle: time.Hour, Interval: time.Hour, Count: 1}
			base, err = (&net.Dialer{KeepAliveConfig: hourly}).DialContext(ctx, network, addr)
			return base, err
		}
		conn, err := dialer.Dial("tcp", server.Addr())
		require.NoError(t, err)
		defer conn.Close()
		raw, err := base.(syscall.Conn).SyscallConn()
		require.NoError(t, err)
		option := func(name int) (value int) {
			require.NoError(t, raw.Control(func(fd uintptr) {
				value, err = unix.GetsockoptInt(int(fd), unix.IPPROTO_TCP, name)
			}))
			require.NoError(t, err)
			return value
		}
		keepAlive := option(unix.TCP_KEEPIDLE) + option(unix.TCP_KEEPCNT)*option(unix.TCP_KEEPINTVL)
		return time.Duration(keepAlive) * time.Second,
			time.Duration(option(unix.TCP_USER_TIMEOUT)) * time.Millisecond
	}
	idle, sending := timers(0)
	assert.Positive(t, sending)
	assert.Less(t, idle+sending, noticeWithin, "a send may come just before the last probe runs out")
	for _, timeout := range []time.Duration{2 * time.Second, 13 * time.Second, 12 * time.Hour} {
		idle, sending = timers(timeout)
		assert.Equal(t, []time.Duration{timeout, timeout}, []time.Duration{idle, sending})
	}
	idle, sending = timers(-1)
	assert.Equal(t, []time.Duration{2 * time.Hour, 0}, []time.Duration{idle, sending}, "the timers of Base stay")

	for _, timeout := range []time.Duration{time.Second, 13 * time.Hour} {
		_, err := klink.NewDialer(klink.Config{Options: selector.Options{DeadPeerTimeout: timeout}})
		assertBadConfig(t, err, "DeadPeerTimeout")
	}
}
