//go:build unix

package main

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// clientVariable makes this program a client process.
const clientVariable = "KLINK_BENCH_CLIENT"

// client holds a workload's links open.
type client interface {
	runRound() error
}

type dialFunc func(addr string, config *tls.Config, w workload) (client, error)

const ours = "klink"

var (
	peers   = []string{"plain-go", "tuned-go"}
	dialers = map[string]dialFunc{ours: dialKlink, "plain-go": dialPlainGo, "tuned-go": dialTunedGo}
)

// assignment is the first message to a client process. Each later one asks for a round, and is answered
// with the CPU time that it took.
type assignment struct {
	Client   string
	Addr     string
	CA       []byte
	Workload workload
}

func isClient() bool { return os.Getenv(clientVariable) != "" }

func serveRounds(from io.Reader, to io.Writer) error {
	requests, replies := json.NewDecoder(from), json.NewEncoder(to)
	var job assignment
	if err := requests.Decode(&job); err != nil {
		return err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(job.CA)
	c, err := dialers[job.Client](job.Addr, &tls.Config{RootCAs: roots, DynamicRecordSizingDisabled: true}, job.Workload)
	if err != nil {
		return err
	}
	for requests.Decode(new(struct{})) == nil {
		before := cpuTime()
		if err := c.runRound(); err != nil {
			return err
		}
		if err := replies.Encode(cpuTime() - before); err != nil {
			return err
		}
	}
	return nil
}

// cpuTime is the user and system time of the whole process, the collector's included.
func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only for bad arguments.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// process is the comparison's handle on a client.
type process struct {
	name    string
	command *exec.Cmd
	stdin   io.WriteCloser
	replies *json.Decoder
}

func startClient(job assignment) (*process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	command := exec.Command(self)
	// One processor would tax blocking system calls.
	command.Env, command.Stderr = append(os.Environ(), clientVariable+"=1", "GOMAXPROCS=2"), os.Stderr
	stdin, inErr := command.StdinPipe()
	stdout, outErr := command.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	if err := command.Start(); err != nil {
		return nil, err
	}
	return &process{name: job.Client, command: command, stdin: stdin, replies: json.NewDecoder(stdout)}, json.NewEncoder(stdin).Encode(job)
}

func (p *process) runRound() (cpu time.Duration, err error) {
	if _, err = io.WriteString(p.stdin, "{}\n"); err == nil {
		err = p.replies.Decode(&cpu)
	}
	if err != nil {
		return 0, fmt.Errorf("the %s client has ended: %w", p.name, err)
	}
	return cpu, nil
}

func (p *process) stop() {
	p.stdin.Close()
	_ = p.command.Wait() // A client that failed has said so.
}
