package selector

import (
	"cmp"
	"container/list"
	"net/netip"
	"slices"

	"github.com/klink/klink/internal/socket"
)

// sourceBits6 is the prefix of an IPv6 address that names a source. One host can use every address of a /64.
const sourceBits6 = 64

// source is a remote IP address that has pending links, or connections that wait to become one.
type source struct {
	addr    netip.Addr
	pending list.List // of *link, the oldest first
	waiting []newcomer
}

// newcomer is a connection that a listener has accepted, and that waits for a pending slot. It has no layers yet.
type newcomer struct {
	conn     socket.Conn
	listener *listener
	number   uint64 // in order of arrival
}

// sources tracks what each remote address has and wants of the pending slots.
type sources struct {
	byAddr map[netip.Addr]*source
	// nextServed ranks the sources that have newcomers: the one with the fewest pending links is first.
	nextServed, mostPending, mostWaiting *ranking[*source]

	pending, waiting int
	arrivals         uint64
}

func newSources() sources {
	return sources{
		byAddr: map[netip.Addr]*source{},
		nextServed: newRanking(func(a, b *source) bool {
			return cmp.Or(cmp.Compare(a.pending.Len(), b.pending.Len()), cmp.Compare(a.waiting[0].number, b.waiting[0].number)) < 0
		}),
		mostPending: newRanking(func(a, b *source) bool { return a.pending.Len() > b.pending.Len() }),
		mostWaiting: newRanking(func(a, b *source) bool { return len(a.waiting) > len(b.waiting) }),
	}
}

func (s *sources) of(conn socket.Conn) *source {
	_, remote := conn.Addrs()
	addr := remote.Addr().Unmap()
	if addr.Is6() {
		addr = netip.PrefixFrom(addr, sourceBits6).Masked().Addr()
	}
	if s.byAddr[addr] == nil {
		s.byAddr[addr] = &source{addr: addr}
	}
	return s.byAddr[addr]
}

func (s *sources) update(from *source) {
	s.nextServed.update(from, len(from.waiting) > 0)
	s.mostWaiting.update(from, len(from.waiting) > 0)
	s.mostPending.update(from, from.pending.Len() > 0)
	if from.pending.Len()+len(from.waiting) == 0 {
		delete(s.byAddr, from.addr)
	}
}

func (s *sources) addPending(l *link, conn socket.Conn) {
	from := s.of(conn)
	l.pending.source, l.pending.inSource = from, from.pending.PushBack(l)
	s.pending++
	s.update(from)
}

func (s *sources) removePending(p *pending) {
	p.source.pending.Remove(p.inSource)
	s.pending--
	s.update(p.source)
}

func (s *sources) addNewcomer(conn socket.Conn, ln *listener) {
	from := s.of(conn)
	s.arrivals++
	s.setWaiting(from, append(from.waiting, newcomer{conn, ln, s.arrivals}))
}

// takeNext removes the newcomer that gets the next slot.
func (s *sources) takeNext() newcomer {
	from := s.nextServed.first()
	next := from.waiting[0]
	s.setWaiting(from, from.waiting[1:])
	return next
}

// takeLast removes the latest newcomer of the source that has most.
func (s *sources) takeLast() newcomer {
	from := s.mostWaiting.first()
	last := len(from.waiting) - 1
	taken := from.waiting[last]
	s.setWaiting(from, from.waiting[:last])
	return taken
}

// closeNewcomers closes those of one listener, or all if ln is nil.
func (s *sources) closeNewcomers(ln *listener) {
	for _, from := range slices.Clone(s.mostWaiting.members) {
		s.setWaiting(from, slices.DeleteFunc(from.waiting, func(n newcomer) bool {
			closes := ln == nil || n.listener == ln
			if closes {
				_ = n.conn.Close() // It never carried a byte of ours.
			}
			return closes
		}))
	}
}

func (s *sources) setWaiting(from *source, waiting []newcomer) {
	s.waiting += len(waiting) - len(from.waiting)
	if from.waiting = waiting; len(waiting) == 0 {
		from.waiting = nil
	}
	s.update(from)
}
