//go:build linux

package worker

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/klink/klink/bench/internal/relay"
)

// Relay is a process that relays plaintext clients to a broker.
type Relay struct {
	*Process
	Name, Addr string
}

// StartBlindRelay starts the relay that parses nothing.
func StartBlindRelay(broker relay.Broker) (Relay, error) {
	const name = "blind relay"
	p, err := startSelf(name)
	if err != nil {
		return Relay{}, err
	}
	answer, err := p.ask(request{Relay: &broker})
	return Relay{p, name, answer.RelayAddr}, err
}

// BuildCommand builds klink into dir. The proxy is measured as users run it, with all that the command links.
func BuildCommand(dir string) (program string, err error) {
	root, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/klink/klink").Output()
	if err != nil {
		return "", fmt.Errorf("find klink's module: %w", err)
	}
	program = filepath.Join(dir, "klink")
	build := exec.Command("go", "build", "-C", strings.TrimSpace(string(root)), "-o", program, "./cmd/klink")
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build klink: %w: %s", err, output)
	}
	return program, nil
}

// StartProxy starts `klink proxy`, and returns when it listens.
func StartProxy(program string, broker relay.Broker) (Relay, error) {
	command := exec.Command(program, "proxy", "--json", "--listen", "127.0.0.1:0", "-b", broker.Addr,
		"-X", "security.protocol=SSL", "-X", "ssl.ca.pem="+string(broker.CA))
	command.Env = append(os.Environ(), workerCores)
	log, err := command.StderrPipe()
	if err == nil {
		err = command.Start()
	}
	if err != nil {
		return Relay{}, err
	}
	r := Relay{Process: &Process{command: command}, Name: "klink proxy"}
	first, err := bufio.NewReader(log).ReadBytes('\n')
	var line struct{ Addr string }
	if err = errors.Join(err, json.Unmarshal(first, &line)); err != nil || line.Addr == "" {
		r.Stop()
		return Relay{}, fmt.Errorf("klink proxy has not started: %s", first)
	}
	go func() { _, _ = io.Copy(io.Discard, log) }() // A client sees any fault that matters.
	r.Addr = line.Addr
	return r, nil
}

// Stop ends the process.
func (r Relay) Stop() {
	_ = r.command.Process.Kill() // It may have ended by itself.
	_ = r.command.Wait()
}

// Resident returns the bytes of the process that are in memory, its code included.
func (r Relay) Resident() (float64, error) {
	statm, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", r.command.Process.Pid))
	if err != nil {
		return 0, err
	}
	var total, resident int
	_, err = fmt.Sscan(string(statm), &total, &resident)
	return float64(resident * os.Getpagesize()), err
}
