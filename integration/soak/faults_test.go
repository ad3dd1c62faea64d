//go:build unix

package soak

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink/integration/broker"
)

const (
	// waitTimeout is reached only by a soak that is failing, even on a busy machine.
	waitTimeout = 5 * time.Minute
	// awaitPoll is the precision of the times that links take to come back.
	awaitPoll = 20 * time.Millisecond
)

type fault struct {
	name       string
	begin, end func(*broker.Node, context.Context) error
	lasts      time.Duration
}

// The rounds cycle through four faults and three brokers, so twelve rounds try every pair.
var faults = []fault{
	{"kill", (*broker.Node).Kill, (*broker.Node).Restart, 2 * time.Second},
	// Long enough for a failover, for a client to give its links up, and for the set-up of new ones to time out.
	{"long pause", (*broker.Node).Pause, (*broker.Node).Resume, 20 * time.Second},
	{"restart", (*broker.Node).ShutDown, (*broker.Node).Restart, 2 * time.Second},
	// Too short for any of that, but sessions end while requests and renewals wait.
	{"short pause", (*broker.Node).Pause, (*broker.Node).Resume, sessionLifetime},
}

// inject takes a node through a fault, and returns once the cluster and every link are at work again.
func (s *soak) inject(f fault, node *broker.Node) {
	ctx, cancel := context.WithTimeout(s.ctx, f.lasts+2*waitTimeout)
	defer cancel()
	for _, w := range s.workloads {
		w.setHealthy(node.ID, false)
		_, err := w.unackedLedger.awaitFound(ctx)
		s.must(err)
	}
	s.must(f.begin(node, ctx))
	time.Sleep(f.lasts)
	s.must(f.end(node, ctx))

	serving := time.Now()
	errs := make([]error, len(s.workloads))
	var waiting sync.WaitGroup
	for i, w := range s.workloads {
		w.noteBack(node.ID)
		waiting.Go(func() { errs[i] = w.timeRecovery(ctx, node.ID, serving) })
	}
	waiting.Wait()
	s.must(errors.Join(errs...))
	s.settle()
}

// timeRecovery measures two times from the moment that a node serves again. The time to its first reply covers a new
// link and a login. The time to its first records also covers Kafka giving the node its partitions back.
func (w *workload) timeRecovery(ctx context.Context, node int32, serving time.Time) error {
	if err := w.awaitWork(ctx, serving, routesTo(node, kmsg.Metadata)); err != nil {
		return err
	}
	w.slowestAnswer = max(w.slowestAnswer, time.Since(serving))
	err := w.awaitWork(ctx, serving, routesTo(node, kmsg.Produce, kmsg.Fetch))
	w.slowestTransfer = max(w.slowestTransfer, time.Since(serving))
	return err
}

// settle returns once the cluster is whole, and every link has worked since.
func (s *soak) settle() {
	ctx, cancel := context.WithTimeout(s.ctx, waitTimeout)
	defer cancel()
	for _, w := range s.workloads {
		s.must(s.cluster.AwaitHealthy(ctx, w.topic))
		s.must(s.cluster.AwaitHealthy(ctx, w.unackedTopic))
	}
	whole := time.Now()
	for _, w := range s.workloads {
		for _, node := range s.cluster.Nodes {
			s.must(w.awaitWork(ctx, whole, routesTo(node.ID, requestKinds...)))
			w.setHealthy(node.ID, true)
		}
	}
}

// must ends the test at an error. It reports a client's error first, because that cancels every wait.
func (s *soak) must(err error) {
	s.Helper()
	require.NoError(s, context.Cause(s.ctx))
	require.NoError(s, err)
}

// await polls until its condition returns nil. At the timeout, it returns the condition's last error.
func await(ctx context.Context, missing func() error) error {
	ctx, cancel := context.WithTimeout(ctx, waitTimeout)
	defer cancel()
	for poll := time.Tick(awaitPoll); ; <-poll {
		err := missing()
		if err == nil {
			return nil
		}
		if ctx.Err() != nil {
			return fmt.Errorf("%w: %w", err, ctx.Err())
		}
	}
}
