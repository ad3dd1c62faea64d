// Package setups bounds how many outgoing links are in their set-up at once, for selectors and dialers alike.
//
// Thousands of handshakes that share a processor all finish late, and then all time out. So links wait in a
// [Queue] before they dial, and a [Clock] keeps that wait from counting against their timeout.
package setups

import (
	"container/list"
	"slices"
	"time"

	"github.com/klink/klink/linkerr"
)

// slotTime is how long a set-up counts against [Limits.Overall], not counting its waits in queues of ours. After
// that it is mostly waiting for its peer, and a peer that never answers must not hold up links to other addresses.
const slotTime = 250 * time.Millisecond

// Limits bound the set-ups in progress.
type Limits struct {
	// PerAddress bounds those to one host:port, and so the work that waits at that peer.
	PerAddress int
	// Overall bounds those that have just started, and so the work that waits in this process.
	Overall int
}

// DefaultLimits keep the work that waits at either end to about a second, if a handshake takes 4 ms.
var DefaultLimits = Limits{PerAddress: 128, Overall: 256}

// Queue decides which link may start its set-up. Addresses are served in rotation, and the links to one address
// in order. T identifies a link to the caller. No two calls may overlap.
type Queue[T any] struct {
	limits  Limits
	timeout time.Duration

	addresses map[string]*address[T]
	// rotation has the addresses that have a waiting link and are below Limits.PerAddress.
	rotation list.List
	// recent has the set-ups that count against Limits.Overall.
	recent []*Entry[T]
	// nextExpiry is the earliest time at which one of them can have used up slotTime.
	nextExpiry time.Time
}

type address[T any] struct {
	name       string
	waiting    list.List
	running    int
	inRotation *list.Element
	readyAt    time.Time // when a set-up last succeeded
}

// Entry is one link's record, from [Queue.Add] until [Queue.Remove].
type Entry[T any] struct {
	Link T

	address      *address[T] // nil once removed
	waiting      *list.Element
	clock        *Clock
	restartClock func()
	// since is when the link joined the queue or, once it has started, when that was.
	since time.Time
	// extension is the clock's, as of the start.
	extension time.Duration
}

// Outcome is how a set-up has ended.
type Outcome uint8

// The outcomes.
const (
	Abandoned Outcome = iota
	Failed
	Ready
)

// NewQueue returns an empty queue for set-ups that have the given timeout.
func NewQueue[T any](limits Limits, timeout time.Duration) *Queue[T] {
	return &Queue[T]{limits: limits, timeout: timeout, addresses: map[string]*address[T]{}}
}

// Add queues a link to addr. Its clock is stopped until [Queue.Next] returns it.
func (q *Queue[T]) Add(link T, addr string, clock *Clock, now time.Time) *Entry[T] {
	a := q.addresses[addr]
	if a == nil {
		a = &address[T]{name: addr}
		q.addresses[addr] = a
	}
	e := &Entry[T]{Link: link, address: a, clock: clock, restartClock: clock.Stop(), since: now}
	e.waiting = a.waiting.PushBack(e)
	q.update(a)
	return e
}

// Next returns a link that may start now, or nil.
func (q *Queue[T]) Next(now time.Time) *Entry[T] {
	if q.rotation.Len() == 0 || !q.hasSlot(now) {
		return nil
	}
	a := q.rotation.Front().Value.(*address[T])
	q.rotation.MoveToBack(a.inRotation)
	e := a.waiting.Front().Value.(*Entry[T])
	e.endWait()
	e.since, e.extension = now, e.clock.Extension(now)
	a.running++
	q.recent = append(q.recent, e)
	q.update(a)
	return e
}

// HasWaiting reports whether some link waits, other than for a set-up to its own address to end.
func (q *Queue[T]) HasWaiting() bool { return q.rotation.Len() > 0 }

// RetryAt returns when to call Next again even if no link is added or removed, or zero for never.
func (q *Queue[T]) RetryAt() time.Time {
	if q.rotation.Len() == 0 {
		return time.Time{}
	}
	return q.nextExpiry
}

func (q *Queue[T]) hasSlot(now time.Time) bool {
	if len(q.recent) >= q.limits.Overall && !now.Before(q.nextExpiry) {
		soonest := slotTime
		q.recent = slices.DeleteFunc(q.recent, func(e *Entry[T]) bool {
			left := slotTime - e.elapsed(now)
			if left > 0 {
				soonest = min(soonest, left)
			}
			return left <= 0
		})
		q.nextExpiry = now.Add(soonest)
	}
	return len(q.recent) < q.limits.Overall
}

// Remove takes a link out, whether it waits or has started. A second call does nothing.
//
// The links behind a peer that never answers must not wait for one timeout after another. So if this set-up has
// failed after half its timeout or more, and none to its address succeeded meanwhile, Remove also takes out the links
// that have waited that long for the address. The caller fails those with [Unanswered].
func (q *Queue[T]) Remove(e *Entry[T], outcome Outcome, now time.Time) (unanswered []T) {
	a := e.address
	if a == nil {
		return nil
	}
	defer q.update(a)
	defer func() { e.address = nil }()
	if e.waiting != nil {
		e.endWait()
		return nil
	}
	a.running--
	if i := slices.Index(q.recent, e); i >= 0 {
		q.recent = slices.Delete(q.recent, i, i+1)
	}
	if outcome == Ready {
		a.readyAt = now
	}
	if outcome != Failed || e.elapsed(now) < q.timeout/2 || a.readyAt.After(e.since) {
		return nil
	}
	for a.waiting.Len() > 0 {
		oldest := a.waiting.Front().Value.(*Entry[T])
		if now.Sub(oldest.since) < q.timeout/2 {
			break
		}
		oldest.endWait()
		oldest.address = nil
		unanswered = append(unanswered, oldest.Link)
	}
	return unanswered
}

// Unanswered returns the failure of a link that [Queue.Remove] took out of the queue.
func Unanswered() *linkerr.Error {
	return linkerr.Errorf(linkerr.Timeout, "not dialled, since the links ahead of it to the same address did not get ready in time")
}

// update keeps the rotation and the map in step with an address's counts.
func (q *Queue[T]) update(a *address[T]) {
	switch eligible := a.waiting.Len() > 0 && a.running < q.limits.PerAddress; {
	case eligible && a.inRotation == nil:
		a.inRotation = q.rotation.PushBack(a)
	case !eligible && a.inRotation != nil:
		q.rotation.Remove(a.inRotation)
		a.inRotation = nil
	}
	if a.waiting.Len()+a.running == 0 {
		delete(q.addresses, a.name)
	}
}

func (e *Entry[T]) endWait() {
	e.address.waiting.Remove(e.waiting)
	e.waiting = nil
	e.restartClock()
}

// elapsed returns how long a set-up that has started has run, without its waits in queues of ours.
func (e *Entry[T]) elapsed(now time.Time) time.Duration {
	return now.Sub(e.since) - (e.clock.Extension(now) - e.extension)
}
