package selector

import (
	"errors"
	"time"

	"github.com/klink/klink/channel"
	"github.com/klink/klink/internal/buffer"
	"github.com/klink/klink/internal/socket"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/selector/internal/poller"
	"github.com/klink/klink/transport"
)

// The system resets a connection whose socket is closed with input unread, or gets input later. Whatever the peer
// has not read by then is lost. So a socket may linger: its sending side is closed, and its input is discarded until
// the peer closes too.

// defaultCloseWait is how long [Selector.Close] itself waits for sockets that linger.
const defaultCloseWait = time.Second

// needsLinger may discard input, so the link must be about to close.
func (l *link) needsLinger() bool {
	if l.socket == nil || l.sent == 0 || l.channel.Err() != nil {
		return false
	}
	if socket.NeedsLinger(l.sent, l.received, l.channel.Peer()) {
		return true
	}
	// A server's input is requests, which do not show that its replies were read.
	return l.origin == nil && (socket.Unsent(l.socket) > 0 || discardInput(l.socket) == nil)
}

// closeOurSide closes the layers, which may send close_notify, and then the sending side of the socket.
func (l *link) closeOurSide(now time.Time) error {
	if l.channel.State() == channel.Closed {
		return nil
	}
	err := l.channel.Close(now)
	_ = l.socket.CloseWrite() // If the connection is broken, the next read shows it.
	return err
}

// linger is the visit of a closing link that has no send left.
func (s *Selector) linger(l *link, now time.Time) {
	l.frames.DropUnfinished()
	healthy := l.channel.Err() == nil && l.socket != nil && now.Before(s.closing[l]) && l.closeOurSide(now) == nil
	if !healthy || hasEnded(discardInput(l.socket)) || s.watch(&l.task, l.socket.FD(), transport.Read) != nil {
		l.noteUnsent()
		_ = s.closeNow(l) // Nobody is left to tell.
		return
	}
	s.scheduleBy(&l.task, s.closing[l])
}

// noteUnsent makes it a failure, for the counts and the hooks, if a link stops lingering while the kernel has its bytes.
func (l *link) noteUnsent() {
	if l.socket == nil || l.channel.Err() != nil {
		return
	}
	if size := socket.Unsent(l.socket); size > 0 {
		reason := linkerr.Errorf(linkerr.Timeout, "the peer did not read them after the close")
		l.dropped = socket.NotDelivered(size, reason).At(l.channel.Peer().Addr, linkerr.StageData)
	}
}

func discardInput(conn socket.Conn) error {
	scratch := buffer.Get(buffer.ScratchSize)
	defer scratch.Release()
	_, err := conn.Read(scratch.B[:buffer.ScratchSize])
	return err
}

func hasEnded(readErr error) bool {
	return readErr != nil && !errors.Is(readErr, transport.ErrWouldBlock)
}

// closeForGood is for [Selector.Close], after which no poll visits a link. A socket that must linger goes to last.
func (s *Selector) closeForGood(l *link, last *lastSockets) error {
	if !l.needsLinger() {
		return s.closeNow(l)
	}
	err := l.closeOurSide(time.Now())
	s.unwatch(&l.task, l.socket.FD())
	last.add(l.socket)
	l.socket = nil
	return errors.Join(err, s.closeNow(l))
}

// lastSockets are those that linger after the close of their selector. They take its poller over.
type lastSockets struct {
	poller   poller.Poller
	byFD     map[int]socket.Conn
	giveUpAt time.Time
}

func (last *lastSockets) add(conn socket.Conn) {
	if last.byFD == nil {
		last.byFD = map[int]socket.Conn{}
	}
	if last.byFD[conn.FD()] = conn; last.poller.Change(conn.FD(), 0, transport.Read) != nil {
		last.drop(conn)
	}
}

func (last *lastSockets) drop(conn socket.Conn) {
	delete(last.byFD, conn.FD())
	_ = last.poller.Change(conn.FD(), transport.Read, 0) // It fails only for a descriptor that is not watched.
	_ = conn.Close()                                     // Nobody is left to tell.
}

// close closes the sockets and the poller, or after wait leaves that to a goroutine.
func (last *lastSockets) close(wait time.Duration) error {
	last.lingerUntil(earliest(time.Now().Add(wait), last.giveUpAt))
	if len(last.byFD) == 0 || !time.Now().Before(last.giveUpAt) {
		return last.closeNow()
	}
	go func() {
		last.lingerUntil(last.giveUpAt)
		_ = last.closeNow() // Nobody is left to tell.
	}()
	return nil
}

func (last *lastSockets) lingerUntil(limit time.Time) {
	for len(last.byFD) > 0 && time.Now().Before(limit) {
		events, err := last.poller.Wait(time.Until(limit), usualEvents)
		if err != nil {
			return
		}
		for _, event := range events {
			if conn := last.byFD[event.FD]; hasEnded(discardInput(conn)) {
				last.drop(conn)
			}
		}
	}
}

func (last *lastSockets) closeNow() error {
	for _, conn := range last.byFD {
		last.drop(conn)
	}
	return last.poller.Close()
}
