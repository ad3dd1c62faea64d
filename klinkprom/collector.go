// Package klinkprom exports the counts of a selector or a dialer to Prometheus. Register one collector for each:
//
//	prometheus.MustRegister(klinkprom.NewCollector("orders", dialer.Stats))
//
// Only a program that imports this package links Prometheus. No label has a link's id,
// and each has a bounded number of values.
package klinkprom

import (
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/observe"
)

const (
	// other is the label value for anything that has no series of its own.
	other = "other"
	// maxClients limits the client names over the collector's whole life, because Prometheus remembers a series
	// after its links have gone.
	maxClients = 100
)

type collector struct {
	stats func() observe.Stats
	descs map[*metric]*prometheus.Desc

	mu           sync.Mutex
	namedClients map[observe.Software]bool
}

// NewCollector returns a collector that calls stats at each scrape. Pass the Stats method of a selector or a dialer. If
// stats is nil, registering the collector fails.
//
// Each metric has the label "source", whose value is name. The collectors of one registry must have different names.
func NewCollector(name string, stats func() observe.Stats) prometheus.Collector {
	c := &collector{stats: stats, descs: map[*metric]*prometheus.Desc{}, namedClients: map[observe.Software]bool{}}
	for _, m := range slices.Concat(linkMetrics, loopMetrics, []*metric{
		failures, brokerFailures, ciphers, clients, certificateExpiry, brokerExpiry, setupSeconds, renewalSeconds,
	}) {
		c.descs[m] = prometheus.NewDesc("klink_"+m.name, m.help, m.labels, prometheus.Labels{"source": name})
	}
	return c
}

func (c *collector) Describe(out chan<- *prometheus.Desc) {
	if c.stats == nil {
		out <- prometheus.NewInvalidDesc(errors.New("klinkprom: NewCollector was given no stats"))
	}
	for _, desc := range c.descs {
		out <- desc
	}
}

func (c *collector) Collect(out chan<- prometheus.Metric) {
	stats := c.stats()
	emit := func(m *metric, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(c.descs[m], m.kind(), value, labels...)
	}
	for _, m := range linkMetrics {
		emit(m, m.value(stats))
	}
	if stats.Loop.Polls > 0 { // A dialer has no loop.
		for _, m := range loopMetrics {
			emit(m, m.value(stats))
		}
	}
	// Omit an unknown expiry, because zero would look like a certificate that expired in 1970.
	if !stats.CertificateExpiry.IsZero() {
		emit(certificateExpiry, float64(stats.CertificateExpiry.Unix()))
	}
	if end := stats.BrokerCertificate.NotAfter; !end.IsZero() {
		emit(brokerExpiry, float64(end.Unix()))
	}
	for broker, count := range stats.BrokerFailures {
		emit(brokerFailures, float64(count), broker)
	}
	for stage, times := range stats.SetupTimes {
		buckets := map[float64]uint64{}
		for bound, count := range times.Buckets() {
			buckets[bound.Seconds()] = count
		}
		out <- prometheus.MustNewConstHistogram(c.descs[setupSeconds], times.Count, times.Sum.Seconds(),
			buckets, string(stage))
	}
	out <- prometheus.MustNewConstSummary(c.descs[renewalSeconds], stats.Renewals, stats.RenewalTime.Seconds(), nil)
	for cause, count := range byKnownCause(stats.Failures) {
		emit(failures, float64(count), string(cause))
	}
	for cipher, links := range stats.Ciphers {
		emit(ciphers, float64(links), cipher.Version, cipher.Suite)
	}
	for software, links := range c.byNamedClient(stats.Clients) {
		emit(clients, float64(links), software.Name, software.Version)
	}
}

// byKnownCause returns a count for every known cause, even if it is zero. A series must exist from the start, because
// Prometheus's rate() misses the increase that creates a series.
func byKnownCause(counts map[linkerr.Cause]uint64) map[linkerr.Cause]uint64 {
	known := map[linkerr.Cause]uint64{other: 0}
	for _, cause := range linkerr.Causes() {
		known[cause] = 0
	}
	for cause, count := range counts {
		if _, ok := known[cause]; !ok {
			cause = other // A custom layer or mechanism has defined this cause.
		}
		known[cause] += count
	}
	return known
}

func (c *collector) byNamedClient(counts map[observe.Software]int) map[observe.Software]int {
	c.mu.Lock()
	defer c.mu.Unlock()
	named := map[observe.Software]int{}
	for software, links := range counts {
		// One label that is not UTF-8 would fail the whole scrape.
		software = observe.Software{
			Name: strings.ToValidUTF8(software.Name, "?"), Version: strings.ToValidUTF8(software.Version, "?"),
		}
		if len(c.namedClients) < maxClients {
			c.namedClients[software] = true
		}
		if !c.namedClients[software] {
			software = observe.Software{Name: other}
		}
		named[software] += links
	}
	return named
}
