//go:build unix

package broker

import (
	"context"
	"fmt"
	"syscall"
)

// ShutDown has the node hand its partitions over and exit, and returns once it has.
func (n *Node) ShutDown(ctx context.Context) error { return n.end(ctx, syscall.SIGTERM) }

// Kill ends the node without warning, and returns once it is gone.
func (n *Node) Kill(ctx context.Context) error { return n.end(ctx, syscall.SIGKILL) }

// Pause freezes the node. Its sockets stay open, and the kernel still takes connections for it.
func (n *Node) Pause(context.Context) error { return n.signal(syscall.SIGSTOP) }

// Resume undoes Pause.
func (n *Node) Resume(context.Context) error { return n.signal(syscall.SIGCONT) }

// Restart undoes ShutDown or Kill, with the same data and ports, and returns once the node serves.
func (n *Node) Restart(ctx context.Context) error {
	b := n.broker
	ended, log := b.process, newEventLog()
	select {
	case <-ended.logEnded:
	default:
		return fmt.Errorf("%s is still running", n)
	}
	log.seen.counts = b.log.seen.counts
	started, err := startProcess(site{start: b.serveCommand()}, b.dir, log)
	if err != nil {
		return err
	}
	b.process, b.log = started, log
	// The old reaper has stayed until now, to remove the files if the test died while the node was down.
	err = ended.reaper.dismiss()
	ended.wait()
	if err != nil {
		return err
	}
	return b.awaitStart(ctx)
}

func (n *Node) end(ctx context.Context, signal syscall.Signal) error {
	if err := n.signal(signal); err != nil {
		return err
	}
	select {
	case <-n.broker.process.logEnded:
		return nil
	case <-ctx.Done():
		return n.broker.log.withTail(fmt.Errorf("%s has not exited: %w", n, ctx.Err()))
	}
}

func (n *Node) signal(signal syscall.Signal) error {
	return n.broker.process.command.Process.Signal(signal)
}
