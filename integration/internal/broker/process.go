package broker

import (
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strconv"
)

// reaperScript waits for the end of its input, then kills the broker, runs the tear-down and
// removes the directory. The kernel closes that input however the test binary ends, so a panic,
// a timeout or SIGKILL leaves nothing behind, on any Unix system and under either launcher.
const reaperScript = `
trap '' HUP INT QUIT TERM
pid=$1 dir=$2
shift 2
read -r _
kill -KILL "$pid"
status=0
if [ $# -gt 0 ]; then "$@" || status=$?; fi
rm -rf "$dir"
exit $status
`

// process is a launcher's start command, and the reaper that ends it.
type process struct {
	command  *exec.Cmd
	logEnded chan struct{}
	reaper   *exec.Cmd
	lifeline io.Closer
}

func startProcess(site site, dir directory, log *eventLog) (*process, error) {
	p := &process{command: exec.Command(site.start[0], site.start[1:]...), logEnded: make(chan struct{})}
	output, err := p.command.StdoutPipe()
	if err != nil {
		return nil, err
	}
	p.command.Stderr = p.command.Stdout
	if err := p.command.Start(); err != nil {
		return nil, fmt.Errorf("start Kafka: %w", err)
	}
	go func() {
		defer close(p.logEnded)
		log.follow(output)
	}()
	if err := p.startReaper(dir, site.tearDown); err != nil {
		err = errors.Join(fmt.Errorf("start the reaper: %w", err), p.command.Process.Kill())
		p.wait()
		return nil, err
	}
	return p, nil
}

func (p *process) startReaper(dir directory, tearDown []string) (err error) {
	args := []string{"-c", reaperScript, "reaper", strconv.Itoa(p.command.Process.Pid), dir.root}
	p.reaper = exec.Command("sh", append(args, tearDown...)...)
	if p.lifeline, err = p.reaper.StdinPipe(); err != nil {
		return err
	}
	return p.reaper.Start()
}

// stop takes the same path as the death of the test binary, so that every run exercises it.
func (p *process) stop() error {
	p.lifeline.Close()
	err := p.reaper.Wait()
	// Not before the reaper is done: until the command is waited for, its id cannot be reused.
	p.wait()
	if err != nil {
		return fmt.Errorf("tear Kafka down: %w", err)
	}
	return nil
}

func (p *process) wait() {
	<-p.logEnded
	_ = p.command.Wait() // It was killed.
}
