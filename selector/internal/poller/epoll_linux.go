package poller

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/klink/klink/transport"
)

type epoll struct {
	fd, wakeFD int
	raw        []unix.EpollEvent
	events     []Event
}

// New returns the best poller that this system has.
func New() (Poller, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	wakeFD, err := unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	if err != nil {
		return nil, errors.Join(os.NewSyscallError("eventfd", err), unix.Close(fd))
	}
	p := &epoll{fd: fd, wakeFD: wakeFD}
	if err := p.Change(wakeFD, 0, transport.Read); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

func (p *epoll) Change(fd int, from, to transport.Interest) error {
	operation := unix.EPOLL_CTL_MOD
	switch {
	case from == 0:
		operation = unix.EPOLL_CTL_ADD
	case to == 0:
		operation = unix.EPOLL_CTL_DEL
	}
	event := unix.EpollEvent{Fd: int32(fd)}
	if to&transport.Read != 0 {
		event.Events |= unix.EPOLLIN
	}
	if to&transport.Write != 0 {
		event.Events |= unix.EPOLLOUT
	}
	return os.NewSyscallError("epoll_ctl", unix.EpollCtl(p.fd, operation, fd, &event))
}

func (p *epoll) Wait(timeout time.Duration, batchSize int) ([]Event, error) {
	if len(p.raw) < batchSize {
		p.raw = make([]unix.EpollEvent, batchSize)
	}
	n, err := unix.EpollWait(p.fd, p.raw[:batchSize], milliseconds(timeout))
	if err != nil {
		return nil, unlessInterrupted("epoll_wait", err)
	}
	p.events = p.events[:0]
	for _, raw := range p.raw[:n] {
		if int(raw.Fd) == p.wakeFD {
			drain(p.wakeFD)
			continue
		}
		const broken = unix.EPOLLERR | unix.EPOLLHUP
		ready := readiness(raw.Events&(unix.EPOLLIN|broken) != 0, raw.Events&(unix.EPOLLOUT|broken) != 0)
		p.events = append(p.events, Event{FD: int(raw.Fd), Ready: ready})
	}
	return p.events, nil
}

func (p *epoll) Wake() { signal(p.wakeFD) }

func (p *epoll) Close() error { return errors.Join(unix.Close(p.wakeFD), unix.Close(p.fd)) }
