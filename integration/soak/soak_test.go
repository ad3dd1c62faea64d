//go:build unix

package soak

import (
	"context"
	"flag"
	"runtime/debug"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klink/klink"
	"github.com/klink/klink/authenticator/scram"
	"github.com/klink/klink/integration/broker"
	"github.com/klink/klink/internal/testkit/leaktest"
)

const (
	// sessionLifetime has each link renew every three seconds.
	sessionLifetime = 6 * time.Second
	// overtime is more than the cluster's start, the last fault and the audit can take without failing.
	overtime = 10 * waitTimeout
	// auditListener is where the records with acks=0 are read back, without klink.
	auditListener = "AUDIT"
)

var duration = flag.Duration("duration", 0, "how long to go on with new faults; the soak is skipped without it")

// Each driver has a listener of its own, so that the brokers count its logins and renewals apart.
var drivers = []struct {
	listener string
	drive    func(context.Context, *workload) error
}{
	{"RPC", driveRPC},
	{"DIALER", driveDialer},
}

type soak struct {
	*testing.T
	// ctx ends early, with a cause, if a client finds something wrong.
	ctx       context.Context
	abort     context.CancelCauseFunc
	cluster   *broker.Cluster
	workloads []*workload
}

func TestSoak(t *testing.T) {
	if *duration <= 0 {
		t.Skip("run `make soak`")
	}
	leaktest.Check(t)
	panicOnHang(t, *duration+overtime)
	s := startSoak(t)
	s.settle()
	start := measureUsage()
	for _, w := range s.workloads {
		w.countsAtStart = s.counts(w)
	}
	t.Logf("at the start: %s", start)

	began, end, injected := time.Now(), start, map[string]int{}
	for round := 0; round == 0 || time.Since(began) < *duration; round++ {
		f, node := faults[round%len(faults)], s.cluster.Nodes[round%broker.ClusterSize]
		s.inject(f, node)
		injected[f.name]++
		end = measureUsage()
		t.Logf("%4.0f s, after a %s of %s: %s", time.Since(began).Seconds(), f.name, node, end)
	}

	t.Logf("faults in %s: %v", time.Since(began).Round(time.Second), injected)
	for _, w := range s.workloads {
		s.judge(w)
	}
	assertFlat(t, start, end)
}

// panicOnHang replaces go test's -timeout, which cannot depend on -duration.
func panicOnHang(t *testing.T, limit time.Duration) {
	timer := time.AfterFunc(limit, func() {
		debug.SetTraceback("all")
		panic("the soak has hung")
	})
	t.Cleanup(func() { timer.Stop() })
}

func startSoak(t *testing.T) *soak {
	s := &soak{T: t}
	s.ctx, s.abort = context.WithCancelCause(context.Background())
	t.Cleanup(func() { s.abort(nil) })
	listeners := []broker.Listener{{Name: auditListener, Protocol: broker.ProtocolPlaintext}}
	for _, driver := range drivers {
		listeners = append(listeners, broker.Listener{
			Name: driver.listener, Protocol: broker.ProtocolSASLSSL, Mechanisms: []broker.Mechanism{broker.SCRAMSHA512},
			Settings: map[string]string{
				"connections.max.reauth.ms": strconv.FormatInt(sessionLifetime.Milliseconds(), 10),
			},
		})
	}
	ctx, cancel := context.WithTimeout(s.ctx, 3*waitTimeout)
	defer cancel()
	var err error
	s.cluster, err = broker.StartCluster(ctx, listeners...)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, s.cluster.Stop()) })

	for _, driver := range drivers {
		topic, err := s.cluster.CreateTopic(ctx)
		s.must(err)
		s.startWorkload(driver.listener, topic, driver.drive)
	}
	return s
}

func (s *soak) startWorkload(listener, topic string, drive func(context.Context, *workload) error) {
	w := &workload{
		listener: listener, topic: topic, abort: s.abort, workedAt: map[route]time.Time{}, failures: map[string]int{},
	}
	w.config = klink.Config{
		Brokers: s.cluster.Addrs(listener), TLS: s.cluster.TLS(),
		SASL: scram.SHA512(broker.Alice.Name, broker.Alice.Password),
	}
	w.config.Trace.Closed = w.linkClosed
	s.workloads = append(s.workloads, w)
	ctx, stop := context.WithCancel(s.ctx)
	s.readUnacked(ctx, w)
	ended := make(chan error, 1)
	go func() {
		err := drive(ctx, w)
		w.check(err)
		ended <- err
	}()
	s.Cleanup(func() {
		stop()
		assert.NoError(s, <-ended)
	})
}

// readUnacked creates the topic for the records with acks=0, and reads it until ctx ends.
func (s *soak) readUnacked(ctx context.Context, w *workload) {
	var err error
	w.unackedTopic, err = s.cluster.CreateUnreplicatedTopic(ctx)
	s.must(err)
	consumer, err := kgo.NewClient(
		kgo.SeedBrokers(s.cluster.Addrs(auditListener)...), kgo.ConsumeTopics(w.unackedTopic),
		kgo.FetchMaxWait(fetchWait), kgo.MetadataMinAge(metadataPace),
	)
	s.must(err)
	s.Cleanup(consumer.Close)
	go every(ctx, pace, func(ctx context.Context) {
		consumer.PollFetches(ctx).EachRecord(func(record *kgo.Record) { w.check(w.unackedLedger.find(record)) })
	})
}

func (s *soak) counts(w *workload) broker.Counts {
	ctx, cancel := context.WithTimeout(s.ctx, waitTimeout)
	defer cancel()
	counts, err := s.cluster.Counts(ctx, w.listener)
	s.must(err)
	return counts
}

// judge reports a driver's figures, and checks them. Logins and renewals are as the brokers counted them.
func (s *soak) judge(w *workload) {
	records, err := w.ledger.audit(s.ctx)
	s.must(err)
	unacked, err := w.unackedLedger.awaitFound(s.ctx)
	s.must(err)
	counts, name := s.counts(w).Since(w.countsAtStart), strings.ToLower(w.listener)
	s.Logf("%s: %d records produced, %d acknowledged, %d of those found",
		name, records.issued, records.acknowledged, records.found)
	s.Logf("%s: %d records with acks=0 to a healthy broker, all found", name, unacked)
	s.Logf("%s: %d renewals, %d reconnects; failures of links and dials: %v",
		name, counts.Renewals, counts.Logins, w.failureCounts())
	s.Logf("%s: a broker that was back answered within %.2f s, and carried records within %.2f s",
		name, w.slowestAnswer.Seconds(), w.slowestTransfer.Seconds())

	assert.Equal(s, records.acknowledged, records.found, "%s: acknowledged records were lost", name)
	assert.Zero(s, counts.FailedRenewals, "%s: the brokers refused renewals", name)
	// Links that reconnected instead of renewing would pass every other check.
	assert.Greater(s, counts.Renewals, counts.Logins, "%s: links reconnect more often than they renew", name)
}
