//go:build linux

package routes

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/klink/klink/integration/broker"
)

const (
	proxyUser     = "carol"
	proxyPassword = "hunter-two"
)

// proxy is a running forward proxy that wants a login.
type proxy struct{ scheme, addr string }

func (p proxy) url(password string) string {
	return fmt.Sprintf("%s://%s:%s@%s", p.scheme, proxyUser, password, p.addr)
}

func withEachProxy(t *testing.T, test func(*testing.T, proxy)) {
	t.Run("microsocks", func(t *testing.T) {
		port := freePort(t)
		test(t,
			start(t, "socks5", port, "microsocks", "-i", "127.0.0.1", "-p", port, "-u", proxyUser, "-P", proxyPassword))
	})
	t.Run("tinyproxy", func(t *testing.T) {
		port := freePort(t)
		settings := fmt.Sprintf("Listen 127.0.0.1\nPort %s\nTimeout 60\nMaxClients 50\nBasicAuth %s %s\n",
			port, proxyUser, proxyPassword)
		test(t, start(t, "http", port, "tinyproxy", "-d", "-c", writeFile(t, settings)))
	})
}

func freePort(t *testing.T) string {
	reserved, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer reserved.Close()
	return strconv.Itoa(reserved.Addr().(*net.TCPAddr).Port)
}

// start returns once the program listens. nss_wrapper gives it a hosts file of its own, which has hiddenHost.
func start(t *testing.T, scheme, port, program string, args ...string) proxy {
	command := exec.CommandContext(t.Context(), broker.NeedProgram(t, program), args...)
	command.Env = append(os.Environ(), "LD_PRELOAD="+broker.NeedLibrary(t, "libnss_wrapper.so"),
		"NSS_WRAPPER_HOSTS="+writeFile(t, "127.0.0.1 "+hiddenHost+"\n"))
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	require.NoError(t, command.Start())
	t.Cleanup(func() { _ = command.Wait() }) // The end of the test's context kills it.
	addr := net.JoinHostPort("127.0.0.1", port)
	// Neither program prints a line once it listens.
	require.Eventually(t, func() bool {
		conn, err := net.Dial("tcp", addr)
		return err == nil && conn.Close() == nil
	}, time.Minute, 10*time.Millisecond, "%s does not listen", program)
	return proxy{scheme, addr}
}
