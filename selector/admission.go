package selector

import (
	"container/list"
	"time"

	"github.com/klink/klink/internal/socket"
	"github.com/klink/klink/linkerr"
)

const (
	// A link that is not ready may keep a newcomer out by one silence of longestSilence, or by silences that
	// add up to longestWait, as when its peer sends a byte now and then.
	longestSilence = time.Second
	longestWait    = 2 * time.Second
	// loginBytes is what the peers that we wait for may have sent, on average over MaxPendingLinks. A
	// handshake and a login take a few KiB, but each peer can make us hold most of a MiB.
	loginBytes = 16 << 10
	// fewestLoginShares leaves room for the largest login where MaxPendingLinks is small.
	fewestLoginShares = 128
)

// admission counts the accepted links, which peers open at will.
type admission struct {
	links, pending int
	// silent has the pending links that wait for their peer, the first to give way first.
	silent list.List
	// silentBytes is what their peers have sent.
	silentBytes int
	// turnedAway says that a listener rests for want of a place.
	turnedAway bool
}

// pending is an accepted link's record until it is ready.
type pending struct {
	meter   *meter
	place   *list.Element // nil while the link waits for work of our own
	heardAt time.Time
	waited  time.Duration // before heardAt
	bytes   int           // its part of silentBytes
}

// meter counts what a socket receives.
type meter struct {
	socket.Conn
	received int64
}

func (m *meter) Read(p []byte) (int, error) {
	n, err := m.Conn.Read(p)
	m.received += int64(n)
	return n, err
}

func (a *admission) enter(l *link, conn socket.Conn) {
	a.links++
	a.pending++
	l.pending = &pending{meter: &meter{Conn: conn}}
	l.socket = l.pending.meter
}

// noteVisit follows each visit of a pending link.
func (a *admission) noteVisit(l *link, now time.Time) {
	p := l.pending
	if p.place != nil {
		p.waited += now.Sub(p.heardAt)
	}
	a.unlist(p)
	if l.wanted == 0 {
		return
	}
	p.place, p.heardAt, p.bytes = a.silent.PushBack(l), now, int(p.meter.received)
	a.silentBytes += p.bytes
	if p.waited >= longestWait {
		a.silent.MoveToFront(p.place)
	}
}

func (a *admission) unlist(p *pending) {
	if p.place != nil {
		a.silent.Remove(p.place)
		a.silentBytes -= p.bytes
		p.place = nil
	}
}

func (s *Selector) endPending(l *link) {
	if l.pending != nil {
		s.admission.unlist(l.pending)
		s.admission.pending--
		l.pending = nil
		s.reopen()
	}
}

func (s *Selector) leave(l *link) {
	if l.origin == nil {
		s.endPending(l)
		s.admission.links--
		s.reopen()
	}
}

// reopen ends the rest of listeners that had no place.
func (s *Selector) reopen() {
	if s.admission.turnedAway {
		s.admission.turnedAway = false
		for _, ln := range s.listeners {
			s.schedule(&ln.task)
		}
	}
}

// vacancy reports whether a listener may accept a link, and which one must then give way, if any.
func (s *Selector) vacancy(now time.Time) (displaced *link, ok bool) {
	a := &s.admission
	if a.links < s.options.MaxAcceptedLinks && a.pending < s.options.MaxPendingLinks {
		return nil, true
	}
	displaced = a.slowest(now)
	return displaced, displaced != nil
}

// slowest returns the next link to give way to a newcomer, or nil if none has been slow enough.
func (a *admission) slowest(now time.Time) *link {
	l := first(&a.silent)
	// A link that is scheduled has spoken, and it is we who are late.
	if l != nil && (l.pending.waited >= longestWait || !l.scheduled && now.Sub(l.pending.heardAt) >= longestSilence) {
		return l
	}
	return nil
}

func (s *Selector) displace(l *link, now time.Time) {
	l.channel.Fail(linkerr.Errorf(linkerr.Timeout, "the peer was too slow to log in, while newer links waited"), now)
	s.visit(l, now)
}

// shed drops the links that have sent most, until what unknown peers make us hold is within bounds.
func (s *Selector) shed(now time.Time) {
	a := &s.admission
	for a.silentBytes/loginBytes >= max(s.options.MaxPendingLinks, fewestLoginShares) {
		heaviest := first(&a.silent)
		for place := a.silent.Front(); place != nil; place = place.Next() {
			if l := place.Value.(*link); l.pending.bytes > heaviest.pending.bytes {
				heaviest = l
			}
		}
		failure := linkerr.Errorf(linkerr.Protocol, "the peer sent %d bytes and has not logged in, while memory for logins is short", heaviest.pending.bytes)
		heaviest.channel.Fail(failure, now)
		a.unlist(heaviest.pending)
		s.schedule(&heaviest.task)
	}
}
