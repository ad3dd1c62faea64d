package rpc

import (
	"container/list"
	"time"

	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/selector"
)

// state is how far a link has come. A link only moves down this list, and may skip states.
type state uint8

const (
	// connecting covers the backoff, the dial, TLS and the login.
	connecting state = iota
	// negotiating waits for the reply to the client's own ApiVersions.
	negotiating
	// open takes requests.
	open
	// failing has been ended by the client, and the selector has yet to report that.
	failing
	// ended is kept for a short time, so that the next link to its address keeps the backoff.
	ended
)

// link is one connection to a broker. Its id in the selector is its address.
type link struct {
	addr  string
	state state
	// lost is set if the results being handled have the link's end. Its last replies count, but it takes no request.
	lost bool
	// versions is set when the link opens.
	versions versions
	// fetchSession passes to the next link, since a broker keeps a session when a link ends.
	fetchSession fetchSession
	// tookCall is set once a caller's request has been given to the link.
	tookCall bool
	// waiting has the calls whose requests have not been given to any link. It passes to the next link.
	waiting *list.List
	// unwritten has an entry for each payload that the selector holds. That is nil unless the request has acks=0.
	unwritten []*call
	// awaited has the requests that await a reply, the oldest first.
	awaited           []awaited
	lastCorrelationID int32

	// since is when the link began to wait for whatever its deadline is about.
	since time.Time
	// throttledUntil is when the broker will read from the link again, if it has asked for a pause.
	throttledUntil time.Time

	// failure is why this link or the one before it ended. It is nil while the link is open.
	failure *linkerr.Error
	// end is set in the state ended.
	end selector.Disconnect
}

// awaited is what the link keeps of a request until its reply, also if the call is cancelled.
type awaited struct {
	// call is nil for the client's own ApiVersions.
	call          *call
	key           int16
	correlationID int32
	timeout       time.Duration
	maxReplySize  int64
}

// nextWaiting removes and returns the oldest call that waits, or nil.
func (l *link) nextWaiting() *call {
	first := l.waiting.Front()
	if first == nil {
		return nil
	}
	c := l.waiting.Remove(first).(*call)
	c.queued = nil
	return c
}

func (l *link) failWaiting(reason error) {
	for c := l.nextWaiting(); c != nil; c = l.nextWaiting() {
		c.finish(nil, reason)
	}
}

func (l *link) failInFlight(reason error) {
	for _, c := range l.unwritten {
		c.finish(nil, reason)
	}
	for _, request := range l.awaited {
		request.call.finish(nil, reason)
	}
	l.unwritten, l.awaited = nil, nil
}

// throttle allows for a broker that has stopped reading from the link to enforce a quota (KIP-219).
func (l *link) throttle(pause time.Duration) { l.throttledUntil = time.Now().Add(pause) }

// deadline returns when [loop.expire] is due. It reports false if only the selector has a timer for the link.
//
// A broker works on one request of a link at a time, so only the oldest request has a clock.
func (l *link) deadline(s *settings) (time.Time, bool) {
	start := l.since
	if l.throttledUntil.After(start) {
		start = l.throttledUntil
	}
	switch {
	case l.state == connecting || l.state == failing:
		return time.Time{}, false
	case l.state == ended:
		// A call that comes later than this has waited as long as any backoff would make it.
		return l.since.Add(s.selector.MaxReconnectBackoff), true
	case len(l.awaited) > 0:
		return start.Add(l.awaited[0].timeout), true
	case len(l.unwritten) > 0:
		return start.Add(s.requestTimeout), true
	default:
		return l.since.Add(s.selector.IdleTimeout), s.selector.IdleTimeout > 0
	}
}

// shift removes and returns the first element of a queue.
func shift[T any](queue *[]T) T {
	first := (*queue)[0]
	clear((*queue)[:1])
	*queue = (*queue)[1:]
	return first
}
