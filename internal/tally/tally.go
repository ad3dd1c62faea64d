// Package tally turns what happens to links into counts, hook calls and log lines, for selectors and dialers alike.
package tally

import (
	"context"
	"log/slog"
	"maps"
	"sync"

	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/observe"
)

// Tally is safe for concurrent use.
type Tally struct {
	trace  observe.Trace
	logger *slog.Logger

	mu    sync.Mutex
	stats observe.Stats
}

// New returns a tally. The logger may be nil.
func New(trace observe.Trace, logger *slog.Logger) *Tally {
	if logger == nil {
		logger = slog.New(slog.DiscardHandler)
	}
	return &Tally{trace: trace, logger: logger, stats: observe.Stats{
		Failures: map[linkerr.Cause]uint64{},
		Ciphers:  map[observe.Cipher]int{},
		Clients:  map[observe.Software]int{},
	}}
}

// Stats returns a copy that shares nothing.
func (t *Tally) Stats() observe.Stats {
	t.mu.Lock()
	defer t.mu.Unlock()
	stats := t.stats
	stats.Failures, stats.Ciphers, stats.Clients = maps.Clone(stats.Failures), maps.Clone(stats.Ciphers), maps.Clone(stats.Clients)
	return stats
}

// Update changes the counts.
func (t *Tally) Update(change func(*observe.Stats)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change(&t.stats)
}

// Logger is never nil.
func (t *Tally) Logger() *slog.Logger { return t.logger }

func (t *Tally) announce(hook func(observe.Event), level slog.Level, message string, event observe.Event) {
	if hook != nil {
		hook(event)
	}
	ctx := context.Background()
	if !t.logger.Enabled(ctx, level) {
		return
	}
	attrs := []slog.Attr{slog.String("link", event.ID), slog.String("addr", event.Addr), slog.Duration("duration", event.Duration)}
	if failure := event.Err; failure != nil {
		attrs = append(attrs, slog.String("stage", string(failure.Stage)), slog.String("cause", string(failure.Cause)), slog.String("error", failure.Error()))
	} else if event.Stage != "" {
		attrs = append(attrs, slog.String("stage", string(event.Stage)))
	}
	t.logger.LogAttrs(ctx, level, message, attrs...)
}

// Sent counts a frame of size bytes, its length included. Call it inside [Tally.Update].
func (l *Link) Sent(size int) {
	for _, traffic := range [...]*observe.Traffic{&l.traffic, &l.tally.stats.Traffic} {
		traffic.FramesSent++
		traffic.BytesSent += uint64(size)
		traffic.LargestSent = max(traffic.LargestSent, uint64(size))
	}
}

// Received counts a frame of size bytes, its length included. Call it inside [Tally.Update].
func (l *Link) Received(size int) {
	for _, traffic := range [...]*observe.Traffic{&l.traffic, &l.tally.stats.Traffic} {
		traffic.FramesReceived++
		traffic.BytesReceived += uint64(size)
	}
}
