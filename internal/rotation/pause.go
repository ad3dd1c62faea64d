package rotation

import (
	"context"
	"sync"
	"time"

	"github.com/klink/klink/internal/offload"
)

const (
	// pollInterval is how often a source is asked for its revision while links wait for a change.
	pollInterval = 500 * time.Millisecond
	// pollTimeout limits each of those calls.
	pollTimeout = 10 * time.Second
)

// Pause is an error that wraps the reason for a refusal. It says when the same credentials may be tried again.
type Pause struct {
	Until time.Time

	detail   error
	revision uint64
	watcher  *watcher
}

func (p *Pause) Error() string { return p.detail.Error() }

func (p *Pause) Unwrap() error { return p.detail }

// OnChange calls changed once, when the source's credentials differ from the refused ones, unless stop is called first.
// OnChange does not block. changed runs on another goroutine. It must not block, or call stop.
func (p *Pause) OnChange(changed func()) (stop func()) {
	waiting := &waiter{refused: p.revision, changed: changed}
	p.watcher.add(waiting)
	return func() { p.watcher.remove(waiting) }
}

type waiter struct {
	refused uint64
	changed func()
}

// watcher polls a source on one goroutine for all waiters. The goroutine runs only while there are waiters.
type watcher struct {
	revision func(context.Context) uint64

	mu      sync.Mutex
	waiters map[*waiter]struct{}
	// stop ends the goroutine. It is set while waiters is not empty.
	stop context.CancelFunc
}

func (w *watcher) add(waiting *waiter) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.waiters) == 0 {
		ctx, stop := context.WithCancel(context.Background())
		w.waiters, w.stop = map[*waiter]struct{}{}, stop
		go w.poll(ctx)
	}
	w.waiters[waiting] = struct{}{}
}

func (w *watcher) remove(waiting *waiter) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.removeLocked(waiting)
}

func (w *watcher) removeLocked(waiting *waiter) {
	if delete(w.waiters, waiting); len(w.waiters) == 0 {
		w.stop()
	}
}

func (w *watcher) poll(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pollInterval):
		}
		if revision, err := w.ask(ctx); err == nil && ctx.Err() == nil {
			w.notify(revision)
		}
	}
}

// ask returns the source's revision, or an error if the source panics. The poll ignores that error, and the next login
// reports the panic.
func (w *watcher) ask(ctx context.Context) (revision uint64, err error) {
	defer offload.Recover("the source of the credentials", &err)
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	return w.revision(ctx), nil
}

func (w *watcher) notify(revision uint64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for waiting := range w.waiters {
		if waiting.refused != revision {
			w.removeLocked(waiting)
			waiting.changed()
		}
	}
}
