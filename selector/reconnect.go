package selector

import (
	"math/rand/v2"
	"time"
)

// origin is how a link was dialled, kept so that it can be dialled again.
type origin struct {
	addr     string
	settings linkSettings
	// failures is how many links in a row have ended since one was ready.
	failures int
}

// Reconnect dials a link again that has ended, under the same id and options, after a wait that starts at
// [Options.ReconnectBackoff] and doubles until a link turns ready. If a retry cannot help, it returns the
// link's own error instead:
//
//	for _, d := range got.Disconnected {
//		if err := sel.Reconnect(d); err != nil {
//			return err
//		}
//	}
func (s *Selector) Reconnect(ended Disconnect) error {
	switch {
	case ended.origin == nil:
		return misuse("only a link that this side dialled can reconnect")
	case !ended.Err.Retriable:
		return ended.Err
	}
	if _, err := s.claim(ended.ID, nil); err != nil {
		return err
	}
	again := *ended.origin
	again.failures++
	startAt := time.Now().Add(s.backoff(ended.origin.failures))
	s.open(ended.ID, &again, startAt).dialing.startAt = startAt
	return nil
}

// backoff is Kafka's formula. The jitter keeps clients that lost a broker together from returning together.
func (s *Selector) backoff(failures int) time.Duration {
	const jitter = 0.2
	most := float64(s.options.MaxReconnectBackoff)
	wait := min(float64(s.options.ReconnectBackoff)*float64(uint64(1)<<min(failures, 62)), most)
	return time.Duration(min(wait*(1-jitter+2*jitter*rand.Float64()), most))
}
