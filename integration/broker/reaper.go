package broker

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
)

// reaperScript exits on a line of input. At the end of its input it instead kills a process, runs
// a tear-down command and removes a directory.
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

// reaper is a shell that keeps a process from outliving the test binary. The kernel closes the
// shell's input however the binary ends, so this holds after a panic, a timeout or SIGKILL, on
// any Unix system, and for a container, which no parent-death signal would reach.
type reaper struct {
	shell    *exec.Cmd
	lifeline io.WriteCloser
}

// startReaper kills the process at once if it fails. Both dir and tearDown may be empty.
func startReaper(process *os.Process, dir string, tearDown []string) (*reaper, error) {
	args := append([]string{"-c", reaperScript, "reaper", strconv.Itoa(process.Pid), dir}, tearDown...)
	shell := exec.Command("sh", args...)
	lifeline, err := shell.StdinPipe()
	if err == nil {
		err = shell.Start()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start a reaper: %w", err), process.Kill())
	}
	return &reaper{shell: shell, lifeline: lifeline}, nil
}

// reap does what the death of the test binary would.
func (r *reaper) reap() error {
	r.lifeline.Close()
	return r.shell.Wait()
}

// dismiss is for a process that has ended by itself, whose id may be another's by now.
func (r *reaper) dismiss() error {
	_, err := io.WriteString(r.lifeline, "\n")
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
