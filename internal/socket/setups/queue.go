// Package setups limits how many outgoing links are being set up at once. Both selectors and dialers use it.
//
// If thousands of handshakes share a processor, they all finish late and time out. To prevent that, links wait in a
// [Queue] before they dial. A [Clock] keeps that wait from counting against their timeout.
package setups

import (
	"container/list"
	"slices"
	"time"

	"github.com/klink/klink/linkerr"
)

// slotTime is how long a set-up counts against [Limits.Overall]. Time in klink's own queues is not included. After
// slotTime, a set-up is mostly waiting for its peer. It then gives up its slot, so that a peer that never answers
// does not delay links to other addresses.
const slotTime = 250 * time.Millisecond

// Limits bound the set-ups in progress.
type Limits struct {
	// PerAddress limits the set-ups to one host:port. This bounds the work that is queued at that peer.
	PerAddress int
	// Overall limits the set-ups that started within the last slotTime. This bounds the work that is queued in this
	// process.
	Overall int
}

// DefaultLimits allow at most about one second of queued work at either end, if a handshake takes 4 ms.
var DefaultLimits = Limits{PerAddress: 128, Overall: 256}

// Queue decides which link may start its set-up. It serves addresses round-robin, and the links to one address in
// order of arrival. T identifies a link to the caller. A Queue is not safe for concurrent use.
type Queue[T any] struct {
	limits  Limits
	timeout time.Duration

	addresses map[string]*address[T]
	// rotation has the addresses that have a waiting link and are below Limits.PerAddress.
	rotation list.List
	// recent has the set-ups that count against Limits.Overall.
	recent []*Entry[T]
	// nextExpiry is the earliest time at which an entry of recent can have used up its slotTime.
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
	// since is when the link joined the queue. Once the set-up has started, it is the time of the start.
	since time.Time
	// extension is what clock.Extension returned when the set-up started.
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

// HasWaiting reports whether any link is waiting, not counting links whose address is at [Limits.PerAddress].
func (q *Queue[T]) HasWaiting() bool { return q.rotation.Len() > 0 }

// RetryAt returns when to call Next again even if no link is added or removed. It is zero if there is no need to.
func (q *Queue[T]) RetryAt() time.Time {
	if q.rotation.Len() == 0 {
		return time.Time{}
	}
	return q.nextExpiry
}

// hasSlot reports whether [Limits.Overall] allows another set-up. If all slots are taken, it first frees those whose
// slotTime has passed.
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

// Remove removes a link, whether it is waiting or has started. A second call does nothing.
//
// If a peer never answers, the links queued for it must not wait through one timeout after another. Remove takes the
// peer to be unresponsive if this set-up failed after at least half its timeout, and no other set-up to the address
// succeeded in that time. It then also removes and returns the links that have waited at least half the timeout for
// that address. The caller must fail them with [Unanswered].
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
	return linkerr.Errorf(linkerr.Timeout,
		"not dialled, since the links ahead of it to the same address did not get ready in time")
}

// update adds an address to the rotation or removes it, as its counts require. It deletes an address without links.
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

// elapsed returns the time since the set-up started, minus its waits in klink's own queues.
func (e *Entry[T]) elapsed(now time.Time) time.Duration {
	return now.Sub(e.since) - (e.clock.Extension(now) - e.extension)
}
