package selector

import (
	"container/list"
	"strconv"
	"time"

	"github.com/klink/klink/channel"
	"github.com/klink/klink/internal/socket"
)

// admission counts the accepted links, which peers open at will, and gives out the slots for pending ones. A link is
// pending until it is ready. The task is a timer, which only ends the poller's wait.
type admission struct {
	task
	links   int
	sources sources
	// silent has the pending links that wait for their peer, the first to be evicted first.
	silent list.List
	// silentBytes is what their peers have sent.
	silentBytes int
	// readyAt has the last times at which a pending link turned ready, the earliest first.
	readyAt [leastReady]time.Time
	// listenersPaused says that a listener has paused accepting at a limit.
	listenersPaused bool
}

func (*admission) visitBy(*Selector, time.Time) {}

// pending is an accepted link's record until it is ready.
type pending struct {
	source   *source
	inSource *list.Element
	inSilent *list.Element // nil while the link waits for work of our own
	beganAt  time.Time
	heardAt  time.Time
	waited   time.Duration // for the peer, before heardAt
	bytes    int           // its part of silentBytes
}

// admit makes links of the newcomers for which a slot is free, or can be freed.
func (s *Selector) admit(now time.Time) {
	a := &s.admission
	for range acceptsPerVisit {
		if a.sources.waiting == 0 {
			return
		}
		if !s.hasPendingSlot() {
			evicted := a.evictable(a.sources.nextServed.first().pending.Len(), now)
			if evicted == nil {
				s.scheduleBy(&a.task, now.Add(acceptPause))
				return
			}
			s.evictPending(evicted, now)
		}
		next := a.sources.takeNext()
		s.addFromListener(next.listener, next.conn, now)
	}
}

func (s *Selector) hasPendingSlot() bool {
	return s.admission.links < s.options.MaxAcceptedLinks && s.admission.sources.pending < s.options.MaxPendingLinks
}

func (s *Selector) addFromListener(ln *listener, conn socket.Conn, now time.Time) {
	var id string
	for id == "" || !s.reserve(id) {
		id = ln.id + "/" + strconv.FormatUint(ln.accepted.Add(1), 10)
	}
	s.addAccepted(id, conn, ln.settings.builder, now)
	s.gathering.Connected = append(s.gathering.Connected, Event{ID: id})
}

func (s *Selector) addAccepted(id string, conn socket.Conn, builder channel.Builder, now time.Time) {
	socket.SetDeadPeerTimeout(conn, s.options.DeadPeerTimeout)
	_, remote := conn.Addrs()
	l := s.addLink(id, remote.String(), channel.Preparing, &s.acceptedBudget, now)
	l.socket, l.pending = conn, &pending{beganAt: now}
	s.admission.links++
	s.admission.sources.addPending(l, conn)
	s.attach(l, builder, now)
}

// noteVisit follows each visit of a pending link.
func (a *admission) noteVisit(l *link, now time.Time) {
	p := l.pending
	if p.inSilent != nil {
		p.waited += now.Sub(p.heardAt)
	}
	a.unlist(p)
	if l.wanted == 0 {
		return
	}
	p.inSilent, p.heardAt, p.bytes = a.silent.PushBack(l), now, int(l.meter.received)
	a.silentBytes += p.bytes
	if p.waited >= longestWait {
		a.silent.MoveToFront(p.inSilent)
	}
}

func (a *admission) unlist(p *pending) {
	if p.inSilent != nil {
		a.silent.Remove(p.inSilent)
		a.silentBytes -= p.bytes
		p.inSilent = nil
	}
}

func (s *Selector) endPending(l *link, ready bool, now time.Time) {
	if l.pending == nil {
		return
	}
	if ready {
		times := s.admission.readyAt[:]
		copy(times, times[1:])
		times[leastReady-1] = now
	}
	s.admission.unlist(l.pending)
	s.admission.sources.removePending(l.pending)
	l.pending = nil
	s.resumeListeners()
}
