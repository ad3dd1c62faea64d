package saslsession

import (
	"encoding/binary"
	"math/rand/v2"
	"time"

	"github.com/klink/klink/internal/framing"
	"github.com/klink/klink/internal/kafkawire"
)

const (
	// pipelineTime is what we allow a broker for the requests ahead of a new one, besides the waits that fetches ask
	// for. The slowest of them is a Produce that waits for a lost follower, which by default takes up to 45 s.
	pipelineTime = 2 * time.Minute
	// Socket buffers hold tens of thousands of requests that get no reply. We allow a broker firstPace for each, until
	// its pace has been measured, and never less than quickestPace.
	firstPace, quickestPace = 50 * time.Millisecond, time.Millisecond
	// longestStart is above a request header and a transactional id, each of which may have 32 KiB.
	longestStart = 128 << 10
)

// backlog is the application's requests that the broker may not have finished yet.
//
// Kafka reads a request only after it has answered the ones before, and checks the session then. The backlog
// therefore decides how late a new request may be read.
type backlog struct {
	out framing.Cursor
	// start collects the beginning of a frame that is written in pieces, until it has been classified.
	start      []byte
	classified bool
	// lastAwaited says that the latest frame is counted in awaited.
	lastAwaited bool

	// awaited counts the requests whose reply is still to come. When it returns to zero, the backlog is cleared.
	awaited      int
	fetchWaits   time.Duration
	answeredLate bool
	// unconfirmed counts the requests that get no reply, from the one at firstAt on. The broker should have read them
	// by drainedAt, if it takes pace for each.
	unconfirmed        int
	firstAt, drainedAt time.Time
	pace               time.Duration
	// uncounted is set once the peer has shown that it does not answer as Kafka does. Nothing is counted after that.
	uncounted bool

	// unused has correlation ids that no request has had since they were drawn, the older first. An id is replaced as
	// soon as the application uses it, so no list of requests is needed: the older could be in flight only
	// if the application hit both random ids within one round trip.
	unused [2]int32
}

// readBy returns the latest time at which the broker reads a request that is written now. It reports false if there is none.
func (b *backlog) readBy(now time.Time) (latest time.Time, bounded bool) {
	switch {
	case b.awaited > 0:
		return now.Add(pipelineTime + b.fetchWaits), !b.answeredLate
	case b.drainedAt.After(now):
		return b.drainedAt, true
	default:
		return now, true
	}
}

// fits reports whether a request that is written now is read before limit.
func (b *backlog) fits(now, limit time.Time) bool {
	latest, bounded := b.readBy(now)
	return bounded && latest.Before(limit)
}

// add notes the bytes of p, and returns how many. Unless limit is nil, it stops at the first request that does not fit.
func (b *backlog) add(p []byte, now time.Time, limit *time.Time) (n int) {
	for n < len(p) {
		rest := p[n:]
		if b.out.Between() {
			if limit != nil && !b.fits(now, *limit) {
				break
			}
			if whole, ok := framing.Peek(rest, longestStart); ok && len(whole) < longestStart {
				b.classify(whole, true, now)
				n += framing.HeaderSize + len(whole)
				continue
			}
			b.classified, b.lastAwaited = false, false
		}
		part := b.out.Within(rest)
		inPayload := b.out.InPayload()
		b.out.Advance(part)
		if n += len(part); inPayload && !b.classified {
			b.collect(part, now)
		}
	}
	return n
}

// collect takes the next part of a frame that has not been classified. Usually the first part is enough.
func (b *backlog) collect(part []byte, now time.Time) {
	part = part[:min(len(part), longestStart)]
	if b.classified = b.start == nil && b.classify(part, false, now); !b.classified {
		b.start = append(b.start, part...)
		b.classified = b.classify(b.start, b.out.Between() || len(b.start) >= longestStart, now)
	}
	if b.classified {
		b.start = nil
	}
}

// classify counts the frame that begins with start. It reports false if that takes more bytes, and more will come.
func (b *backlog) classify(start []byte, last bool, now time.Time) bool {
	kind, wait, ok := kafkawire.Classify(start)
	if !ok && !last {
		return false
	}
	if len(start) >= 8 {
		b.noteID(int32(binary.BigEndian.Uint32(start[4:])))
	}
	switch b.lastAwaited = false; {
	case b.uncounted || kind == kafkawire.NotARequest:
	case kind == kafkawire.Unanswered:
		if b.unconfirmed++; b.unconfirmed == 1 {
			b.firstAt, b.drainedAt = now, now
		}
		// The socket's buffers bound the backlog.
		b.drainedAt = now.Add(min(max(b.drainedAt.Sub(now), 0)+b.pace, pipelineTime))
	default:
		b.awaited, b.lastAwaited, b.fetchWaits = b.awaited+1, true, min(b.fetchWaits+wait, century)
		b.answeredLate = b.answeredLate || kind == kafkawire.AnsweredLate
	}
	return true
}

func (b *backlog) noteID(id int32) {
	for id == b.unused[0] || id == b.unused[1] {
		if id == b.unused[0] {
			b.unused[0] = b.unused[1]
		}
		b.unused[1] = rand.Int32()
	}
}

// replied notes whole replies to the application.
func (b *backlog) replied(replies int) {
	b.uncounted = b.uncounted || replies > b.awaited
	if b.awaited -= replies; replies > 0 && b.awaited <= 0 {
		b.clear()
	}
}

// overtaken notes a reply to a renewal. Kafka sends that only after it has finished every earlier request.
// The pace that this shows is doubled, to allow for a broker that slows down.
func (b *backlog) overtaken(now time.Time) {
	if b.unconfirmed > 0 {
		b.pace = max(2*now.Sub(b.firstAt)/time.Duration(b.unconfirmed), quickestPace)
	}
	b.uncounted = b.uncounted || b.awaited > 0
	b.clear()
}

func (b *backlog) clear() {
	b.awaited, b.fetchWaits, b.answeredLate, b.unconfirmed, b.drainedAt = 0, 0, false, 0, time.Time{}
}
