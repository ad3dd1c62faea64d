// Package tally turns what happens to links into counts, hook calls and log lines, for selectors and dialers alike.
package tally

import (
	"cmp"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/observe"
)

// Tally is safe for concurrent use. It holds no lock while the user's code runs.
type Tally struct {
	trace             observe.Trace
	logger            *slog.Logger
	certificateExpiry func() time.Time

	hookPanics atomic.Uint64
	streamed   meter

	mu    sync.Mutex
	stats observe.Stats
	links map[*Link]struct{}
}

// New returns a tally. The logger and certificateExpiry may be nil.
func New(trace observe.Trace, logger *slog.Logger, certificateExpiry func() time.Time) *Tally {
	return &Tally{
		trace:             trace,
		logger:            cmp.Or(logger, slog.New(slog.DiscardHandler)),
		certificateExpiry: certificateExpiry,
		links:             map[*Link]struct{}{},
		stats: observe.Stats{
			Failures: map[linkerr.Cause]uint64{},
			Ciphers:  map[observe.Cipher]int{},
			Clients:  map[observe.Software]int{},
		},
	}
}

// Stats returns a copy that shares nothing. A nil Tally has no counts and no links.
func (t *Tally) Stats() (stats observe.Stats) {
	if t == nil {
		return stats
	}
	t.update(func(s *observe.Stats) {
		stats = *s
		stats.Failures, stats.Ciphers, stats.Clients = maps.Clone(s.Failures), maps.Clone(s.Ciphers), maps.Clone(s.Clients)
		stats.Links = len(t.links)
	})
	t.streamed.addTo(&stats.Traffic)
	stats.HookPanics = t.hookPanics.Load()
	if t.certificateExpiry != nil {
		stats.CertificateExpiry = t.certificateExpiry()
	}
	return stats
}

// LinkStats returns the open links, in the order in which they were opened.
func (t *Tally) LinkStats() []observe.LinkStats {
	if t == nil {
		return nil
	}
	t.mu.Lock()
	links := slices.Collect(maps.Keys(t.links))
	t.mu.Unlock()
	// A poll may be waiting for the lock, so the sort is outside it.
	slices.SortFunc(links, func(a, b *Link) int { return cmp.Compare(a.number, b.number) })
	all, now := make([]observe.LinkStats, len(links)), time.Now()

	t.mu.Lock()
	defer t.mu.Unlock()
	for i, l := range links {
		all[i] = l.stats
		all[i].Age = max(now.Sub(l.openedAt), 0)
		if l.streamed != nil {
			l.streamed.addTo(&all[i].Traffic)
		}
	}
	return all
}

func (t *Tally) update(change func(*observe.Stats)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change(&t.stats)
}
