//go:build unix

package poller

import (
	"errors"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/klink/klink/transport"
)

// portable uses poll(2). The cost of a wait grows with the number of watched descriptors.
type portable struct {
	watched  []unix.PollFd // the first is the read end of the wake pipe
	position map[int]int   // each descriptor's index in watched
	wakeFD   int
	events   []Event
}

// NewPortable returns a poller that works on every Unix system.
func NewPortable() (Poller, error) {
	var pipe [2]int
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	if err := unix.Pipe(pipe[:]); err != nil {
		return nil, os.NewSyscallError("pipe", err)
	}
	p := &portable{
		watched:  []unix.PollFd{{Fd: int32(pipe[0]), Events: unix.POLLIN}},
		position: map[int]int{},
		wakeFD:   pipe[1],
	}
	for _, fd := range pipe {
		unix.CloseOnExec(fd)
		if err := unix.SetNonblock(fd, true); err != nil {
			return nil, errors.Join(os.NewSyscallError("fcntl", err), p.Close())
		}
	}
	return p, nil
}

func (p *portable) Change(fd int, from, to transport.Interest) error {
	if from == 0 {
		p.position[fd] = len(p.watched)
		p.watched = append(p.watched, unix.PollFd{})
	}
	at := p.position[fd]
	if to == 0 {
		last := p.watched[len(p.watched)-1]
		p.watched[at], p.position[int(last.Fd)] = last, at
		p.watched = p.watched[:len(p.watched)-1]
		delete(p.position, fd)
		return nil
	}
	p.watched[at] = unix.PollFd{Fd: int32(fd)}
	if to&transport.Read != 0 {
		p.watched[at].Events |= unix.POLLIN
	}
	if to&transport.Write != 0 {
		p.watched[at].Events |= unix.POLLOUT
	}
	return nil
}

func (p *portable) Wait(timeout time.Duration, _ int) ([]Event, error) {
	if _, err := unix.Poll(p.watched, milliseconds(timeout)); err != nil {
		return nil, unlessInterrupted("poll", err)
	}
	if p.watched[0].Revents != 0 {
		drain(int(p.watched[0].Fd))
	}
	p.events = p.events[:0]
	for _, watched := range p.watched[1:] {
		if watched.Revents != 0 {
			const broken = unix.POLLERR | unix.POLLHUP | unix.POLLNVAL
			ready := readiness(watched.Revents&(unix.POLLIN|broken) != 0, watched.Revents&(unix.POLLOUT|broken) != 0)
			p.events = append(p.events, Event{FD: int(watched.Fd), Ready: ready})
		}
	}
	return p.events, nil
}

func (p *portable) Wake() { signal(p.wakeFD) }

func (p *portable) Close() error {
	return errors.Join(unix.Close(int(p.watched[0].Fd)), unix.Close(p.wakeFD))
}
