//go:build linux

package worker

import (
	"os"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/klink/klink/bench/internal/client"
	"github.com/klink/klink/bench/internal/echo"
)

// RunStorm runs a storm in a new process, whose exit closes all the storm's links.
func RunStorm(storm client.Storm) (client.Span, error) {
	p, err := startSelf(string(storm.Client))
	if err != nil {
		return client.Span{}, err
	}
	defer p.Stop()
	answer, err := p.ask(request{Storm: &storm})
	return answer.Span, err
}

// StartYieldingServer starts an echo server of idle priority, which runs only on a core that nothing else wants. In
// real use another machine does the broker's half of each handshake. This is the closest that one machine can get to
// that.
func StartYieldingServer(id echo.Identity) (p *Process, server echo.Endpoint, err error) {
	started := make(chan error)
	go func() {
		// A process inherits the scheduling policy of the thread that starts it. This thread stays locked, so Go never
		// reuses it.
		runtime.LockOSThread()
		idle := &unix.SchedAttr{Policy: unix.SCHED_IDLE, Nice: 19}
		err := os.NewSyscallError("sched_setattr", unix.SchedSetAttr(0, idle, 0))
		if err == nil {
			p, err = startSelf("server")
		}
		started <- err
	}()
	if err := <-started; err != nil {
		return nil, server, err
	}
	answer, err := p.ask(request{Serve: &id})
	return p, answer.Server, err
}

// serveEchoes leaves the server running until the process ends.
func serveEchoes(id echo.Identity) (echo.Endpoint, error) {
	server, err := echo.Start(id, nil)
	if err != nil {
		return echo.Endpoint{}, err
	}
	return server.Endpoint, nil
}
