package saslsession

import (
	"encoding/binary"
	"math/rand/v2"
	"time"

	"github.com/klink/klink/internal/framing"
	"github.com/klink/klink/internal/kafkawire"
)

const (
	// pipelineTime is how long we assume that a broker may need for the requests ahead of a new one. The maximum wait
	// of each Fetch is added to it. The slowest other request is a Produce that waits for a lost follower, which takes
	// up to 45 s by default.
	pipelineTime = 2 * time.Minute
	// The pace is how long we assume that a broker needs for each request that gets no reply. It matters because socket
	// buffers can hold tens of thousands of them. It is initialPace until it has been measured, and never less than
	// minPace.
	initialPace, minPace = 50 * time.Millisecond, time.Millisecond
	// maxPrefix is the most bytes of a request that are kept to classify it. That is more than a request header and a
	// transactional id, each of which may have 32 KiB.
	maxPrefix = 128 << 10
)

// backlog tracks the application's requests that the broker may not have finished yet.
//
// Kafka reads a request only after it has answered the earlier ones, and checks the session at that moment. The backlog
// therefore determines how late the broker may read a new request.
type backlog struct {
	out framing.Cursor
	// start collects the beginning of a frame that is written in pieces, until it has been classified.
	start      []byte
	classified bool
	// lastAwaited says that the latest frame is counted in awaited.
	lastAwaited bool

	// awaited counts the requests whose reply is still to come. When it returns to zero, the backlog is cleared.
	awaited int
	// fetchWaits is the sum of the maximum waits of the Fetch requests since the backlog was cleared.
	fetchWaits time.Duration
	// answeredLate is set if one of the requests may take any time to be answered, such as a JoinGroup.
	answeredLate bool
	// unconfirmed counts the requests that get no reply. The first of them was written at firstAt. If the broker needs
	// pace for each, it will have read them all by drainedAt.
	unconfirmed        int
	firstAt, drainedAt time.Time
	pace               time.Duration
	// uncounted is set once the peer has sent more or fewer replies than Kafka would. Nothing is counted after that.
	uncounted bool

	// unusedIDs has two random correlation ids that no request has used since they were drawn, the older first. A
	// renewal uses the older one. An id is replaced as soon as the application uses it, so no list of requests in
	// flight is needed. The older id could be in flight only if the application hit both random ids within one round
	// trip.
	unusedIDs [2]int32
}

// readBy returns the latest time at which the broker will read a request that is written now. bounded is false if there
// is no such limit.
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

// fits reports whether the broker will read a request that is written now before limit.
func (b *backlog) fits(now, limit time.Time) bool {
	latest, bounded := b.readBy(now)
	return bounded && latest.Before(limit)
}

// add records the written bytes p, and returns how many it recorded. If limit is not nil, it stops at the first request
// that the broker might not read before limit.
func (b *backlog) add(p []byte, now time.Time, limit *time.Time) (n int) {
	for n < len(p) {
		rest := p[n:]
		if b.out.Between() {
			if limit != nil && !b.fits(now, *limit) {
				break
			}
			if whole, ok := framing.Peek(rest, maxPrefix); ok && len(whole) < maxPrefix {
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
	part = part[:min(len(part), maxPrefix)]
	if b.classified = b.start == nil && b.classify(part, false, now); !b.classified {
		b.start = append(b.start, part...)
		b.classified = b.classify(b.start, b.out.Between() || len(b.start) >= maxPrefix, now)
	}
	if b.classified {
		b.start = nil
	}
}

// classify counts the frame that begins with start. It reports false if it needs more bytes and last is not set.
func (b *backlog) classify(start []byte, last bool, now time.Time) bool {
	kind, wait, ok := kafkawire.Classify(start)
	if !ok && !last {
		return false
	}
	if len(start) >= 8 { // The correlation id is in bytes 4 to 7, after the API key and the version.
		b.noteID(int32(binary.BigEndian.Uint32(start[4:])))
	}
	switch b.lastAwaited = false; {
	case b.uncounted || kind == kafkawire.NotARequest:
	case kind == kafkawire.Unanswered:
		if b.unconfirmed++; b.unconfirmed == 1 {
			b.firstAt, b.drainedAt = now, now
		}
		// The estimate is capped at pipelineTime, because the socket's buffers limit how much can be waiting.
		b.drainedAt = now.Add(min(max(b.drainedAt.Sub(now), 0)+b.pace, pipelineTime))
	default:
		b.awaited, b.lastAwaited, b.fetchWaits = b.awaited+1, true, min(b.fetchWaits+wait, century)
		b.answeredLate = b.answeredLate || kind == kafkawire.AnsweredLate
	}
	return true
}

// noteID replaces id in unusedIDs, if it is there.
func (b *backlog) noteID(id int32) {
	for id == b.unusedIDs[0] || id == b.unusedIDs[1] {
		if id == b.unusedIDs[0] {
			b.unusedIDs[0] = b.unusedIDs[1]
		}
		b.unusedIDs[1] = rand.Int32()
	}
}

// replied records that the application has received the given number of complete replies.
func (b *backlog) replied(replies int) {
	b.uncounted = b.uncounted || replies > b.awaited
	if b.awaited -= replies; replies > 0 && b.awaited <= 0 {
		b.clear()
	}
}

// renewalReplied records a reply to a renewal. Kafka sends that reply only after it has finished every earlier request,
// so the reply measures the broker's pace. The measured pace is doubled, in case the broker slows down.
func (b *backlog) renewalReplied(now time.Time) {
	if b.unconfirmed > 0 {
		b.pace = max(2*now.Sub(b.firstAt)/time.Duration(b.unconfirmed), minPace)
	}
	b.uncounted = b.uncounted || b.awaited > 0
	b.clear()
}

func (b *backlog) clear() {
	b.awaited, b.fetchWaits, b.answeredLate, b.unconfirmed, b.drainedAt = 0, 0, false, 0, time.Time{}
}
