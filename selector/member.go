package selector

import (
	"cmp"
	"sync/atomic"

	"github.com/klink/klink/internal/socket/setups"
)

// member is what the rest of a group knows of one selector.
type member struct {
	group *Group
	// all counts links of every kind, and accepted those that count against MaxAcceptedLinks.
	all, accepted load
}

// load is a count of links that other goroutines read, to choose the selector for the next link.
type load struct {
	// held is the number of links as of the selector's last run. arriving is the number that wait in its mailbox.
	held, arriving atomic.Int64
}

// count returns the number of links. It must read arriving first. A link is added to held before it is removed from
// arriving, so in this order it may be counted twice, but is never missed.
func (l *load) count() int {
	arriving := l.arriving.Load()
	return int(arriving + l.held.Load())
}

// hold sets held. It writes only if the value changes, so that other cores keep the cache line.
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

// handOver gives the selector a link, by running add on the selector's goroutine and under its lock. Any goroutine may
// call it. If the selector closes before its next poll, add runs just before the links are closed.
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

// leastLoaded returns the open selector that has the fewest links, or nil. With forAccepted, it skips the selectors
// that have used their whole share of MaxAcceptedLinks. Ties are broken round-robin, so that short-lived links use
// every core too.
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

// share is one selector's part of its group's limits. A selector outside a group has index 0 among 1.
type share struct{ index, among int }

// of returns the selector's part of total. The parts add up to total, and the first selectors get the remainder.
func (s share) of(total int) int {
	if s.index < total%s.among {
		return total/s.among + 1
	}
	return total / s.among
}

// ofAccepted returns the selector's part of MaxAcceptedLinks and of MaxPendingLinks. A selector needs a part of both to
// accept a link. So if either limit is smaller than the group, the last selectors get no part of either.
func (s share) ofAccepted(o Options) (accepted, pending int) {
	if s.among = min(s.among, o.MaxAcceptedLinks, o.MaxPendingLinks); s.index >= s.among {
		return 0, 0
	}
	return s.of(o.MaxAcceptedLinks), s.of(o.MaxPendingLinks)
}

func (s share) ofSetups() setups.Limits {
	return setups.Limits{PerAddress: s.of(setups.DefaultLimits.PerAddress), Overall: s.of(setups.DefaultLimits.Overall)}
}

// ofMemory returns the selector's part of what the pool leaves of the budget. It is at least 1, because a budget of
// zero would never let a link read.
func (s share) ofMemory(budget int) int { return max(s.of(budget-poolSize(budget, s.among)), 1) }

// poolSize is the part of a group's budget that any selector can borrow, for frames too large for its own share.
func poolSize(budget, selectors int) int {
	if selectors == 1 {
		return 0
	}
	return budget / 2
}
