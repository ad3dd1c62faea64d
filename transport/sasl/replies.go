package sasl

import "github.com/klink/klink/internal/kafkawire"

// maxPrefix is the most bytes of a request that are kept to find its acks field. That is enough for a client id and a
// transactional id of 32 KiB each. A request that needs more is assumed to get a reply.
const maxPrefix = 80 << 10

// dueReplies counts the requests that a server's application has been given, and has not answered.
type dueReplies struct {
	count int
	// classified is set once the current request has been counted, or found to need no reply.
	classified bool
	// start is the beginning of the current request, if its first part was too short to classify.
	start []byte
	// retryAt is the length of start at which classify tries again. It doubles, so that a request that arrives byte by
	// byte costs linear time.
	retryAt int
}

// request inspects the next part of a request's payload. last says that the part ends the request.
func (d *dueReplies) request(part []byte, last bool) {
	if !d.classified {
		d.classify(part, last)
	}
	d.classified = d.classified && !last
}

func (d *dueReplies) classify(part []byte, last bool) {
	start := part
	if d.start != nil {
		d.start = append(d.start, part...)
		start = d.start
	}
	if len(start) < d.retryAt && !last {
		return
	}
	kind, _, ok := kafkawire.Classify(start)
	if !ok && !last && len(start) < maxPrefix {
		d.start, d.retryAt = append(d.start[:0], start...), min(2*len(start), maxPrefix)
		return
	}
	if kind != kafkawire.Unanswered {
		d.count++
	}
	d.classified, d.start, d.retryAt = true, nil, 0
}

func (d *dueReplies) replied(frames int) { d.count = max(d.count-frames, 0) }
