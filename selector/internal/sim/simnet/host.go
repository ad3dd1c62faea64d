package simnet

import (
	"fmt"
	"iter"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"time"

	"github.com/klink/klink/selector/internal/poller"
	"github.com/klink/klink/transport"
)

// Host is one thread of a program. It is that thread's [poller.Poller].
type Host struct {
	net  *Network
	name string
	*program

	resume     func() // nil unless the program is under way
	yield      func(struct{}) bool
	waitsUntil time.Duration
	polling    bool
	woken      atomic.Bool
	closed     atomic.Bool
	events     []poller.Event
}

// program is what the threads of one program share.
type program struct {
	files []file // by descriptor
}

type file struct {
	readiness func() transport.Interest // nil for a free descriptor
	watched   transport.Interest
	watcher   *Host
}

// NewHost adds a host, which does nothing until Start.
func (n *Network) NewHost(name string) *Host { return n.addHost(name, &program{}) }

// NewThread adds a host that shares the descriptors of h.
func (h *Host) NewThread(name string) *Host { return h.net.addHost(name, h.program) }

// Name returns the name that the host was given.
func (h *Host) Name() string { return h.name }

// Current returns the host that runs now, or ran last.
func (n *Network) Current() *Host { return n.current }

func (n *Network) addHost(name string, p *program) *Host {
	h := &Host{net: n, name: name, program: p}
	n.hosts = append(n.hosts, h)
	return h
}

// Start sets the host's program. While the program runs, no other host or event does: it yields only in Wait and
// Sleep. If it panics, [Network.RunUntil] panics.
func (h *Host) Start(program func()) {
	next, _ := iter.Pull(func(yield func(struct{}) bool) {
		defer func() {
			if value := recover(); value != nil {
				panic(fmt.Sprintf("%v\n\n%s", value, debug.Stack())) // Keep the program's own stack.
			}
		}()
		h.yield = yield
		program()
	})
	h.resume = func() {
		h.net.current = h
		if _, running := next(); !running {
			h.resume = nil
		}
	}
}

// Running reports whether the program has started and not returned.
func (h *Host) Running() bool { return h.resume != nil }

// Open returns how many of the program's sockets are open.
func (h *Host) Open() (open int) {
	for _, f := range h.files {
		if f.readiness != nil {
			open++
		}
	}
	return open
}

func (h *Host) runnable(now time.Duration) bool {
	if !h.Running() {
		return false
	}
	return now >= h.waitsUntil || h.polling && (h.woken.Load() || slices.ContainsFunc(h.files, h.isReady))
}

func (h *Host) isReady(f file) bool {
	return f.watcher == h && f.watched != 0 && f.readiness()&f.watched != 0
}

// Sleep suspends the program for d. Unlike Wait, it is not ended by a ready descriptor or by Wake.
func (h *Host) Sleep(d time.Duration) {
	h.waitsUntil = h.net.Now() + d
	h.yield(struct{}{})
}

// Wait returns the ready descriptors in random order. Sometimes it returns only one, to simulate a full batch.
func (h *Host) Wait(timeout time.Duration, _ int) ([]poller.Event, error) {
	h.net.step(h.name)
	h.polling = true
	h.Sleep(timeout)
	h.polling = false
	h.woken.Store(false)

	events := h.events[:0]
	for fd, f := range h.files {
		if h.isReady(f) {
			events = append(events, poller.Event{FD: fd, Ready: f.readiness() & f.watched})
		}
	}
	h.net.rand.Shuffle(len(events), func(i, j int) { events[i], events[j] = events[j], events[i] })
	if len(events) > 1 && h.net.rand.IntN(8) == 0 {
		events = events[:1]
	}
	h.events = events
	h.net.Note(h.name, "events", len(events))
	return events, nil
}

// Change panics if the descriptor is closed, or if from is not its current interest on this host.
func (h *Host) Change(fd int, from, to transport.Interest) error {
	f := &h.files[fd]
	if f.readiness == nil || f.watched != from || from != 0 && f.watcher != h {
		panic(fmt.Sprintf("%s changes descriptor %d, which is closed or not watched for %d", h.name, fd, from))
	}
	f.watched, f.watcher = to, h
	return nil
}

// Wake is the one method that any goroutine may call.
func (h *Host) Wake() {
	if h.closed.Load() {
		panic(h.name + " wakes a poller that is closed")
	}
	h.woken.Store(true)
	select {
	case h.net.woken <- struct{}{}:
	default:
	}
}

// Close closes the poller. It does not close any socket.
func (h *Host) Close() error {
	h.closed.Store(true)
	return nil
}

// open returns the lowest free descriptor, as a kernel does. A stale descriptor thus soon refers to another socket.
func (h *Host) open(readiness func() transport.Interest) int {
	fd := slices.IndexFunc(h.files, func(f file) bool { return f.readiness == nil })
	if fd < 0 {
		fd, h.files = len(h.files), append(h.files, file{})
	}
	h.files[fd].readiness = readiness
	return fd
}

func (h *Host) release(fd int) {
	if h.files[fd].watched != 0 {
		panic(fmt.Sprintf("%s closes descriptor %d while it is watched", h.name, fd))
	}
	h.files[fd] = file{}
}
