package broker

import (
	"fmt"
	"os/exec"
)

// process is a launcher's running start command.
type process struct {
	command  *exec.Cmd
	logEnded chan struct{}
	reaper   *reaper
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
		log.readAll(output)
	}()
	if p.reaper, err = startReaper(p.command.Process, dir.root, site.tearDown); err != nil {
		p.wait()
		return nil, err
	}
	return p, nil
}

func (p *process) stop() error {
	err := p.reaper.reap()
	// Wait only after the reaper has finished. The wait frees the process id, and the reaper must not kill another
	// process that has reused it.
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
