//go:build unix

package soak

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink"
	"github.com/klink/klink/integration/broker"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/observe"
)

// These settings apply to the clients of both drivers.
const (
	// pace is the time between two records for one partition, and between two tries at a link.
	pace = 100 * time.Millisecond
	// metadataPace is how often each broker is asked for the leaders, which also shows that it can be reached.
	metadataPace = 250 * time.Millisecond
	fetchWait    = 250 * time.Millisecond
	// produceTimeout is how long a leader waits for its followers.
	produceTimeout = 5 * time.Second
	// replyTimeout is how long a client waits for a reply before it closes the link.
	replyTimeout = 8 * time.Second
)

// A client has one link to each broker for each kind of request.
var requestKinds = []kmsg.Key{kmsg.Metadata, kmsg.Produce, kmsg.Fetch}

// route names a link across its reconnects.
type route struct {
	node int32
	kind kmsg.Key
}

func (r route) String() string { return fmt.Sprintf("%s link to broker %d", r.kind.Name(), r.node) }

func routesTo(node int32, kinds ...kmsg.Key) (routes []route) {
	for _, kind := range kinds {
		routes = append(routes, route{node, kind})
	}
	return routes
}

// workload is the traffic of one driver, on a listener and a topic of its own.
type workload struct {
	listener, topic string
	config          klink.Config
	ledger          ledger
	// unackedTopic takes the records with acks=0. Its ledger counts one as acknowledged if its broker was healthy.
	unackedTopic  string
	unackedLedger ledger
	// abort ends the soak.
	abort context.CancelCauseFunc

	// These belong to the test's goroutine.
	countsAtStart                  broker.Counts
	slowestAnswer, slowestTransfer time.Duration

	mu       sync.Mutex
	workedAt map[route]time.Time
	failures map[string]int
	// healthy is false for a node from just before a fault until the cluster has settled. backAt is that fault's end.
	healthy [broker.ClusterSize]bool
	backAt  [broker.ClusterSize]time.Time
}

// check ends the soak unless err is nil.
func (w *workload) check(err error) {
	if err != nil {
		w.abort(fmt.Errorf("%s: %w", w.listener, err))
	}
}

// worked notes that a link has done its job: told the leaders, written records or read some.
func (w *workload) worked(r route) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.workedAt[r] = time.Now()
}

// awaitWork returns once each link has worked after the given time.
func (w *workload) awaitWork(ctx context.Context, after time.Time, routes []route) error {
	return await(ctx, func() error {
		w.mu.Lock()
		defer w.mu.Unlock()
		for _, r := range routes {
			if !w.workedAt[r].After(after) {
				return fmt.Errorf("%s: the %s is not at work", w.listener, r)
			}
		}
		return nil
	})
}

func (w *workload) setHealthy(node int32, healthy bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.healthy[node] = healthy
}

func (w *workload) noteBack(node int32) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.backAt[node] = time.Now()
}

// issueUnacked returns the number of a record with acks=0 for a node. If the node is healthy, the record must be
// stored.
func (w *workload) issueUnacked(node int32) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	number := w.unackedLedger.issue()
	if w.healthy[node] {
		w.unackedLedger.acknowledge(number, node, -1)
	}
	return number
}

// linkClosed counts a failure, and ends the soak at one that no fault explains.
func (w *workload) linkClosed(e observe.Event) {
	if e.Err == nil {
		return
	}
	// Every fault here is temporary, so every failure must be retriable.
	if !e.Err.Retriable {
		w.check(fmt.Errorf("a passing fault was called final: %w", e.Err))
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	node := slices.Index(w.config.Brokers, e.Addr)
	// A link that is seldom used learns late that its broker was restarted.
	stale := e.Err.Cause == linkerr.Closed && time.Since(w.backAt[node]) < e.Duration
	if w.healthy[node] && !stale {
		w.check(fmt.Errorf("a link to a healthy broker has ended: %w", e.Err))
	}
	w.failures[fmt.Sprintf("%s/%s", e.Err.Stage, e.Err.Cause)]++
}

func (w *workload) failureCounts() map[string]int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return maps.Clone(w.failures)
}

func (w *workload) metadataRequest() *kmsg.MetadataRequest {
	return &kmsg.MetadataRequest{Version: 8, Topics: []kmsg.MetadataRequestTopic{{Topic: &w.topic}}}
}
