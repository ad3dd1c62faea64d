package selector

import (
	"time"

	"github.com/klink/klink/linkerr"
)

const (
	// A pending link is slow if its peer has been silent for longestSilence in a row. It is also slow once the silences
	// add up to longestWait, which catches a peer that sends one byte now and then.
	longestSilence = time.Second
	longestWait    = 2 * time.Second
	// Admission is stalled if fewer than minReady pending links have become ready in the last stallTime.
	minReady  = 8
	stallTime = time.Second
	// The pending links that wait for their peer may have received loginBytes × MaxPendingLinks in all. A handshake and
	// a login take a few KiB, but without this limit each peer could make us hold most of a MiB.
	loginBytes = 16 << 10
	// minLoginShares replaces MaxPendingLinks in that product if it is larger, so that the largest login still fits.
	minLoginShares = 128
)

// stalled reports whether pending links have almost stopped becoming ready. While they do become ready, slots are freed
// without evictions. A slow peer is then most likely just busy, and evicting it would waste the work done at both ends.
func (a *admission) stalled(now time.Time) bool { return now.Sub(a.readyAt[0]) >= stallTime }

// evictable returns the pending link to evict for a waiting connection, or nil. ownPending is the number of pending
// links of that connection's source. A link is never evicted for a source that has more pending links than the link's
// own source.
func (a *admission) evictable(ownPending int, now time.Time) *link {
	stalled := a.stalled(now)
	// Require two links more. With only one more, the two sources would just swap roles.
	hasMore := func(from *source) bool { return from.pending.Len() > ownPending+1 }
	for e := a.silent.Front(); e != nil; e = e.Next() {
		l := e.Value.(*link)
		p := l.pending
		if p.waited < longestWait && now.Sub(p.silentSince) < longestSilence {
			break
		}
		// A scheduled link has input that we have not read yet, so its peer is not silent.
		slow := p.waited >= longestWait || !l.scheduled
		if slow && (hasMore(p.source) || stalled && p.source.pending.Len() >= ownPending) {
			return l
		}
	}
	// One source can also fill the slots with links that wait for this side, such as for a slow SASL mechanism.
	if stalled && a.sources.pending > 0 && hasMore(a.sources.mostPending.first()) {
		oldest := first(&a.sources.mostPending.first().pending)
		if now.Sub(oldest.pending.beganAt) >= longestSilence {
			return oldest
		}
	}
	return nil
}

// canMakeRoom reports whether makeRoom can free a descriptor for a connection in a listener's backlog.
func (a *admission) canMakeRoom(now time.Time) bool {
	if a.sources.waiting > 0 {
		return a.stalled(now)
	}
	return a.evictable(0, now) != nil
}

// makeRoom closes the newest waiting connection of the source that has the most waiting. If no connection waits, it
// evicts a pending link.
func (s *Selector) makeRoom(now time.Time) {
	a := &s.admission
	if a.sources.waiting == 0 {
		s.evictPending(a.evictable(0, now), now)
		return
	}
	refused := a.sources.takeLast()
	_, remote := refused.conn.Addrs()
	_ = refused.conn.Close() // We have sent nothing on it.
	failure := linkerr.Errorf(linkerr.Refused, "too many connections wait to log in, and this address has most of them")
	failure.Hint = "find out why the peer opens so many, or raise MaxAcceptedLinks and the limit on descriptors"
	record := s.recorder.Open(refused.listener.id, remote.String(), false, now)
	record.Closed(failure.At(remote.String(), linkerr.StageTCP), now)
}

func (s *Selector) evictPending(l *link, now time.Time) {
	l.channel.Fail(linkerr.Errorf(linkerr.Timeout, "the peer was too slow to log in, while newer links waited"), now)
	l.visit(s, now)
}

// evictLargeLogins evicts the pending links that have received the most, until silentBytes is within its limit. That
// bounds the memory that peers can use before they have logged in.
func (s *Selector) evictLargeLogins(now time.Time) {
	a := &s.admission
	for a.silentBytes/loginBytes >= max(s.options.MaxPendingLinks, minLoginShares) {
		largest := first(&a.silent)
		for e := a.silent.Front(); e != nil; e = e.Next() {
			if l := e.Value.(*link); l.pending.bytes > largest.pending.bytes {
				largest = l
			}
		}
		failure := linkerr.Errorf(linkerr.Protocol,
			"the peer sent %d bytes and has not logged in, while memory for logins is short", largest.pending.bytes)
		largest.channel.Fail(failure, now)
		a.unlist(largest.pending)
		s.schedule(&largest.task)
	}
}
