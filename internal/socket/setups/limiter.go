package setups

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/klink/klink/linkerr"
)

// Limiter is a [Queue] for callers that can block. Its methods are safe for concurrent use.
type Limiter struct {
	mu sync.Mutex
	// Each link is identified by a channel. It receives nil when the link may start, or the link's failure.
	queue *Queue[chan *linkerr.Error]
	retry *time.Timer // nil unless links are waiting because of Limits.Overall
}

// NewLimiter returns a limiter for set-ups that have the given timeout.
func NewLimiter(limits Limits, timeout time.Duration) *Limiter {
	return &Limiter{queue: NewQueue[chan *linkerr.Error](limits, timeout)}
}

// Run waits until a link to addr may start, and then calls setUp. The context of setUp ends when ctx does, or at the
// timeout as extended by clock. Run returns the result of setUp. If it did not call setUp, it returns the reason.
func (l *Limiter) Run(
	ctx context.Context, addr string, clock *Clock, setUp func(context.Context) *linkerr.Error,
) *linkerr.Error {
	start, outcome := make(chan *linkerr.Error, 1), Abandoned
	entry := l.add(start, addr, clock)
	defer func() { l.remove(entry, outcome) }()
	select {
	case failure := <-start:
		if failure != nil {
			return failure
		}
	case <-ctx.Done():
		return interrupted(ctx.Err())
	}
	timed := withTimeout(ctx, l.queue.timeout, clock)
	defer timed.release()
	failure := setUp(timed)
	switch {
	case failure == nil:
		outcome = Ready
	case !errors.Is(ctx.Err(), context.Canceled):
		outcome = Failed
	}
	return failure
}

func interrupted(reason error) *linkerr.Error {
	if errors.Is(reason, context.DeadlineExceeded) {
		return linkerr.Errorf(linkerr.Timeout, "not dialled in time: %w", reason)
	}
	failure := linkerr.Errorf(linkerr.Closed, "the caller gave up: %w", reason)
	failure.Hint = ""
	return failure
}

func (l *Limiter) add(start chan *linkerr.Error, addr string, clock *Clock) *Entry[chan *linkerr.Error] {
	l.mu.Lock()
	defer l.mu.Unlock()
	defer l.startLinks()
	return l.queue.Add(start, addr, clock, time.Now())
}

func (l *Limiter) remove(entry *Entry[chan *linkerr.Error], outcome Outcome) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, start := range l.queue.Remove(entry, outcome, time.Now()) {
		start <- Unanswered()
	}
	l.startLinks()
}

// startLinks starts every link that may start now, and sets the retry timer for the others. The caller holds mu.
func (l *Limiter) startLinks() {
	now := time.Now()
	for e := l.queue.Next(now); e != nil; e = l.queue.Next(now) {
		e.Link <- nil
	}
	if l.retry != nil {
		l.retry.Stop()
		l.retry = nil
	}
	if at := l.queue.RetryAt(); !at.IsZero() {
		l.retry = time.AfterFunc(at.Sub(now), func() {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.startLinks()
		})
	}
}
