//go:build linux

package hostile_test

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink"
	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/plain"
	"github.com/klink/klink/selector"
)

const (
	kib = 1 << 10
	mib = 1 << 20
	// testTimeout ends a test that hangs.
	testTimeout = 3 * time.Minute
)

var (
	full = flag.Bool("full", false, "run at full size, with the default limits")
	// program is the server, built apart since the race detector would multiply its memory.
	program string
)

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "klink-hostile")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir) //nolint:errcheck // Nothing can be done about it.
	program = filepath.Join(dir, "server")
	build := exec.Command("go", "build", "-buildvcs=false", "-o", program, "./server")
	if output, err := build.CombinedOutput(); err != nil {
		log.Panicf("%v\n%s", err, output)
	}
	m.Run()
}

// sized chooses between the usual run and the full one.
func sized[T any](usual, whole T) T {
	if *full {
		return whole
	}
	return usual
}

type server struct {
	t      *testing.T
	pid    int
	addr   string
	tls    *tls.Config
	login  authenticator.Mechanism
	dialer *klink.Dialer
	// Each line written to input makes the server report its paused links on output.
	input  io.Writer
	output *json.Decoder
}

func start(t *testing.T, args ...string) *server {
	cmd := exec.Command(program, args...)
	// The collector's settings and the number of cores shape the peak, so they are the same everywhere.
	cmd.Env, cmd.Stderr = []string{"GOMAXPROCS=2"}, os.Stderr
	input, err := cmd.StdinPipe()
	require.NoError(t, err)
	output, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { assert.NoError(t, errors.Join(input.Close(), cmd.Wait())) })

	var greeting struct{ Addr, CA, Password string }
	s := &server{t: t, pid: cmd.Process.Pid, input: input, output: json.NewDecoder(output)}
	require.NoError(t, s.output.Decode(&greeting))
	s.addr, s.login = greeting.Addr, plain.New("alice", greeting.Password)
	s.tls = &tls.Config{
		RootCAs: x509.NewCertPool(), ServerName: "127.0.0.1", CurvePreferences: []tls.CurveID{tls.CurveP256},
	}
	require.True(t, s.tls.RootCAs.AppendCertsFromPEM([]byte(greeting.CA)))
	s.dialer, err = klink.NewDialer(klink.Config{
		TLS: s.tls, SASL: s.login,
		// A hostile peer waits for as long as the server leaves it unread.
		Options: selector.Options{SetupTimeout: testTimeout, ReceiveBuffer: 64 * kib, DeadPeerTimeout: -1},
	})
	require.NoError(t, err)
	return s
}

func (s *server) awaitPausedLinks(least int) {
	require.Eventually(s.t, func() bool {
		var paused int
		_, err := io.WriteString(s.input, "\n")
		return err == nil && s.output.Decode(&paused) == nil && paused >= least
	}, testTimeout, 10*time.Millisecond)
}

func needDescriptors(t *testing.T, count int) {
	var limit syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	if limit.Cur < uint64(count) && os.Getenv("CI") != "true" {
		t.Skipf("%d descriptors are too few", limit.Cur)
	}
}

// field returns the nth word after a marker in one of the server's files under /proc.
func (s *server) field(file, marker string, n int) int {
	content, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", s.pid, file))
	require.NoError(s.t, err)
	_, rest, _ := strings.Cut(string(content), marker)
	value, err := strconv.Atoi(strings.Fields(rest)[n])
	require.NoError(s.t, err)
	return value
}

func (s *server) cpuTime() time.Duration {
	const user, system, tick = 11, 12, 10 * time.Millisecond
	return time.Duration(s.field("stat", ") ", user)+s.field("stat", ") ", system)) * tick
}

func (s *server) descriptors() int {
	open, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", s.pid))
	return len(open)
}

func (s *server) own(conn net.Conn, err error) (net.Conn, error) {
	if err != nil {
		return nil, err
	}
	s.t.Cleanup(func() { conn.Close() })
	return conn, conn.SetDeadline(time.Now().Add(testTimeout))
}

func (s *server) connect() (net.Conn, error) {
	return s.own(net.DialTimeout("tcp", s.addr, testTimeout))
}

// logIn tries again, as a client does: on a busy machine it can be slow enough to be evicted.
func (s *server) logIn() (conn net.Conn, err error) {
	for range 3 {
		if conn, err = s.own(s.dialer.Dial("tcp", s.addr)); err == nil {
			break
		}
	}
	return conn, err
}

// crowd runs the given number of peers, a few at a time.
func (s *server) crowd(peers int, peer func() error) {
	const atOnce = 8
	var running sync.WaitGroup
	for first := range atOnce {
		running.Go(func() {
			for i := first; i < peers && assert.NoError(s.t, peer()); {
				i += atOnce
			}
		})
	}
	running.Wait()
}

// claim returns the start of a frame.
func claim(size, sent int) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(size)), bytes.Repeat([]byte{'x'}, sent)...)
}

func echo(conn net.Conn, size int) error {
	request := claim(size, size)
	if _, err := conn.Write(request); err != nil {
		return err
	}
	reply := make([]byte, len(request))
	if _, err := io.ReadFull(conn, reply); err != nil {
		return err
	}
	if !bytes.Equal(request, reply) {
		return errors.New("the echo differs")
	}
	return nil
}

// withstand runs the abuse, and checks three things. A link opened beforehand keeps working throughout. A new link
// then works too, with a large frame. The server's memory never exceeds limit bytes.
func (s *server) withstand(limit int, abuse func()) {
	old, err := s.logIn()
	require.NoError(s.t, err)
	var (
		echoing sync.WaitGroup
		slowest time.Duration
		over    = make(chan struct{})
	)
	echoing.Go(func() {
		for {
			began := time.Now()
			if !assert.NoError(s.t, echo(old, 100), "the old link") {
				return
			}
			slowest = max(slowest, time.Since(began))
			select {
			case <-over:
				return
			case <-time.After(20 * time.Millisecond):
			}
		}
	})
	stop := sync.OnceFunc(func() { close(over); echoing.Wait() })
	defer stop()

	abuse()
	began := time.Now()
	fresh, err := s.logIn()
	require.NoError(s.t, err, "the new link")
	require.NoError(s.t, echo(fresh, mib), "the new link")
	admitted := time.Since(began)
	stop()
	require.NoError(s.t, echo(old, mib), "the old link")

	peak := s.field("status", "VmHWM:", 0) * kib
	s.t.Logf("%s: peak RSS %d MiB, CPU %v, slowest echo on the old link %v, login and 1 MiB on a new one %v",
		s.t.Name(), peak/mib, s.cpuTime(), slowest.Round(time.Millisecond), admitted.Round(time.Millisecond))
	assert.LessOrEqual(s.t, peak/mib, limit/mib, "peak RSS in MiB")
}
