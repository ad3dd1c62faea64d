package selector

import (
	"container/list"
	"time"

	"github.com/klink/klink/linkerr"
)

// longestSilence is how long a link that is not ready may keep a newcomer out by saying nothing.
const longestSilence = time.Second

// admission counts the accepted links, which peers open at will.
type admission struct {
	links, pending int
	// silent has the pending links that wait for their peer, the one heard from least recently first.
	silent list.List
}

// pending is an accepted link's record until it is ready.
type pending struct {
	heardAt time.Time
	place   *list.Element // nil while the link waits for work of our own
}

func (a *admission) enter(l *link) {
	a.links++
	a.pending++
	l.pending = &pending{}
}

// noteVisit follows each visit of a pending link.
func (a *admission) noteVisit(l *link, now time.Time) {
	a.unlist(l)
	if l.wanted != 0 {
		l.pending.heardAt, l.pending.place = now, a.silent.PushBack(l)
	}
}

func (a *admission) unlist(l *link) {
	if l.pending.place != nil {
		a.silent.Remove(l.pending.place)
		l.pending.place = nil
	}
}

func (a *admission) endPending(l *link) {
	if l.pending != nil {
		a.unlist(l)
		a.pending--
		l.pending = nil
	}
}

func (a *admission) leave(l *link) {
	if l.accepted {
		a.endPending(l)
		a.links--
	}
}

// vacancy reports whether a listener may accept a link, and which one must then give way, if any.
func (s *Selector) vacancy(now time.Time) (displaced *link, ok bool) {
	a := &s.admission
	if a.links < s.options.MaxAcceptedLinks && a.pending < s.options.MaxPendingLinks {
		return nil, true
	}
	l := first(&a.silent)
	return l, l != nil && now.Sub(l.pending.heardAt) >= longestSilence
}

func (s *Selector) displace(l *link, now time.Time) {
	failure := linkerr.Errorf(linkerr.Timeout, "silent for %v before its login, while newer links waited", longestSilence)
	l.channel.Fail(failure, now)
	s.visit(l, now)
}
