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

// The system resets a connection if its socket is closed with unread input, or gets input after the close. The peer
// then loses whatever it has not read. To prevent that, a socket may linger: we close only its sending side, and
// discard its input until the peer closes too.

// defaultCloseWait is how long [Selector.Close] itself waits for sockets that linger.
const defaultCloseWait = time.Second

// needsLinger reports whether closing the socket at once could lose a frame that the link has sent. It may discard
// input, so call it only on a link that is about to close.
func (l *link) needsLinger() bool {
	if l.socket == nil || l.sent == 0 || l.channel.Err() != nil {
		return false
	}
	if socket.NeedsLinger(l.sent, l.received, l.channel.Peer()) {
		return true
	}
	// A server receives requests, and they do not prove that the client has read the replies. So an accepted link also
	// lingers if the kernel has unsent bytes or unread input.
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

// linger ends the visit of a closing link that has no send left. It discards input, and closes the socket once the peer
// has closed, the link has failed, or CloseTimeout has passed.
func (s *Selector) linger(l *link, now time.Time) {
	l.frames.DropUnfinished()
	healthy := l.channel.Err() == nil && l.socket != nil && now.Before(s.closing[l]) && l.closeOurSide(now) == nil
	if !healthy || hasEnded(discardInput(l.socket)) || s.watch(&l.task, l.socket.FD(), transport.Read) != nil {
		l.noteUnsent()
		_ = s.closeNow(l) // The caller has already closed the link, and gets no more results for it.
		return
	}
	s.scheduleBy(&l.task, s.closing[l])
}

// noteUnsent records a failure, for Stats and the hooks, if a link stops lingering while the kernel still has unsent
// bytes.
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

// closeAtShutdown closes a link for [Selector.Close]. No poll visits the link after that, so a socket that must linger
// is moved to last.
func (s *Selector) closeAtShutdown(l *link, last *lingeringSockets) error {
	if !l.needsLinger() {
		return s.closeNow(l)
	}
	err := l.closeOurSide(time.Now())
	s.unwatch(&l.task, l.socket.FD())
	last.add(l.socket)
	l.socket = nil
	return errors.Join(err, s.closeNow(l))
}

// lingeringSockets are the sockets that linger after their selector is closed. They take over the selector's poller.
type lingeringSockets struct {
	poller   poller.Poller
	byFD     map[int]socket.Conn
	giveUpAt time.Time
}

func (last *lingeringSockets) add(conn socket.Conn) {
	if last.byFD == nil {
		last.byFD = map[int]socket.Conn{}
	}
	if last.byFD[conn.FD()] = conn; last.poller.Change(conn.FD(), 0, transport.Read) != nil {
		last.drop(conn)
	}
}

func (last *lingeringSockets) drop(conn socket.Conn) {
	delete(last.byFD, conn.FD())
	_ = last.poller.Change(conn.FD(), transport.Read, 0) // It fails only for a descriptor that is not watched.
	_ = conn.Close()                                     // No caller waits for this error.
}

// close lets the sockets linger, and then closes them and the poller. If that takes longer than wait, close returns and
// a goroutine does the rest.
func (last *lingeringSockets) close(wait time.Duration) error {
	last.lingerUntil(earliest(time.Now().Add(wait), last.giveUpAt))
	if len(last.byFD) == 0 || !time.Now().Before(last.giveUpAt) {
		return last.closeNow()
	}
	go func() {
		last.lingerUntil(last.giveUpAt)
		_ = last.closeNow() // No caller waits for this error.
	}()
	return nil
}

func (last *lingeringSockets) lingerUntil(limit time.Time) {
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

func (last *lingeringSockets) closeNow() error {
	for _, conn := range last.byFD {
		last.drop(conn)
	}
	return last.poller.Close()
}
