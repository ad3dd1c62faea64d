package selector

import (
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/klink/klink/internal/socket"
	"github.com/klink/klink/transport"
)

const (
	// acceptsPerVisit keeps many new links from stalling the established ones.
	acceptsPerVisit = 64
	// acceptPause is the pause after a failed accept. Out of descriptors or at a limit, a listener stays readable.
	acceptPause = 100 * time.Millisecond
)

var errFull = errors.New("the selector has as many links as MaxAcceptedLinks allows")

type listener struct {
	task
	id       string
	socket   socket.Listener
	settings linkSettings
	// accepted numbers the links. Each selector of a group that gets one takes the next number.
	accepted atomic.Uint64
	paused   bool
	// shared says that the links go to the whole group.
	shared bool
}

func (ln *listener) visitBy(s *Selector, now time.Time) { s.accept(ln, now) }

// Register takes over an accepted TCP connection, such as a [*net.TCPConn], as a link. The link is never
// listed in Connected. On success conn is closed, since the selector has the socket; on failure it is not.
func (s *Selector) Register(id string, conn net.Conn, options ...LinkOption) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	settings, err := s.claim(id, options)
	if err != nil {
		return err
	}
	return s.releaseIf(id, adoptConn(id, conn, settings, func(adopted socket.Conn) error {
		s.addAccepted(id, adopted, settings.builder, time.Now())
		return nil
	}))
}

// adoptConn gives conn's socket to take. If that succeeds it closes conn, and otherwise conn is unharmed.
func adoptConn(id string, conn net.Conn, settings linkSettings, take func(socket.Conn) error) error {
	source, ok := conn.(syscall.Conn)
	if !ok {
		return misuse("a %T has no socket to register", conn)
	}
	adopted, err := socket.Adopt(source, settings.buffers)
	if err != nil {
		return fmt.Errorf("klink: register %q: %w", id, err)
	}
	if err := take(adopted); err != nil {
		return errors.Join(err, adopted.Close())
	}
	_ = conn.Close() // Only its descriptor goes; the connection lives on in ours.
	return nil
}

// Listen takes over a TCP listener, such as a [*net.TCPListener], and accepts from it inside Poll until
// [Selector.CloseLink] is called with id. Each new link shows in Connected, with id, a slash and a number
// as its own id. On success ln is closed, since the selector has the socket; on failure it is not.
func (s *Selector) Listen(id string, ln net.Listener, options ...LinkOption) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	settings, err := s.claim(id, options)
	if err != nil {
		return err
	}
	return s.releaseIf(id, adoptListener(id, ln, func(adopted socket.Listener) error {
		s.addListener(id, adopted, settings)
		return nil
	}))
}

// adoptListener is adoptConn for a listener.
func adoptListener(id string, ln net.Listener, take func(socket.Listener) error) error {
	source, ok := ln.(syscall.Conn)
	if !ok {
		return misuse("a %T has no socket to listen on", ln)
	}
	adopted, err := socket.AdoptListener(source)
	if err != nil {
		return fmt.Errorf("klink: listen %q: %w", id, err)
	}
	if err := take(adopted); err != nil {
		return errors.Join(err, adopted.Close())
	}
	_ = ln.Close() // Only its descriptor goes; the port stays open through ours.
	return nil
}

func (s *Selector) addListener(id string, ln socket.Listener, settings linkSettings) *listener {
	added := &listener{id: id, socket: ln, settings: settings}
	added.owner = added
	s.listeners[id] = added
	s.schedule(&added.task)
	return added
}

func (s *Selector) accept(ln *listener, now time.Time) {
	err := s.acceptWaiting(ln, now)
	if err == nil || errors.Is(err, transport.ErrWouldBlock) {
		err = s.watch(&ln.task, ln.socket.FD(), transport.Read)
	}
	if err != nil {
		if s.counts.loop.AcceptPauses++; !ln.paused {
			s.recorder.ListenerPaused(ln.id, err)
		}
		s.unwatch(&ln.task, ln.socket.FD())
		s.scheduleBy(&ln.task, now.Add(acceptPause))
	}
	ln.paused = err != nil
}

// acceptWaiting also takes connections for which no pending slot is free, since only then is their address known.
func (s *Selector) acceptWaiting(ln *listener, now time.Time) error {
	a := &s.admission
	for range acceptsPerVisit {
		holder := s.nextHolder(ln)
		full := holder == s && a.links+a.sources.waiting >= s.options.MaxAcceptedLinks
		if full && !a.canMakeRoom(now) {
			return s.pauseAccepting(ln, errFull)
		}
		conn, err := ln.socket.Accept(ln.settings.buffers)
		switch {
		case errors.Is(err, syscall.EMFILE):
			// Linux reports this even if nobody waits.
			if ln.ready == 0 || !a.canMakeRoom(now) {
				return s.pauseAccepting(ln, err)
			}
			s.makeRoom(now)
		case err != nil:
			return err
		default:
			if full {
				s.makeRoom(now)
			}
			s.giveTo(holder, ln, conn, now)
		}
	}
	return nil
}

func (s *Selector) giveTo(holder *Selector, ln *listener, conn socket.Conn, now time.Time) {
	if ln.shared {
		s.member.group.choices.Add(1)
	}
	// The holder may have closed since it was chosen.
	if holder == s || holder.handOver(true, func() { holder.takeIn(ln, conn, time.Now()) }) != nil {
		s.takeIn(ln, conn, now)
	}
}

func (s *Selector) takeIn(ln *listener, conn socket.Conn, now time.Time) {
	if s.admission.sources.waiting == 0 && s.hasPendingSlot() {
		s.addFromListener(ln, conn, now)
	} else {
		s.admission.sources.addNewcomer(conn, ln)
	}
}

// pauseAccepting returns reason if a connection is known to wait. The listener then pauses until a link ends or turns
// ready, and for acceptPause at most.
func (s *Selector) pauseAccepting(ln *listener, reason error) error {
	if ln.ready == 0 && !ln.paused {
		return nil
	}
	s.admission.listenersPaused = true
	return reason
}

func (s *Selector) resumeListeners() {
	if s.admission.listenersPaused {
		s.admission.listenersPaused = false
		for _, ln := range s.listeners {
			s.schedule(&ln.task)
		}
	}
}

func (s *Selector) closeListener(ln *listener) error {
	delete(s.listeners, ln.id)
	s.release(ln.id)
	s.admission.sources.closeNewcomers(ln)
	s.retire(&ln.task)
	s.unwatch(&ln.task, ln.socket.FD())
	return ln.socket.Close()
}
