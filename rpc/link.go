package rpc

import (
	"container/list"
	"time"

	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/selector"
)

// state is the state of a link. A link moves only down this list, and may skip states.
type state uint8

const (
	// connecting covers the backoff, the dial, TLS and the login.
	connecting state = iota
	// negotiating means that the link waits for the reply to the client's own ApiVersions.
	negotiating
	// open means that requests can be sent.
	open
	// failing means that the client has ended the link, and the selector has not reported that yet.
	failing
	// ended means that the link is gone. It is remembered for a short time, so that the next link to its address
	// continues the backoff.
	ended
)

// link is one connection to a broker. Its id in the selector is its address.
type link struct {
	addr  string
	state state
	// lost is set if the poll results being handled include the link's disconnect. The replies in those results are
	// still delivered, but no further request is sent.
	lost bool
	// versions is set when the link opens.
	versions versions
	// fetchSession is inherited by the next link, because a broker keeps a fetch session when a link ends.
	fetchSession fetchSession
	// tookCall is set once a caller's request has been given to the link.
	tookCall bool
	// waiting has the calls whose requests have not been sent on any link. The next link inherits it.
	waiting *list.List
	// unwritten has an entry for each payload that the selector has not written yet. The entry is the call if the
	// request has acks=0, because the write finishes that call. Otherwise the entry is nil.
	unwritten []*call
	// awaited has the requests that await a reply, the oldest first.
	awaited           []awaited
	lastCorrelationID int32

	// since is when the link's current timeout started. See [link.deadline].
	since time.Time
	// throttledUntil is when the broker will read from the link again, if it has asked for a pause.
	throttledUntil time.Time

	// failure is why this link or the one before it ended. It is nil while the link is open.
	failure *linkerr.Error
	// end is set in the state ended.
	end selector.Disconnect
}

// awaited is what the link remembers about a request until the reply arrives, even if the call is cancelled.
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

// throttle delays the link's timeout while the broker has stopped reading from it to enforce a quota (KIP-219).
func (l *link) throttle(pause time.Duration) { l.throttledUntil = time.Now().Add(pause) }

// deadline returns when [loop.expire] is due. It reports false if the client has no timeout for the link. The
// selector may still have one.
//
// A broker works on one request of a link at a time, so only the oldest request can time out.
func (l *link) deadline(s *settings) (time.Time, bool) {
	start := l.since
	if l.throttledUntil.After(start) {
		start = l.throttledUntil
	}
	switch {
	case l.state == connecting || l.state == failing:
		return time.Time{}, false
	case l.state == ended:
		// By then the longest backoff has passed, so the link can be forgotten.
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
