//go:build unix

package proxy

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/integration/broker"
)

// command is a running `klink proxy`.
type command struct {
	addr, metricsAddr string
	// terminate sends SIGTERM. exited is closed when the program has ended, and its log has been read.
	terminate func()
	exited    chan struct{}

	mu  sync.Mutex
	log []entry
}

// entry is a line of the proxy's log.
type entry struct {
	Level, Msg, Addr, Cause, Error string
}

// startCommand returns a proxy that is ready, for one of the brokers' listeners. It must exit with status 0.
func (s *site) startCommand(t *testing.T, listener string, flags ...string) *command {
	args := []string{"proxy", "--json", "--listen", "127.0.0.1:0", "--metrics", "127.0.0.1:0", "--drain", "90s"}
	for id, addr := range s.cluster.Addrs(listener) {
		args = append(args, "--connect-to", s.advertised[id]+"="+addr)
	}
	// The one bootstrap server is the broker that the test restarts.
	args = append(args, "-b", s.advertised[restarted])

	ctx, terminate := context.WithCancel(context.Background())
	c := &command{terminate: terminate, exited: make(chan struct{})}
	program := exec.CommandContext(ctx, s.program, append(args, flags...)...)
	program.Cancel, program.WaitDelay = func() error { return program.Process.Signal(syscall.SIGTERM) }, stepTimeout
	log, stderr := io.Pipe()
	program.Stderr = stderr
	go func() {
		assert.ErrorIs(t, broker.RunReaped(program), context.Canceled)
		stderr.Close()
	}()
	go func() {
		defer close(c.exited)
		c.readLog(t, listener, log)
	}()
	t.Cleanup(func() {
		terminate()
		<-c.exited
	})

	c.metricsAddr, c.addr = c.awaitLog(t, "serving metrics").Addr, c.awaitLog(t, "listening").Addr
	eventually(t, c.ready)
	return c
}

func (c *command) readLog(t *testing.T, name string, log io.Reader) {
	for lines := bufio.NewScanner(log); lines.Scan(); {
		t.Log(name, lines.Text())
		assert.NotContains(t, lines.Text(), "-secret", "every password of a client ends in that")
		var e entry
		assert.NoError(t, json.Unmarshal(lines.Bytes(), &e))
		c.mu.Lock()
		c.log = append(c.log, e)
		c.mu.Unlock()
	}
}

// logged returns the lines so far that match.
func (c *command) logged(match func(entry) bool) []entry {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(c.log), func(e entry) bool { return !match(e) })
}

func (c *command) warnings() []entry {
	return c.logged(func(e entry) bool { return e.Level != "INFO" })
}

func (c *command) awaitLog(t *testing.T, message string) entry {
	var found []entry
	eventually(t, func() error {
		if found = c.logged(func(e entry) bool { return e.Msg == message }); len(found) > 0 {
			return nil
		}
		select {
		case <-c.exited:
			t.Fatalf("the proxy has exited, and has not logged %q", message)
		default:
		}
		return fmt.Errorf("the proxy has not logged %q", message)
	})
	return found[0]
}

func (c *command) get(path string) (string, error) {
	response, err := http.Get("http://" + c.metricsAddr + path)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s: %s: %s", path, response.Status, body)
	}
	return string(body), err
}

func (c *command) ready() error {
	_, err := c.get("/readyz")
	return err
}

var renewalsLine = regexp.MustCompile(`(?m)^klink_renewal_seconds_count\S* (\d+)$`)

// renewals counts those of the relayed links, to clients and to brokers together.
func (c *command) renewals(t *testing.T) int {
	metrics, err := c.get("/metrics")
	require.NoError(t, err)
	match := renewalsLine.FindStringSubmatch(metrics)
	require.NotNil(t, match, metrics)
	count, err := strconv.Atoi(match[1])
	require.NoError(t, err)
	return count
}
