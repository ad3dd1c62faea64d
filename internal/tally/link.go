package tally

import (
	"crypto/tls"
	"log/slog"
	"time"

	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/observe"
	"github.com/klink/klink/transport"
)

// Peers choose their software's name. The number of series is Kafka's.
const (
	mostClients     = 100
	longestSoftware = 100
)

// Link is one link's record. Ready and Closed must not overlap.
type Link struct {
	tally    *Tally
	id, addr string
	openedAt time.Time
	// cipher and software are the gauges that the link is counted in.
	cipher   observe.Cipher
	software observe.Software
	ready    bool
	traffic  observe.Traffic // guarded by the tally
}

// Open starts a link's record.
func (t *Tally) Open(id, addr string, now time.Time) *Link {
	l := &Link{tally: t, id: id, addr: addr, openedAt: now}
	t.Update(func(s *observe.Stats) {
		s.Links++
		s.Opened++
	})
	t.announce(t.trace.Opened, slog.LevelDebug, "link opened", l.event(0, nil))
	return l
}

func (l *Link) event(took time.Duration, failure *linkerr.Error) observe.Event {
	return observe.Event{ID: l.id, Addr: l.addr, Duration: took, Err: failure}
}

// StageDone notes the end of a stage of the set-up.
func (l *Link) StageDone(stage linkerr.Stage, took time.Duration, failure *linkerr.Error) {
	event := l.event(took, failure)
	event.Stage = stage
	l.tally.announce(l.tally.trace.StageDone, slog.LevelDebug, "stage done", event)
}

// Ready notes the end of the set-up.
func (l *Link) Ready(peer transport.Peer, now time.Time) {
	l.ready = true
	l.tally.Update(func(s *observe.Stats) {
		if peer.TLS != nil || peer.SASL != nil {
			s.Logins++
		}
		if peer.TLS != nil {
			l.cipher = observe.Cipher{Version: tls.VersionName(peer.TLS.Version), Suite: tls.CipherSuiteName(peer.TLS.CipherSuite)}
			s.Ciphers[l.cipher]++
		}
		if peer.SASL != nil && peer.SASL.SoftwareName != "" {
			l.software = bounded(observe.Software{Name: peer.SASL.SoftwareName, Version: peer.SASL.SoftwareVersion}, s.Clients)
			s.Clients[l.software]++
		}
	})
	l.NoteCertificate(peer)
	for _, warning := range peer.Warnings {
		l.tally.logger.Warn(warning, "link", l.id, "addr", l.addr)
	}
	l.tally.announce(l.tally.trace.Ready, slog.LevelDebug, "link ready", l.event(now.Sub(l.openedAt), nil))
}

// NoteCertificate is for a failed set-up too: an expired certificate is why many fail.
func (l *Link) NoteCertificate(peer transport.Peer) {
	if !peer.OwnCertificateExpiry.IsZero() {
		l.tally.Update(func(s *observe.Stats) { s.CertificateExpiry = peer.OwnCertificateExpiry })
	}
}

func bounded(software observe.Software, known map[observe.Software]int) observe.Software {
	if len(software.Name)+len(software.Version) > longestSoftware || known[software] == 0 && len(known) >= mostClients {
		return observe.Software{Name: "other"}
	}
	return software
}

// Renewed notes the end of a renewal.
func (l *Link) Renewed(took time.Duration, err error) {
	var failure *linkerr.Error
	if err != nil {
		failure = linkerr.From(err, linkerr.Closed).At(l.addr, linkerr.StageSASL)
	}
	l.tally.Update(func(s *observe.Stats) {
		if failure != nil {
			s.FailedRenewals++
			return
		}
		s.Renewals++
		s.RenewalTime += took
		s.LongestRenewal = max(s.LongestRenewal, took)
	})
	l.tally.announce(l.tally.trace.Renewed, slog.LevelDebug, "renewal done", l.event(took, failure))
}

// Closed ends the record. The failure is nil if the caller closed the link.
func (l *Link) Closed(failure *linkerr.Error, now time.Time) {
	l.tally.Update(func(s *observe.Stats) {
		s.Links--
		s.Closed++
		leave(s.Ciphers, l.cipher)
		leave(s.Clients, l.software)
		if failure == nil {
			return
		}
		s.Failures[failure.Cause]++
		if !l.ready && (failure.Stage == linkerr.StageTLS || failure.Stage == linkerr.StageSASL) {
			s.FailedLogins++
		}
	})
	level, message := slog.LevelWarn, "link failed"
	// Peers close links, and let them idle, as a matter of course.
	if failure == nil || l.ready && (failure.Cause == linkerr.Closed || failure.Cause == linkerr.Idle) {
		level, message = slog.LevelDebug, "link closed"
	}
	l.tally.announce(l.tally.trace.Closed, level, message, l.event(max(now.Sub(l.openedAt), 0), failure))
}

func leave[Key comparable](gauges map[Key]int, key Key) {
	if gauges[key]--; gauges[key] <= 0 {
		delete(gauges, key)
	}
}
