package selector

import (
	"container/list"
	"strconv"
	"time"

	"github.com/klink/klink/channel"
	"github.com/klink/klink/internal/socket"
)

// admission limits the accepted links, since peers can open any number of them. An accepted link is pending until it is
// ready, and holds one of MaxPendingLinks slots meanwhile. The embedded task is a timer that only ends the poller's
// wait, so that admit runs again.
type admission struct {
	task
	links   int
	sources sources
	// silent lists the pending links that wait for their peer, in the order in which they would be evicted.
	silent list.List
	// silentBytes is how many bytes the links in silent have received.
	silentBytes int
	// readyAt has the most recent times at which a pending link became ready, the earliest first.
	readyAt [minReady]time.Time
	// listenersPaused says that a listener has paused accepting at a limit.
	listenersPaused bool
}

func (*admission) visit(*Selector, time.Time) {}

// pending is an accepted link's record until it is ready.
type pending struct {
	source      *source
	inSource    *list.Element
	inSilent    *list.Element // nil while the link waits for this side, and not for its peer
	beganAt     time.Time
	silentSince time.Time     // the last visit, after which the link began to wait for its peer
	waited      time.Duration // how long the link waited for its peer in all, before silentSince
	bytes       int           // its part of silentBytes
}

// admit makes links of waiting connections, for as long as a slot is free or can be freed by an eviction.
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

// noteVisit is called after each visit of a pending link. It updates the link's waiting time and its position in
// silent.
func (a *admission) noteVisit(l *link, now time.Time) {
	p := l.pending
	if p.inSilent != nil {
		p.waited += now.Sub(p.silentSince)
	}
	a.unlist(p)
	if l.wanted == 0 {
		return
	}
	p.inSilent, p.silentSince, p.bytes = a.silent.PushBack(l), now, int(l.meter.Received)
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
		times[minReady-1] = now
	}
	s.admission.unlist(l.pending)
	s.admission.sources.removePending(l.pending)
	l.pending = nil
	s.resumeListeners()
}
