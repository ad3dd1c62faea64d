package kafkawire

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Kind says whether a broker replies to a frame, and how soon. A broker reads no further frame from a connection
// until it has dealt with the current one.
type Kind uint8

// The kinds.
const (
	// NotARequest is a frame that no broker could parse.
	NotARequest Kind = iota
	// Unanswered is a Produce with acks=0, the only request without a reply.
	Unanswered
	// Answered is a request that the broker answers without waiting, or after a wait that the request states.
	Answered
	// AnsweredLate is a request whose reply can take any time, such as one that waits for a rebalance.
	AnsweredLate
)

// These are the first versions of Produce and Fetch that have each change of layout.
const (
	produceWithTransaction = 3
	produceFlexible        = 9
	fetchFlexible          = 12
	fetchWithoutReplica    = 15
)

// Classify returns the kind of a request, given the first bytes of its frame. For a Fetch, wait is the longest time
// that the broker waits for records. ok is false if start is too short to tell.
func Classify(start []byte) (kind Kind, wait time.Duration, ok bool) {
	r := reader{rest: start}
	key, version, _, clientIDLength := r.int16(), r.int16(), r.int32(), r.int16()
	// Every API key and version so far fits in one byte.
	if uint16(key|version) > 0xff || clientIDLength < -1 {
		return NotARequest, 0, r.Ok()
	}
	r.Span(max(int(clientIDLength), 0)) // Skip the client id.
	kind = Answered
	switch kmsg.Key(key) {
	case kmsg.Produce:
		if r.acks(version) == 0 {
			kind = Unanswered
		}
	case kmsg.Fetch:
		wait = r.maxWait(version)
	case kmsg.JoinGroup, kmsg.SyncGroup, kmsg.ShareFetch:
		kind = AnsweredLate
	default:
	}
	if !r.Ok() {
		return NotARequest, 0, false
	}
	return kind, wait, true
}

func (r *reader) acks(version int16) int16 {
	switch { // Skip the transactional id.
	case version >= produceFlexible:
		r.skipTags()
		r.Span(max(int(r.Uvarint())-1, 0))
	case version >= produceWithTransaction:
		r.Span(max(int(r.int16()), 0))
	}
	return r.int16()
}

func (r *reader) maxWait(version int16) time.Duration {
	if version >= fetchFlexible {
		r.skipTags()
	}
	if version < fetchWithoutReplica {
		r.int32() // Skip the replica id.
	}
	return time.Duration(max(r.int32(), 0)) * time.Millisecond
}
