package klinkprom

import (
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/klink/klink/observe"
)

type metric struct {
	name, help string
	labels     []string
	value      func(stats) float64 // nil unless the metric is one number that is always there
}

type stats = observe.Stats

func (m *metric) kind() prometheus.ValueType {
	if strings.HasSuffix(m.name, "_total") {
		return prometheus.CounterValue
	}
	return prometheus.GaugeValue
}

func number[N int | uint64](name, help string, get func(stats) N) *metric {
	return &metric{
		name: name,
		help: help, value: func(s stats) float64 { return float64(get(s)) },
	}
}

func seconds(name, help string, get func(stats) time.Duration) *metric {
	return &metric{
		name: name,
		help: help, value: func(s stats) float64 { return get(s).Seconds() },
	}
}

var linkMetrics = []*metric{
	number("links", "Links that are open, ready or not.",
		func(s stats) int { return s.Links }),
	number("ready_links", "Links that have done their set-up.",
		func(s stats) int { return s.ReadyLinks }),
	number("links_opened_total", "Links dialled or accepted.",
		func(s stats) uint64 { return s.Opened }),
	number("links_closed_total", "Links that have ended, in any way.",
		func(s stats) uint64 { return s.Closed }),
	number("logins_total", "Links that passed TLS, SASL or both.",
		func(s stats) uint64 { return s.Logins }),
	number("failed_logins_total", "Links that failed in TLS or SASL, other than by a timeout or a bare close.",
		func(s stats) uint64 { return s.FailedLogins }),
	number("failed_renewals_total", "Renewals of SASL sessions that failed.",
		func(s stats) uint64 { return s.FailedRenewals }),
	seconds("longest_renewal_seconds", "The longest renewal so far.",
		func(s stats) time.Duration { return s.LongestRenewal }),
	number("sent_frames_total", "Frames sent.",
		func(s stats) uint64 { return s.FramesSent }),
	number("received_frames_total", "Frames received.",
		func(s stats) uint64 { return s.FramesReceived }),
	number("sent_bytes_total", "Bytes of frames sent, without TLS and SASL.",
		func(s stats) uint64 { return s.BytesSent }),
	number("received_bytes_total", "Bytes of frames received, without TLS and SASL.",
		func(s stats) uint64 { return s.BytesReceived }),
	number("largest_sent_frame_bytes", "The largest frame sent so far.",
		func(s stats) uint64 { return s.LargestSent }),
	number("failed_reloads_total", "Times that a file of the stores or of the login has become unusable.",
		func(s stats) uint64 { return s.Reloads.Failed }),
	number("reload_failing", "1 while such a file is unusable, and links use its last good content.",
		func(s stats) int {
			if s.Reloads.Failing {
				return 1
			}
			return 0
		}),
	number("hook_panics_total", "Panics of trace hooks and of the logger's handler.",
		func(s stats) uint64 { return s.HookPanics }),
}

var loopMetrics = []*metric{
	number("polls_total", "Calls of Poll.",
		func(s stats) uint64 { return s.Loop.Polls }),
	seconds("poll_wait_seconds_total", "Time that polls spent waiting.",
		func(s stats) time.Duration { return s.Loop.WaitTime }),
	seconds("poll_busy_seconds_total", "Time that polls spent working.",
		func(s stats) time.Duration { return s.Loop.BusyTime }),
	number("frame_memory_bytes", "What counts against the memory budget.",
		func(s stats) int { return s.Loop.FrameMemory }),
	number("paused_links", "Links that wait for the memory budget.",
		func(s stats) int { return s.Loop.PausedLinks }),
	seconds("paused_seconds_total", "Time in which some link waited for the memory budget.",
		func(s stats) time.Duration { return s.Loop.PausedTime }),
	number("accept_pauses_total", "Times that listeners paused accepting, for lack of descriptors or at a limit.",
		func(s stats) uint64 { return s.Loop.AcceptPauses }),
}

var (
	failures = &metric{
		name:   "link_failures_total",
		help:   "Links that ended other than by the caller's close.",
		labels: []string{"cause"},
	}
	ciphers = &metric{
		name:   "tls_links",
		help:   "Ready links by TLS version and cipher suite.",
		labels: []string{"version", "suite"},
	}
	clients = &metric{
		name:   "client_links",
		help:   "A server's ready links by the client's software.",
		labels: []string{"software", "version"},
	}
	certificateExpiry = &metric{
		name: "certificate_expiry_timestamp_seconds",
		help: "When this side's certificate expires, in Unix time.",
	}
	brokerFailures = &metric{
		name:   "broker_failures_total",
		help:   "Failures of dialled links, without idle links and orderly closes.",
		labels: []string{"broker"},
	}
	setupSeconds = &metric{
		name:   "setup_stage_seconds",
		help:   "Stages of a set-up that links have passed.",
		labels: []string{"stage"},
	}
	brokerExpiry = &metric{
		name: "broker_certificate_expiry_timestamp_seconds",
		help: "When the first of the brokers' certificates and their CAs expires, in Unix time.",
	}
	renewalSeconds = &metric{
		name: "renewal_seconds",
		help: "Successful renewals of SASL sessions.",
	}
)
