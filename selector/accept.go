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
	// acceptPause is how long a listener stops accepting after a failed accept. Without descriptors, or at a limit, the
	// listener stays readable, so the loop would spin without a pause.
	acceptPause = 100 * time.Millisecond
)

var errFull = errors.New("the selector has as many links as MaxAcceptedLinks allows")

type listener struct {
	task
	id       string
	socket   socket.Listener
	settings *linkSettings
	// accepted numbers the listener's links. It is atomic because each selector of a group numbers the links that it
	// gets.
	accepted atomic.Uint64
	paused   bool
	// shared says that the listener's links are spread over all the selectors of the group.
	shared bool
}

func (ln *listener) visit(s *Selector, now time.Time) { s.accept(ln, now) }

// Register makes a link of a TCP connection that the caller has accepted, such as a [*net.TCPConn]. The link is never
// listed in Connected.
//
// On success, the selector has its own descriptor for the socket, and closes conn. On failure, conn stays open.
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

// adoptConn duplicates conn's descriptor, and gives the copy to take. It closes conn only if take succeeds.
func adoptConn(id string, conn net.Conn, settings *linkSettings, take func(socket.Conn) error) error {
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
	_ = conn.Close() // Our copy of the descriptor keeps the connection open.
	return nil
}

// Listen takes over a TCP listener, such as a [*net.TCPListener]. Poll accepts connections from it until
// [Selector.CloseLink] is called with id. Each new link is listed in Connected. Its id is the listener's id, a slash
// and a number, such as "clients/1".
//
// On success, the selector has its own descriptor for the socket, and closes ln. On failure, ln stays open.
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
	_ = ln.Close() // Our copy of the descriptor keeps the port open.
	return nil
}

func (s *Selector) addListener(id string, ln socket.Listener, settings *linkSettings) *listener {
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

// acceptWaiting accepts connections from the listener's backlog. It accepts them even if no pending slot is free,
// because slots are given out by remote address, which is known only after the accept.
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
			// Linux reports EMFILE even if the backlog is empty, so evict a link only if the listener is readable.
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

// giveTo passes an accepted connection to holder, the selector that was chosen for it.
func (s *Selector) giveTo(holder *Selector, ln *listener, conn socket.Conn, now time.Time) {
	if ln.shared {
		s.member.group.choices.Add(1)
	}
	// If the holder has closed since it was chosen, this selector keeps the connection.
	if holder == s || holder.handOver(true, func() { holder.admitOrQueue(ln, conn, time.Now()) }) != nil {
		s.admitOrQueue(ln, conn, now)
	}
}

// admitOrQueue makes a link of conn if a slot is free and no other connection waits. Otherwise conn waits for a slot.
func (s *Selector) admitOrQueue(ln *listener, conn socket.Conn, now time.Time) {
	if s.admission.sources.waiting == 0 && s.hasPendingSlot() {
		s.addFromListener(ln, conn, now)
	} else {
		s.admission.sources.addWaiting(conn, ln)
	}
}

// pauseAccepting returns reason if a connection is known to wait in the backlog, and otherwise nil. The error makes
// accept pause the listener until a link ends or becomes ready, and for acceptPause at most.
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
	s.admission.sources.closeWaiting(ln)
	s.retire(&ln.task)
	s.unwatch(&ln.task, ln.socket.FD())
	return ln.socket.Close()
}
