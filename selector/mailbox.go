package selector

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/klink/klink/selector/internal/poller"
)

// mailbox carries requests from other goroutines to the selector's loop.
type mailbox struct {
	// signaled is set from the first request until the loop calls collect, so that a burst of requests wakes the poller
	// with one system call.
	signaled atomic.Bool
	// These two change under mu. The loop reads them without it.
	hasPosts, closed atomic.Bool

	mu          sync.Mutex
	woken       []*task
	posts       []func() // functions given to Post
	arrivals    []func() // functions by which the group adds a link, or adds or closes a listener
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
		m.signal()
	}
}

// interrupt asks Poll to return.
func (m *mailbox) interrupt() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.interrupted = true
	m.signal()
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
	m.signal()
	return nil
}

func (m *mailbox) postArrival(add func()) error { return m.post(&m.arrivals, add) }

// takePosts empties both lists. It returns the arrivals, and the posted functions appended to waiting.
func (m *mailbox) takePosts(waiting []func()) (arrivals, posts []func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	arrivals, waiting = m.arrivals, append(waiting, m.posts...)
	m.arrivals, m.posts = nil, emptied(m.posts)
	m.hasPosts.Store(false)
	return arrivals, waiting
}

// wakeLoop wakes the poller, so that the loop runs once more. Unlike interrupt, it does not make Poll return.
func (m *mailbox) wakeLoop() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.signal()
}

func (m *mailbox) signal() {
	if m.poller != nil && !m.signaled.Swap(true) {
		m.poller.Wake()
	}
}

// collect schedules the woken tasks, and reports whether Poll was asked to return.
func (m *mailbox) collect(into *scheduler) (interrupted bool) {
	if !m.signaled.Load() {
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
	m.signaled.Store(false)
	return interrupted
}

// close wakes the poller for the last time. Later calls must not use the poller, because the number of its descriptor
// will be reused.
func (m *mailbox) close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.closed.Store(true)
	m.signal()
	m.poller, m.woken = nil, nil
}

// canceler wakes the poller when Poll's context ends. It stays registered from one poll to the next, so that a loop
// that uses one context does not allocate.
type canceler struct {
	done <-chan struct{}
	stop func() bool
}

func (c *canceler) watch(ctx context.Context, m *mailbox) {
	if ctx.Done() != c.done {
		c.unwatch()
		c.done, c.stop = ctx.Done(), context.AfterFunc(ctx, m.wakeLoop)
	}
}

func (c *canceler) unwatch() {
	if c.stop != nil {
		c.stop()
	}
	*c = canceler{}
}
