package selector

import (
	"cmp"
	"sync/atomic"
)

// member is what the rest of a group knows of one selector.
type member struct {
	group *Group
	// all counts links of every kind, and accepted those that count against MaxAcceptedLinks.
	all, accepted load
}

// load counts links for other goroutines, which choose the selector for the next.
type load struct {
	// held is as of the selector's last run, and arriving is how many are in its mailbox.
	held, arriving atomic.Int64
}

// count reads arriving first. A link joins held before it leaves arriving, so it may count twice but is never missed.
func (l *load) count() int {
	arriving := l.arriving.Load()
	return int(arriving + l.held.Load())
}

// hold writes only a change, so that other cores keep the cache line.
func (l *load) hold(links int) {
	if l.held.Load() != int64(links) {
		l.held.Store(int64(links))
	}
}

func (s *Selector) publishLoad() {
	waiting := s.admission.sources.waiting
	s.member.all.hold(len(s.links) + waiting)
	s.member.accepted.hold(s.admission.links + waiting)
}

// handOver has add run on the selector's goroutine and under its lock, to give it a link. Any goroutine may call it.
// If the selector closes first, add runs just before the links are closed.
func (s *Selector) handOver(accepted bool, add func()) error {
	count := func(arriving int64) {
		if s.member.all.arriving.Add(arriving); accepted {
			s.member.accepted.arriving.Add(arriving)
		}
	}
	count(1)
	err := s.mailbox.postArrival(func() {
		add()
		s.publishLoad()
		count(-1)
	})
	if err != nil {
		count(-1)
	}
	return err
}

// leastLoaded returns the open selector that has the fewest links, or nil. With forAccepted, it leaves out those that
// have their whole share of MaxAcceptedLinks. Ties go round the group, so that short links use every core too.
func (g *Group) leastLoaded(forAccepted bool) (chosen *Selector) {
	start, fewest := int(g.choices.Load()%uint64(len(g.selectors))), 0
	for i := range g.selectors {
		s := g.selectors[(start+i)%len(g.selectors)]
		if s.mailbox.closed.Load() || forAccepted && s.member.accepted.count() >= s.options.MaxAcceptedLinks {
			continue
		}
		if links := s.member.all.count(); chosen == nil || links < fewest {
			chosen, fewest = s, links
		}
	}
	return chosen
}

// nextHolder returns the selector for the next connection that ln accepts. If none has room, that is s.
func (s *Selector) nextHolder(ln *listener) *Selector {
	if !ln.shared {
		return s
	}
	s.publishLoad()
	return cmp.Or(s.member.group.leastLoaded(true), s)
}
