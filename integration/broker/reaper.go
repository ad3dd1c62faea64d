package broker

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
)

// reaperScript exits if it reads a line. If it reads EOF instead, it kills a process, runs a tear-down command and
// removes a directory.
const reaperScript = `
trap '' HUP INT QUIT TERM
pid=$1 dir=$2
shift 2
read -r _ && exit 0
kill -KILL "$pid"
status=0
if [ $# -gt 0 ]; then "$@" || status=$?; fi
if [ -n "$dir" ]; then rm -rf "$dir"; fi
exit $status
`

// reaper is a shell that keeps a process from outliving the test binary. The kernel closes the shell's input whenever
// the binary ends, even by a panic, a timeout or SIGKILL. Unlike a parent-death signal, this works on every Unix
// system, and can also stop a container.
type reaper struct {
	shell *exec.Cmd
	stdin io.WriteCloser
}

// startReaper starts a reaper for process. If it cannot, it kills the process at once. dir and tearDown may be empty.
func startReaper(process *os.Process, dir string, tearDown []string) (*reaper, error) {
	args := append([]string{"-c", reaperScript, "reaper", strconv.Itoa(process.Pid), dir}, tearDown...)
	shell := exec.Command("sh", args...)
	stdin, err := shell.StdinPipe()
	if err == nil {
		err = shell.Start()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start a reaper: %w", err), process.Kill())
	}
	return &reaper{shell: shell, stdin: stdin}, nil
}

// reap makes the reaper kill the process and clean up now, and waits until it has.
func (r *reaper) reap() error {
	r.stdin.Close()
	return r.shell.Wait()
}

// dismiss ends the reaper without killing anything. Use it after the process has exited, because its id may have been
// reused.
func (r *reaper) dismiss() error {
	_, err := io.WriteString(r.stdin, "\n")
	return errors.Join(err, r.shell.Wait())
}

// RunReaped is command.Run for a process that must not outlive the test binary.
func RunReaped(command *exec.Cmd) error {
	if err := command.Start(); err != nil {
		return err
	}
	reaper, err := startReaper(command.Process, "", nil)
	if err != nil {
		return errors.Join(err, command.Wait())
	}
	return errors.Join(command.Wait(), reaper.dismiss())
}
