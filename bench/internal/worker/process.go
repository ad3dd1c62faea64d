//go:build linux

// Package worker runs each client in a process of its own, so that its CPU and memory can be measured separately.
//
// A worker is this same program, or the Java client. It reads a line of JSON for each request, and writes a line for
// each reply. It exits when its input ends.
package worker

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// replyTimeout ends a worker that hangs. It is far above the time of the slowest request, which opens 10,000 links.
	replyTimeout = 3 * time.Minute
	// settling lets a worker's threads go to sleep after a round, which brings the kernel's count up to date.
	settling = 3 * time.Millisecond
	// workerCores is the same for all workers. With only one processor, blocking system calls would cost more.
	workerCores = "GOMAXPROCS=2"
)

// Process is the benchmark's handle on a worker.
type Process struct {
	name     string
	command  *exec.Cmd
	requests io.WriteCloser
	replies  *json.Decoder
	stderr   bytes.Buffer
}

// Start starts a Go client, and returns when its links are ready.
func Start(job Job) (*Process, error) {
	p, err := startSelf(string(job.Client))
	if err != nil {
		return nil, err
	}
	_, err = p.ask(request{Open: &job})
	return p, err
}

// StartCommand starts a client in another language, and returns when its links are ready.
func StartCommand(name string, words []string) (*Process, error) {
	p, err := start(name, exec.Command(words[0], words[1:]...))
	if err != nil {
		return nil, err
	}
	_, err = p.await()
	return p, err
}

func startSelf(name string) (*Process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	command := exec.Command(self)
	command.Env = append(os.Environ(), workerVariable+"=1", workerCores)
	return start(name, command)
}

func start(name string, command *exec.Cmd) (*Process, error) {
	stdin, inErr := command.StdinPipe()
	stdout, outErr := command.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	p := &Process{name: name, command: command, requests: stdin, replies: json.NewDecoder(stdout)}
	command.Stderr = &p.stderr
	return p, command.Start()
}

// Round runs a round, and returns the user and system time that it cost the whole process. That includes
// any collector or compiler, and comes from one clock for all languages.
func (p *Process) Round() (time.Duration, error) {
	return p.CPUDuring(func() error {
		_, err := p.ask(request{Round: true})
		return err
	})
}

// CPUDuring returns the user and system time that the process spends while work runs.
func (p *Process) CPUDuring(work func() error) (time.Duration, error) {
	before, err := p.cpuTime()
	if err != nil {
		return 0, err
	}
	if err := work(); err != nil {
		return 0, err
	}
	time.Sleep(settling)
	after, err := p.cpuTime()
	return after - before, err
}

func (p *Process) cpuTime() (time.Duration, error) {
	// This is clock_getcpuclockid(3), whose clock counts nanoseconds where /proc counts ticks.
	const schedulerClock = 2
	var now unix.Timespec
	err := unix.ClockGettime(int32(^p.command.Process.Pid<<3|schedulerClock), &now)
	return time.Duration(now.Nano()), os.NewSyscallError("clock_gettime", err)
}

// Profile has a Go client write a CPU profile of all that it does from now on.
func (p *Process) Profile(path string) error {
	_, err := p.ask(request{Profile: path})
	return err
}

// Stop ends the worker. After a failed request, the worker has already been stopped.
func (p *Process) Stop() {
	p.requests.Close()
	_ = p.command.Wait() // A request has already reported any failure that matters.
}

func (p *Process) ask(r request) (reply, error) {
	_ = json.NewEncoder(p.requests).Encode(r) // If the worker has ended, await says why.
	return p.await()
}

func (p *Process) await() (answer reply, err error) {
	kill := func() { _ = p.command.Process.Kill() } // It may have ended by itself.
	watchdog := time.AfterFunc(replyTimeout, kill)
	defer watchdog.Stop()
	if err = p.replies.Decode(&answer); err == nil {
		return answer, nil
	}
	if !watchdog.Stop() {
		err = fmt.Errorf("no reply in %s", replyTimeout)
	}
	kill()
	p.Stop()
	return reply{}, fmt.Errorf("the %s process has failed (%w): %s", p.name, err, bytes.TrimSpace(p.stderr.Bytes()))
}
