package selector

import "time"

// Backoff is the formula, with the random number of the test's choice.
var Backoff = backoff

// SkipBackoff ends a link's wait to reconnect, and returns what was left of it.
func (s *Selector) SkipBackoff(id string) time.Duration {
	l := s.links[id]
	left := time.Until(l.dialing.startAt)
	l.dialing.startAt = time.Now()
	s.schedule(&l.task)
	return left
}

// AgeReady has a ready link be older by so much.
func (s *Selector) AgeReady(id string, by time.Duration) {
	from := s.links[id].origin
	from.readyAt = from.readyAt.Add(-by)
}
