package selector

import (
	"time"

	"github.com/klink/klink/linkerr"
)

const (
	// A pending link is slow after one silence of longestSilence. It is also slow once its silences add up to
	// longestWait, as when its peer sends a byte now and then.
	longestSilence = time.Second
	longestWait    = 2 * time.Second
	// Admission is stalled if fewer than leastReady pending links have turned ready in the last stallTime.
	leastReady = 8
	stallTime  = time.Second
	// loginBytes is what the peers that we wait for may have sent, on average over MaxPendingLinks. A
	// handshake and a login take a few KiB, but each peer can make us hold most of a MiB.
	loginBytes = 16 << 10
	// fewestLoginShares leaves room for the largest login where MaxPendingLinks is small.
	fewestLoginShares = 128
)

// stalled reports whether pending links have all but stopped turning ready. While they do turn ready, slots come free without
// evictions. A slow peer is then most likely a busy one, and evicting it would waste the work done at both ends.
func (a *admission) stalled(now time.Time) bool { return now.Sub(a.readyAt[0]) >= stallTime }

// evictable returns the pending link to evict for a newcomer whose source has so many pending links, or nil.
// A link is never evicted for a source that has more pending links than its own.
func (a *admission) evictable(newcomers int, now time.Time) *link {
	stalled := a.stalled(now)
	// With one link more, the two sources would only swap roles.
	hasMore := func(from *source) bool { return from.pending.Len() > newcomers+1 }
	for e := a.silent.Front(); e != nil; e = e.Next() {
		l := e.Value.(*link)
		p := l.pending
		if p.waited < longestWait && now.Sub(p.heardAt) < longestSilence {
			break
		}
		// A scheduled link has input that we have not read yet, so its peer is not silent.
		slow := p.waited >= longestWait || !l.scheduled
		if slow && (hasMore(p.source) || stalled && p.source.pending.Len() >= newcomers) {
			return l
		}
	}
	// One source can also fill the slots with links that wait for us, such as for a slow mechanism.
	if stalled && a.sources.pending > 0 && hasMore(a.sources.mostPending.first()) {
		if oldest := first(&a.sources.mostPending.first().pending); now.Sub(oldest.pending.beganAt) >= longestSilence {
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

// makeRoom refuses a newcomer of the source that has most. If there is none, it evicts a pending link.
func (s *Selector) makeRoom(now time.Time) {
	a := &s.admission
	if a.sources.waiting == 0 {
		s.evictPending(a.evictable(0, now), now)
		return
	}
	refused := a.sources.takeLast()
	_, remote := refused.conn.Addrs()
	_ = refused.conn.Close() // It never carried a byte of ours.
	failure := linkerr.Errorf(linkerr.Refused, "too many connections wait to log in, and this address has most of them")
	failure.Hint = "find out why the peer opens so many, or raise MaxAcceptedLinks and the limit on descriptors"
	s.recorder.Open(refused.listener.id, remote.String(), false, now).Closed(failure.At(remote.String(), linkerr.StageTCP), now)
}

func (s *Selector) evictPending(l *link, now time.Time) {
	l.channel.Fail(linkerr.Errorf(linkerr.Timeout, "the peer was too slow to log in, while newer links waited"), now)
	s.visit(l, now)
}

// evictLargeLogins evicts the pending links that have received most, until what unknown peers make us hold is
// within bounds.
func (s *Selector) evictLargeLogins(now time.Time) {
	a := &s.admission
	for a.silentBytes/loginBytes >= max(s.options.MaxPendingLinks, fewestLoginShares) {
		largest := first(&a.silent)
		for e := a.silent.Front(); e != nil; e = e.Next() {
			if l := e.Value.(*link); l.pending.bytes > largest.pending.bytes {
				largest = l
			}
		}
		failure := linkerr.Errorf(linkerr.Protocol, "the peer sent %d bytes and has not logged in, while memory for logins is short", largest.pending.bytes)
		largest.channel.Fail(failure, now)
		a.unlist(largest.pending)
		s.schedule(&largest.task)
	}
}
