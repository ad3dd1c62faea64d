// Package stats turns what happens to links into counts, hook calls and log lines, for selectors and dialers alike.
package stats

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

// Recorder is safe for concurrent use. It holds no lock while the user's code runs.
type Recorder struct {
	// Reloads, unless nil, is called by each call of Stats. Set it before the first call of Stats.
	Reloads func() observe.Reloads

	trace             observe.Trace
	logger            *slog.Logger
	certificateExpiry func() time.Time

	hookPanics atomic.Uint64
	streamed   meter

	mu           sync.Mutex
	stats        observe.Stats
	links        map[*Link]struct{}
	certificates certificates
}

// New returns a recorder. The logger and certificateExpiry may be nil.
func New(trace observe.Trace, logger *slog.Logger, certificateExpiry func() time.Time) *Recorder {
	return &Recorder{
		trace:             trace,
		logger:            cmp.Or(logger, slog.New(slog.DiscardHandler)),
		certificateExpiry: certificateExpiry,
		links:             map[*Link]struct{}{},
		certificates:      certificates{},
		stats: observe.Stats{
			BrokerFailures: map[string]uint64{},
			SetupTimes:     map[linkerr.Stage]observe.Histogram{},
			Failures:       map[linkerr.Cause]uint64{},
			Ciphers:        map[observe.Cipher]int{},
			Clients:        map[observe.Software]int{},
		},
	}
}

// Stats returns a copy that shares nothing. A nil Recorder has no counts and no links.
func (r *Recorder) Stats() (stats observe.Stats) {
	if r == nil {
		return stats
	}
	stats = r.counts()
	if r.certificateExpiry != nil {
		stats.CertificateExpiry = r.certificateExpiry()
	}
	if r.Reloads != nil {
		stats.Reloads = r.Reloads()
	}
	return stats
}

// counts is Stats without the fields that come from the callbacks certificateExpiry and Reloads.
func (r *Recorder) counts() (stats observe.Stats) {
	r.update(func(s *observe.Stats) {
		stats = *s
		stats.Failures = maps.Clone(s.Failures)
		stats.Ciphers, stats.Clients = maps.Clone(s.Ciphers), maps.Clone(s.Clients)
		stats.BrokerFailures, stats.SetupTimes = maps.Clone(s.BrokerFailures), maps.Clone(s.SetupTimes)
		stats.Links, stats.BrokerCertificate = len(r.links), r.certificates.first(time.Now())
	})
	r.streamed.addTo(&stats.Traffic)
	stats.HookPanics = r.hookPanics.Load()
	return stats
}

// LinkStats returns the open links, in the order in which they were opened.
func (r *Recorder) LinkStats() []observe.LinkStats {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	links := slices.Collect(maps.Keys(r.links))
	r.mu.Unlock()
	// A poll may be waiting for the lock, so the sort is outside it.
	slices.SortFunc(links, func(a, b *Link) int { return cmp.Compare(a.number, b.number) })
	all, now := make([]observe.LinkStats, len(links)), time.Now()

	r.mu.Lock()
	defer r.mu.Unlock()
	for i, l := range links {
		all[i] = l.stats(now)
	}
	return all
}

func (r *Recorder) update(change func(*observe.Stats)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.stats)
}
