package stats

import (
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"slices"
	"time"
	"unique"

	"github.com/klink/klink/channel"
	"github.com/klink/klink/internal/text"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/observe"
	"github.com/klink/klink/transport"
)

// Peers choose their software's name, so the names are limited. Kafka has the same limit on their number, and real
// names have under 40 bytes.
const (
	maxClients        = 100
	maxSoftwareLength = 100
)

// Link is one link's record. Ready is called at most once, and before Closed.
//
// A selector can have many thousands of links. To save memory, a Link builds its [observe.LinkStats] only on request.
type Link struct {
	recorder *Recorder
	id, addr string
	number   uint64
	openedAt time.Time
	streamed *meter // nil on a selector

	// The recorder's lock guards these fields.
	traffic                  observe.Traffic
	renewals, failedRenewals uint64
	// broker is the link's key in BrokerFailures. It is empty unless the link was dialled.
	broker string
	// client is nil unless the peer has named its software.
	client *observe.Software
	// cipher is the zero Handle until the link is ready, and without TLS.
	cipher                  unique.Handle[observe.Cipher]
	ready, holdsCertificate bool
	// unnamed is set if the link counts among the clients as "other".
	unnamed bool

	// Only the link's owner uses these fields.
	closed         bool
	stagesReported int32
}

// stats returns the link's counts. The caller holds the recorder's lock.
func (l *Link) stats(now time.Time) observe.LinkStats {
	stats := observe.LinkStats{
		ID: l.id, Addr: l.addr, Ready: l.ready, Age: max(now.Sub(l.openedAt), 0), Traffic: l.traffic,
		Renewals: l.renewals, FailedRenewals: l.failedRenewals,
	}
	if l.hasCipher() {
		stats.Cipher = l.cipher.Value()
	}
	if l.client != nil {
		stats.Client = *l.client
	}
	if l.streamed != nil {
		l.streamed.addTo(&stats.Traffic)
	}
	return stats
}

func (l *Link) hasCipher() bool { return l.cipher != unique.Handle[observe.Cipher]{} }

// Open starts the record of a link whose set-up begins at start.
func (r *Recorder) Open(id, addr string, dialled bool, start time.Time) *Link {
	return r.open(id, addr, dialled, start, nil)
}

func (r *Recorder) open(id, addr string, dialled bool, start time.Time, streamed *meter) *Link {
	l := &Link{recorder: r, openedAt: start, streamed: streamed, id: id, addr: addr}
	r.update(func(s *observe.Stats) {
		s.Opened++
		l.number, r.links[l] = s.Opened, struct{}{}
		if dialled {
			l.broker = brokerName(addr, s.BrokerFailures)
		}
	})
	r.notify(r.trace.Opened, slog.LevelDebug, "link opened", l.event(0, nil))
	return l
}

// event returns an event for the link. Took is negative if the link ends while it waits to reconnect, and is
// then reported as zero.
func (l *Link) event(took time.Duration, failure *linkerr.Error) observe.Event {
	return observe.Event{ID: l.id, Addr: l.addr, Duration: max(took, 0), Err: failure}
}

// ReportStages reports the stages of the set-up that have ended since the last call.
func (l *Link) ReportStages(c *channel.Channel) {
	timings := c.Timings()
	for ; int(l.stagesReported) < len(timings); l.stagesReported++ {
		timing := timings[l.stagesReported]
		event := l.event(timing.Duration, nil)
		event.Stage = timing.Stage
		isLast := int(l.stagesReported) == len(timings)-1
		if isLast && timing.Stage == c.Stage() {
			if c.State() != channel.Closed {
				return // The stage is not over: another layer belongs to it too.
			}
			event.Err = c.Err()
		}
		if cutShort := isLast && c.State() == channel.Closed && c.Stage() != linkerr.StageData; !cutShort {
			l.recorder.timeStage(event)
		}
		l.recorder.notify(l.recorder.trace.StageDone, slog.LevelDebug, "stage done", event)
	}
}

func (r *Recorder) timeStage(done observe.Event) {
	stage := done.Stage
	builtIn := []linkerr.Stage{linkerr.StageDNS, linkerr.StageTCP, linkerr.StageTLS, linkerr.StageSASL}
	if !slices.Contains(builtIn, stage) {
		stage = "other"
	}
	r.update(func(s *observe.Stats) { s.SetupTimes[stage] = s.SetupTimes[stage].With(done.Duration) })
}

// Ready records the end of the set-up.
func (l *Link) Ready(peer transport.Peer, now time.Time) {
	r := l.recorder
	r.update(func(s *observe.Stats) {
		l.ready = true
		s.ReadyLinks++
		l.holdsCertificate = l.broker != "" && r.certificates.hold(l.addr, peer.TLS)
		if peer.TLS != nil || peer.SASL != nil {
			s.Logins++
		}
		if peer.TLS != nil {
			l.cipher = unique.Make(observe.Cipher{
				Version: tls.VersionName(peer.TLS.Version), Suite: tls.CipherSuiteName(peer.TLS.CipherSuite),
			})
			s.Ciphers[l.cipher.Value()]++
		}
		if login := peer.SASL; login != nil && login.SoftwareName != "" {
			l.client = &observe.Software{
				Name: text.Printable(login.SoftwareName), Version: text.Printable(login.SoftwareVersion),
			}
			l.unnamed = !mayBeNamed(*l.client, s.Clients)
			s.Clients[l.clientKey()]++
		}
	})
	for _, warning := range peer.Warnings {
		r.log(slog.LevelWarn, "link warning", func() []slog.Attr {
			return []slog.Attr{
				printable("link", l.id), printable("addr", l.addr), printable("warning", warning),
			}
		})
	}
	r.notify(r.trace.Ready, slog.LevelDebug, "link ready", l.event(now.Sub(l.openedAt), nil))
}

func mayBeNamed(software observe.Software, known map[observe.Software]int) bool {
	return len(software.Name)+len(software.Version) <= maxSoftwareLength &&
		(known[software] > 0 || len(known) < maxClients)
}

// clientKey returns the link's key in Stats.Clients.
func (l *Link) clientKey() observe.Software {
	if l.unnamed {
		return observe.Software{Name: "other"}
	}
	return *l.client
}

// Renewed records the end of a renewal (re-authentication).
func (l *Link) Renewed(took time.Duration, err error) {
	r := l.recorder
	if err != nil {
		r.update(func(s *observe.Stats) {
			s.FailedRenewals++
			l.failedRenewals++
		})
		failure := linkerr.From(err, linkerr.Closed).At(l.addr, linkerr.StageSASL)
		r.notify(r.trace.Renewed, slog.LevelWarn, "renewal failed", l.event(took, failure))
		return
	}
	r.update(func(s *observe.Stats) {
		s.Renewals++
		l.renewals++
		s.RenewalTime += took
		s.LongestRenewal = max(s.LongestRenewal, took)
	})
	r.notify(r.trace.Renewed, slog.LevelDebug, "session renewed", l.event(took, nil))
}

// Closed ends the record. The failure is nil if the caller closed the link. A second call does nothing.
func (l *Link) Closed(failure *linkerr.Error, now time.Time) {
	if l.closed {
		return
	}
	l.closed = true
	r := l.recorder
	r.update(func(s *observe.Stats) {
		delete(r.links, l)
		s.Closed++
		if l.ready {
			s.ReadyLinks--
		}
		if l.hasCipher() {
			decrement(s.Ciphers, l.cipher.Value())
		}
		if l.client != nil {
			decrement(s.Clients, l.clientKey())
		}
		if failure != nil {
			s.Failures[failure.Cause]++
		}
		if failure != nil && l.broker != "" && !IsRoutine(failure) {
			s.BrokerFailures[l.broker]++
		}
		if l.holdsCertificate {
			r.certificates.release(l.addr, now)
		}
		if failure != nil && isFailedLogin(failure, l.ready) {
			s.FailedLogins++
		}
	})
	level, message := slog.LevelWarn, "link failed"
	if failure == nil || IsRoutine(failure) {
		level, message = slog.LevelDebug, "link closed"
	}
	r.notify(r.trace.Closed, level, message, l.event(now.Sub(l.openedAt), failure))
}

// IsRoutine reports whether a link ended normally after it was ready: by an idle timeout, or an
// orderly close by its peer.
func IsRoutine(end *linkerr.Error) bool {
	return end.Stage == linkerr.StageData &&
		(end.Cause == linkerr.Idle || end.Cause == linkerr.Closed && errors.Is(end, io.EOF))
}

// isFailedLogin reports whether a failure counts in FailedLogins. As in Kafka, a close or a timeout does not count, so
// that a port check does not look like a wrong password.
func isFailedLogin(failure *linkerr.Error, wasReady bool) bool {
	switch failure.Cause {
	case linkerr.Closed, linkerr.Timeout:
		return false
	case linkerr.ClientCertRefused, linkerr.ClientCertRequired:
		return true // In TLS 1.3, a client learns of these only after its link is ready.
	default:
		return !wasReady && (failure.Stage == linkerr.StageTLS || failure.Stage == linkerr.StageSASL)
	}
}

func decrement[Key comparable](gauges map[Key]int, key Key) {
	if gauges[key]--; gauges[key] <= 0 {
		delete(gauges, key)
	}
}
