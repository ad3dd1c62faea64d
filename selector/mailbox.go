package selector

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/klink/klink/selector/internal/poller"
)

// mailbox is the only part of a selector that other goroutines touch.
type mailbox struct {
	// rung is set from the first message until the loop collects, so that a burst costs one system call.
	rung atomic.Bool
	// These two change under mu. The loop reads them without it.
	hasPosts, closed atomic.Bool

	mu          sync.Mutex
	woken       []*task
	posts       []func() // the caller's
	arrivals    []func() // the group's
	interrupted bool
	poller      poller.Poller // nil unless the selector is open
}

// wake asks for a visit to t.
func (m *mailbox) wake(t *task) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !t.woken && m.poller != nil {
		t.woken = true
		m.woken = append(m.woken, t)
		m.ring()
	}
}

// interrupt asks Poll to return.
func (m *mailbox) interrupt() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.interrupted = true
	m.ring()
}

// post adds f to one of the mailbox's two lists.
func (m *mailbox) post(list *[]func(), f func()) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed.Load() {
		return ErrClosed
	}
	*list = append(*list, f)
	m.hasPosts.Store(true)
	m.ring()
	return nil
}

func (m *mailbox) postArrival(add func()) error { return m.post(&m.arrivals, add) }

// takePosts returns the arrivals, and waiting with the posted functions appended.
func (m *mailbox) takePosts(waiting []func()) (arrivals, posts []func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	arrivals, waiting = m.arrivals, append(waiting, m.posts...)
	m.arrivals, m.posts = nil, emptied(m.posts)
	m.hasPosts.Store(false)
	return arrivals, waiting
}

// nudge ends a wait without asking for anything.
func (m *mailbox) nudge() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.ring()
}

func (m *mailbox) ring() {
	if m.poller != nil && !m.rung.Swap(true) {
		m.poller.Wake()
	}
}

// collect schedules the woken tasks, and reports whether Poll was asked to return.
func (m *mailbox) collect(into *scheduler) (interrupted bool) {
	if !m.rung.Load() {
		return false
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, t := range m.woken {
		t.woken = false
		into.schedule(t)
	}
	interrupted = m.interrupted
	m.woken, m.interrupted = emptied(m.woken), false
	m.rung.Store(false)
	return interrupted
}

// close ends a wait. It then keeps late callers away from the poller's descriptor, whose number will be reused.
func (m *mailbox) close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.closed.Store(true)
	m.ring()
	m.poller, m.woken = nil, nil
}

// canceler ends a wait when Poll's context ends. It keeps its hook from one poll to the next, so that a
// loop with one context does not allocate.
type canceler struct {
	done <-chan struct{}
	stop func() bool
}

func (c *canceler) follow(ctx context.Context, m *mailbox) {
	if ctx.Done() != c.done {
		c.forget()
		c.done, c.stop = ctx.Done(), context.AfterFunc(ctx, m.nudge)
	}
}

func (c *canceler) forget() {
	if c.stop != nil {
		c.stop()
	}
	*c = canceler{}
}
