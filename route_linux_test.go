package klink_test

import (
	"net"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/klink/klink/klinktest"
	"github.com/klink/klink/transport"
)

// optionOfPort returns an option of this process's socket on a local port, or -1.
func optionOfPort(port uint16, level, name int) int {
	entries, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		local, _ := unix.Getsockname(fd)
		if addr, ok := local.(*unix.SockaddrInet4); ok && addr.Port == int(port) {
			value, _ := unix.GetsockoptInt(fd, level, name)
			return value
		}
	}
	return -1
}

func TestARoutedSocketHasItsBuffersAndItsDeadPeerTimeout(t *testing.T) {
	underBothDrivers(t, func(t *testing.T, ask asker) {
		server := startEcho(t, klinktest.Options{})
		config := server.Config()
		config.Via = httpProxy(serveCONNECT(t, func(client net.Conn, _ string) { tunnelTo(t, server.Addr(), client) }))
		config.SendBuffer, config.ReceiveBuffer, config.DeadPeerTimeout = 20000, 30000, 44*time.Second
		var got []int
		config.Layers = []transport.Wrapper{func(lower transport.Layer, link transport.Link) transport.Layer {
			port := link.Local.Port()
			got = []int{
				optionOfPort(port, unix.SOL_SOCKET, unix.SO_SNDBUF),
				optionOfPort(port, unix.SOL_SOCKET, unix.SO_RCVBUF),
				optionOfPort(port, unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT),
			}
			return lower
		}}
		require.NoError(t, ask(t, config, routedBroker))
		assert.Equal(t, []int{40000, 60000, 44000}, got, "Linux doubles a buffer's size")
	})
}
