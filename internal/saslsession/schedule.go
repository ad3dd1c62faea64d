package saslsession

import (
	"math/rand/v2"
	"time"
)

const (
	// renewalSpacing is the minimum time that Kafka requires between two renewals.
	renewalSpacing = time.Second
	// maxAttempts is how many renewals in a row must fail before a link with an expired session is ended.
	maxAttempts = 3
	// century stands for "no end", and keeps the time arithmetic from overflowing.
	century = 100 * 365 * 24 * time.Hour
)

// Schedule holds the deadlines of a client's session. In order of time, they are:
//
//	sent       the login's last token is written; the broker starts its clock later, so our deadlines are safe
//	due        the next request waits for a renewal
//	ReadBy     the broker must have read a request; the rest of the session is a margin for network delay
//	FinishBy   the last byte of a request must have been written
//	Expiry     the session ends
//
// The zero Schedule is a session that does not expire.
type Schedule struct {
	ReadBy, FinishBy, Expiry time.Time

	due time.Time
	// earliest is a second after the last attempt to renew.
	earliest time.Time
	// failures counts the attempts since the last one that gave a usable session.
	failures int
}

// Begin starts a session whose last token was sent at sent. If renewAfter is positive, the renewal is due no later than
// renewAfter after sent.
func (s *Schedule) Begin(sent time.Time, lifetime, renewAfter time.Duration) {
	if lifetime == 0 {
		*s = Schedule{}
		return
	}
	// The margin for network delay is a second, or a quarter of a very short session.
	networkTime := min(time.Second, lifetime/4)
	s.Expiry = sent.Add(lifetime)
	s.ReadBy, s.FinishBy = s.Expiry.Add(-networkTime), s.Expiry.Add(-networkTime/4)
	if s.due = s.Expiry.Add(-timeLeftWhenDue(lifetime)); renewAfter > 0 && sent.Add(renewAfter).Before(s.due) {
		s.due = sent.Add(renewAfter)
	}
}

// timeLeftWhenDue returns how long before its expiry a session is due for renewal. That is 15% of the lifetime, plus up
// to 10% at random, so that links that logged in together do not renew together.
//
// A session of at least twice pipelineTime is due while it still has time to pipeline requests. A shorter session is
// due with at least 5 s left, or half its lifetime if that is less.
//
// For example, a session of an hour is due with 9 to 15 minutes left, one of five minutes with 125 to 155 s, and one of
// 20 s with 5 s.
func timeLeftWhenDue(lifetime time.Duration) time.Duration {
	const least = 5 * time.Second
	share, jitter := lifetime/100*15, time.Duration(rand.Float64()*float64(lifetime/10))
	if lifetime >= 2*pipelineTime {
		return max(share, pipelineTime+least) + jitter
	}
	return max(share+jitter, min(least, lifetime/2))
}

// Attempted records the end of an attempt to renew. If the attempt gave a new session, call Begin first. A new session
// that is already past ReadBy counts as a failure.
func (s *Schedule) Attempted(renewed bool, now time.Time) {
	if s.earliest, s.failures = now.Add(renewalSpacing), s.failures+1; renewed && !s.over(now) {
		s.failures = 0
	}
}

func (s *Schedule) over(now time.Time) bool { return !s.ReadBy.IsZero() && !now.Before(s.ReadBy) }

// Due returns when the next request must wait for a renewal.
func (s *Schedule) Due() time.Time {
	if s.due.After(s.earliest) {
		return s.due
	}
	return s.earliest
}

// Earliest returns the earliest time at which the broker accepts another renewal.
func (s *Schedule) Earliest() time.Time { return s.earliest }

// Failing reports whether the last attempt to renew has failed.
func (s *Schedule) Failing() bool { return s.failures > 0 }

// Exhausted reports whether the session is over, and enough attempts to renew it have failed.
func (s *Schedule) Exhausted(now time.Time) bool { return s.failures >= maxAttempts && s.over(now) }
