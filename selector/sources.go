package selector

import (
	"cmp"
	"container/list"
	"net/netip"
	"slices"

	"github.com/klink/klink/internal/socket"
)

// sourceBits6 is the length of the IPv6 prefix that counts as one source. One host can use every address of a /64.
const sourceBits6 = 64

// source is a remote IP address that has pending links, or connections that wait to become one.
type source struct {
	addr    netip.Addr
	pending list.List // of *link, the oldest first
	waiting []waitingConn
}

// waitingConn is a connection that a listener has accepted, and that waits for a pending slot. It has no layers yet.
type waitingConn struct {
	conn     socket.Conn
	listener *listener
	number   uint64 // in order of arrival
}

// sources tracks the pending links and the waiting connections of each remote address.
type sources struct {
	byAddr map[netip.Addr]*source
	// nextServed ranks the sources that have waiting connections. The source with the fewest pending links is first,
	// and among equals the one that has waited longest.
	nextServed, mostPending, mostWaiting *ranking[*source]

	pending, waiting int
	arrivals         uint64
}

func newSources() sources {
	return sources{
		byAddr: map[netip.Addr]*source{},
		nextServed: newRanking(func(a, b *source) bool {
			return cmp.Or(
				cmp.Compare(a.pending.Len(), b.pending.Len()),
				cmp.Compare(a.waiting[0].number, b.waiting[0].number),
			) < 0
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

func (s *sources) addWaiting(conn socket.Conn, ln *listener) {
	from := s.of(conn)
	s.arrivals++
	s.setWaiting(from, append(from.waiting, waitingConn{conn, ln, s.arrivals}))
}

// takeNext removes and returns the waiting connection that gets the next slot.
func (s *sources) takeNext() waitingConn {
	from := s.nextServed.first()
	next := from.waiting[0]
	s.setWaiting(from, from.waiting[1:])
	return next
}

// takeLast removes and returns the newest connection of the source that has the most waiting.
func (s *sources) takeLast() waitingConn {
	from := s.mostWaiting.first()
	last := len(from.waiting) - 1
	taken := from.waiting[last]
	s.setWaiting(from, from.waiting[:last])
	return taken
}

// closeWaiting closes the waiting connections of one listener, or of all listeners if ln is nil.
func (s *sources) closeWaiting(ln *listener) {
	for _, from := range slices.Clone(s.mostWaiting.members) {
		s.setWaiting(from, slices.DeleteFunc(from.waiting, func(n waitingConn) bool {
			closes := ln == nil || n.listener == ln
			if closes {
				_ = n.conn.Close() // We have sent nothing on it.
			}
			return closes
		}))
	}
}

func (s *sources) setWaiting(from *source, waiting []waitingConn) {
	s.waiting += len(waiting) - len(from.waiting)
	if from.waiting = waiting; len(waiting) == 0 {
		from.waiting = nil
	}
	s.update(from)
}
