//go:build unix

package gateway

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/certs"
	"github.com/klink/klink/integration/broker"
)

const (
	// lifetime leaves a busy machine some slack: clients renew with as little as 5% of it left.
	lifetime = 5 * time.Second
	// testTimeout is reached only by a test that is failing, so it suits the slowest machine.
	testTimeout = 4 * time.Minute
	password    = "p,w=d secret"
)

var (
	shared broker.Shared
	// reserved keeps the gateway's port, which the broker must advertise before a gateway can start.
	reserved net.Listener
)

func TestMain(m *testing.M) {
	var err error
	if reserved, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	shared.Config.Listeners = []broker.Listener{{Name: broker.Plaintext, Protocol: broker.ProtocolPlaintext, Advertised: reserved.Addr().String()}}
	os.Exit(shared.Run(m))
}

func testContext(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), testTimeout)
	t.Cleanup(cancel)
	return ctx
}

// gateway is the running program.
type gateway struct {
	addr, caFile string
	ca           *certs.Authority

	mu  sync.Mutex
	log []entry
}

// entry is a line of the gateway's log.
type entry struct {
	Msg, Link, User, Mechanism, Cause, Err string
	Renewals                               int
}

func startGateway(t *testing.T, b *broker.Broker, users []string) *gateway {
	dir := t.TempDir()
	write := func(name string, content []byte) string {
		path := filepath.Join(dir, name)
		require.NoError(t, os.WriteFile(path, content, 0o600))
		return path
	}
	identity, err := b.CA.Issue(certs.Leaf{CommonName: "gateway", Hosts: []string{"127.0.0.1"}})
	require.NoError(t, err)
	keyStore, err := certs.EncodePEM(identity)
	require.NoError(t, err)
	var passwords []byte
	for _, user := range users {
		passwords = fmt.Appendf(passwords, "%s=%s\n", user, password)
	}
	g := &gateway{addr: reserved.Addr().String(), ca: b.CA, caFile: write("ca.pem", b.CA.PEM())}

	program := filepath.Join(dir, "gateway")
	build := exec.CommandContext(t.Context(), "go", "build", "-o", program, "./examples/gateway")
	build.Dir = "../.."
	output, err := build.CombinedOutput()
	require.NoError(t, err, string(output))

	command := exec.CommandContext(t.Context(), program, "-listen", g.addr, "-broker", b.Addr(broker.Plaintext),
		"-keystore", write("gateway.pem", keyStore), "-users", write("users.txt", passwords), "-session", lifetime.String())
	command.Cancel, command.WaitDelay = func() error { return command.Process.Signal(os.Interrupt) }, testTimeout
	reserved.Close()
	g.run(t, command)
	return g
}

// run returns once the gateway listens. It must last as long as the test, and then exit with status 0.
func (g *gateway) run(t *testing.T, command *exec.Cmd) {
	log, stderr := io.Pipe()
	command.Stderr = stderr
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		assert.ErrorIs(t, broker.RunReaped(command), context.Canceled)
		stderr.Close()
	})
	lines := bufio.NewScanner(log)
	lines.Scan()
	first := lines.Text()
	running.Go(func() {
		for lines.Scan() {
			t.Log(lines.Text())
			assert.NotContains(t, lines.Text(), password)
			var e entry
			assert.NoError(t, json.Unmarshal(lines.Bytes(), &e))
			g.mu.Lock()
			g.log = append(g.log, e)
			g.mu.Unlock()
		}
	})
	require.Contains(t, first, `"msg":"listening"`)
}

// logged returns what the gateway has said so far of a user, under one message.
func (g *gateway) logged(message, user string) []entry {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(g.log), func(e entry) bool { return e.Msg != message || e.User != user })
}

// mostRenewals is the count of the user's link that has been renewed most often, and used afterwards.
func (g *gateway) mostRenewals(user string) (most int) {
	for _, e := range g.logged("renewed", user) {
		most = max(most, e.Renewals)
	}
	return most
}

func (g *gateway) expiredSessions(user string) int {
	return len(slices.DeleteFunc(g.logged("closed", user), func(e entry) bool { return e.Cause != "session-expired" }))
}
