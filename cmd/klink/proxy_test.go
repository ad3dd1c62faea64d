package main

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/klinktest"
	"github.com/klink/klink/probe"
)

func TestTheProxyServesReportsAndDrains(t *testing.T) {
	leaktest.Check(t)
	if runtime.GOOS == "windows" {
		t.Skip("os.Process.Signal cannot send SIGTERM")
	}
	server, err := klinktest.Start(klinktest.Options{})
	require.NoError(t, err)
	defer server.Close()
	file := filepath.Join(t.TempDir(), "client.properties")
	require.NoError(t, os.WriteFile(file, []byte(server.Properties()), 0o600))

	command := exec.CommandContext(t.Context(), "klink", "proxy", "-F", file, "--json",
		"--listen", "127.0.0.1:0", "--metrics", "127.0.0.1:0", "--drain", "1h")
	stderr, err := command.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, command.Start())
	var whole strings.Builder
	log := json.NewDecoder(io.TeeReader(bufio.NewReader(stderr), &whole))
	awaitLine := func(message string) (addr string) {
		for {
			var line struct{ Msg, Addr string }
			require.NoError(t, log.Decode(&line), "%s", &whole)
			if line.Msg == message {
				return line.Addr
			}
		}
	}
	metrics, addr := awaitLine("serving metrics"), awaitLine("listening")
	get := func(path string) string {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+metrics+path, nil)
		require.NoError(t, err)
		request.Close = true
		reply, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		defer reply.Body.Close()
		body, err := io.ReadAll(reply.Body)
		require.NoError(t, err)
		return reply.Status + ": " + string(body)
	}

	report := probe.Run(t.Context(), klink.Config{Brokers: []string{addr}}, probe.Options{})
	require.Nil(t, report.Failure)
	assert.Len(t, report.Links, 2)
	require.EventuallyWithT(
		t,
		func(c *assert.CollectT) { assert.Equal(c, "200 OK: ok\n", get("/readyz")) },
		time.Minute,
		10*time.Millisecond,
	)
	assert.Regexp(t, `klink_logins_total{source="proxy"} [2-9]`, get("/metrics"))

	client, err := net.Dial("tcp", addr)
	require.NoError(t, err)
	require.NoError(t, command.Process.Signal(syscall.SIGTERM))
	awaitLine("draining")
	assert.Equal(t, "503 Service Unavailable: the proxy is stopping\n", get("/readyz"))
	assert.Equal(t, "200 OK: ok\n", get("/healthz"))
	require.NoError(t, client.Close())
	awaitLine("stopped")
	require.NoError(t, command.Wait())
	_, password := server.Credentials()
	assert.NotContains(t, whole.String(), password)
}

func TestASecondSignalOfEitherKindEndsTheProxy(t *testing.T) {
	leaktest.Check(t)
	if runtime.GOOS == "windows" || signal.Ignored(os.Interrupt) {
		t.Skip("the test cannot send Ctrl-C")
	}
	for _, signals := range [][2]os.Signal{{syscall.SIGTERM, os.Interrupt}, {os.Interrupt, syscall.SIGTERM}} {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
		defer cancel()
		command := exec.CommandContext(ctx, "klink", "proxy", "-b", "127.0.0.1:1", "--listen", "127.0.0.1:0")
		stderr, err := command.StderrPipe()
		require.NoError(t, err)
		require.NoError(t, command.Start())
		log := bufio.NewScanner(stderr)
		awaitLine := func(text string) (rest string) {
			for found := false; !found; _, rest, found = strings.Cut(log.Text(), text) {
				require.True(t, log.Scan(), text)
			}
			return rest
		}
		client, err := net.Dial("tcp", awaitLine("msg=listening addr="))
		require.NoError(t, err)
		defer client.Close()

		require.NoError(t, command.Process.Signal(signals[0]))
		awaitLine("msg=draining")
		require.NoError(t, command.Process.Signal(signals[1]))
		assert.EqualError(t, command.Wait(), "signal: "+signals[1].String())
	}
}

func TestAListOfEmptyNamesToDenyIsRefused(t *testing.T) {
	for _, list := range []string{"", ",", " , "} {
		var stderr strings.Builder
		assert.Equal(t, exitUsage, run(t.Context(), []string{"proxy", "--deny", list}, io.Discard, &stderr))
		assert.Contains(t, stderr.String(), "--deny is empty", "%q", list)
	}
}
