package klinkprom_test

import (
	"maps"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/klinkprom"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/observe"
)

func register(t *testing.T, sources map[string]func() observe.Stats) *prometheus.Registry {
	registry := prometheus.NewPedanticRegistry()
	for name, stats := range sources {
		require.NoError(t, registry.Register(klinkprom.NewCollector(name, stats)))
	}
	return registry
}

// scrape lints the metrics, and returns each series under its name and its label values.
func scrape(t *testing.T, registry *prometheus.Registry) map[string]float64 {
	t.Helper()
	families, err := registry.Gather()
	require.NoError(t, err)
	problems, err := promlint.NewWithMetricFamilies(families).Lint()
	require.NoError(t, err)
	assert.Empty(t, problems)
	series := map[string]float64{}
	for _, family := range families {
		for _, m := range family.GetMetric() {
			name, labels := strings.TrimPrefix(family.GetName(), "klink_"), ""
			for _, label := range m.GetLabel() {
				labels += " " + label.GetValue()
			}
			if summary := m.GetSummary(); summary != nil {
				series[name+"_count"+labels] = float64(summary.GetSampleCount())
				series[name+"_sum"+labels] = summary.GetSampleSum()
			} else if histogram := m.GetHistogram(); histogram != nil {
				series[name+"_sum"+labels] = histogram.GetSampleSum()
				for _, bucket := range histogram.GetBucket() {
					if bucket.GetCumulativeCount() > 0 {
						bound := strconv.Itoa(int(bucket.GetUpperBound()))
						series[name+"_bucket"+labels+" "+bound] = float64(bucket.GetCumulativeCount())
					}
				}
			} else {
				series[name+labels] = m.GetCounter().GetValue() + m.GetGauge().GetValue()
			}
		}
	}
	return series
}

// everything has a different number in each field.
func everything() observe.Stats {
	return observe.Stats{
		Traffic: observe.Traffic{FramesSent: 1, FramesReceived: 2, BytesSent: 3, BytesReceived: 4, LargestSent: 5},
		Links:   6, ReadyLinks: 7, Opened: 8, Closed: 9, Logins: 10, FailedLogins: 11, Renewals: 12, FailedRenewals: 13,
		RenewalTime: 14 * time.Second, LongestRenewal: 15 * time.Second,
		CertificateExpiry: time.Unix(16, 0), HookPanics: 17,
		Failures: map[linkerr.Cause]uint64{linkerr.DNS: 18, "made up": 9, "\xff": 10},
		Ciphers:  map[observe.Cipher]int{{Version: "v", Suite: "x"}: 20},
		Clients: map[observe.Software]int{
			{Name: "a\xff", Version: "1\xff"}: 10, {Name: "a\xfe", Version: "1\xfe"}: 11,
		},
		BrokerFailures:    map[string]uint64{"b:1": 29},
		BrokerCertificate: observe.Certificate{NotAfter: time.Unix(30, 0)},
		SetupTimes: map[linkerr.Stage]observe.Histogram{
			linkerr.StageTLS: observe.Histogram{}.With(20 * time.Second).With(12 * time.Second),
		},
		Reloads: observe.Reloads{Failed: 31, Failing: true},
		Loop: observe.Loop{
			Polls: 22, WaitTime: 23 * time.Second, BusyTime: 24 * time.Second,
			FrameMemory: 25, PausedLinks: 26, PausedTime: 27 * time.Second, AcceptPauses: 28,
		},
	}
}

func TestEachCountHasItsSeriesAndEachCauseOneFromTheStart(t *testing.T) {
	want := map[string]float64{}
	for _, cause := range linkerr.Causes() {
		want["link_failures_total "+string(cause)+" s"] = 0
	}
	assert.Contains(t, want, "link_failures_total bad-credentials s")
	maps.Copy(want, map[string]float64{
		"sent_frames_total s": 1, "received_frames_total s": 2, "sent_bytes_total s": 3, "received_bytes_total s": 4,
		"largest_sent_frame_bytes s": 5, "links s": 6, "ready_links s": 7, "links_opened_total s": 8,
		"links_closed_total s": 9, "logins_total s": 10, "failed_logins_total s": 11, "renewal_seconds_count s": 12,
		"failed_renewals_total s": 13, "renewal_seconds_sum s": 14, "longest_renewal_seconds s": 15,
		"certificate_expiry_timestamp_seconds s": 16, "hook_panics_total s": 17, "link_failures_total dns s": 18,
		"link_failures_total other s": 19, "tls_links s x v": 20, "client_links a? s 1?": 21, "polls_total s": 22,
		"poll_wait_seconds_total s": 23, "poll_busy_seconds_total s": 24, "frame_memory_bytes s": 25,
		"paused_links s": 26, "paused_seconds_total s": 27, "accept_pauses_total s": 28,
		"broker_failures_total b:1 s": 29, "broker_certificate_expiry_timestamp_seconds s": 30,
		"failed_reloads_total s": 31, "reload_failing s": 1,
		"setup_stage_seconds_sum s tls": 32, "setup_stage_seconds_bucket s tls 30": 2,
	})
	assert.Equal(t, want, scrape(t, register(t, map[string]func() observe.Stats{"s": everything})))
}

func TestClientsThatKeepChangingTheirNameMakeNoMoreSeries(t *testing.T) {
	scrapes := 0
	registry := register(t, map[string]func() observe.Stats{"s": func() observe.Stats {
		scrapes++
		clients := map[observe.Software]int{{Name: "steady"}: 1}
		for i := range 60 {
			clients[observe.Software{Name: strconv.Itoa(scrapes), Version: strconv.Itoa(i)}] = 1
		}
		return observe.Stats{Clients: clients}
	}})
	seen := map[string]float64{}
	for range 4 {
		maps.Copy(seen, scrape(t, registry))
	}
	maps.DeleteFunc(seen, func(series string, _ float64) bool { return !strings.HasPrefix(series, "client_links") })
	assert.Len(t, seen, 101)
	assert.Subset(t, seen, map[string]float64{"client_links other s ": 60, "client_links steady s ": 1})
}

func TestANameThatIsTakenIsRefused(t *testing.T) {
	registry := register(t, map[string]func() observe.Stats{"s": everything})
	assert.ErrorAs(t, registry.Register(klinkprom.NewCollector("s", everything)),
		new(prometheus.AlreadyRegisteredError))
}

func TestTheManualListsEachMetric(t *testing.T) {
	manual, err := os.ReadFile("../docs/operating.md")
	require.NoError(t, err)
	families, err := register(t, map[string]func() observe.Stats{"s": everything}).Gather()
	require.NoError(t, err)
	for _, family := range families {
		assert.Regexp(t, "`"+strings.TrimPrefix(family.GetName(), "klink_")+"[`{]", string(manual))
	}
}

func TestACollectorWithoutStatsIsRefusedBeforeAnyScrape(t *testing.T) {
	assert.ErrorContains(t, prometheus.NewRegistry().Register(klinkprom.NewCollector("orders", nil)), "no stats")
}
