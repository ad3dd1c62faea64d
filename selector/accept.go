package selector

import (
	"errors"
	"fmt"
	"net"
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
	accepted uint64
	paused   bool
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
	source, ok := conn.(syscall.Conn)
	if !ok {
		return misuse("a %T has no socket to register", conn)
	}
	adopted, err := socket.Adopt(source, settings.buffers)
	if err != nil {
		return fmt.Errorf("klink: register %q: %w", id, err)
	}
	_ = conn.Close() // Only its descriptor goes; the connection lives on in ours.
	s.addAccepted(id, adopted, settings.builder, time.Now())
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
	source, ok := ln.(syscall.Conn)
	if !ok {
		return misuse("a %T has no socket to listen on", ln)
	}
	adopted, err := socket.AdoptListener(source)
	if err != nil {
		return fmt.Errorf("klink: listen %q: %w", id, err)
	}
	_ = ln.Close() // Only its descriptor goes; the port stays open through ours.
	s.addListener(id, adopted, settings)
	return nil
}

func (s *Selector) addListener(id string, ln socket.Listener, settings linkSettings) {
	added := &listener{id: id, socket: ln, settings: settings}
	added.owner = added
	s.listeners[id] = added
	s.schedule(&added.task)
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
		full := a.links+a.sources.waiting >= s.options.MaxAcceptedLinks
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
			if a.sources.waiting == 0 && s.hasPendingSlot() {
				s.addFromListener(ln, conn, now)
			} else {
				a.sources.addNewcomer(conn, ln)
			}
		}
	}
	return nil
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
	s.admission.sources.closeNewcomers(ln)
	s.retire(&ln.task)
	s.unwatch(&ln.task, ln.socket.FD())
	return ln.socket.Close()
}
