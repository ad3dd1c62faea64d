//go:build unix

package integration

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink"
	"github.com/klink/klink/integration/broker"
	"github.com/klink/klink/integration/internal/calls"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/rpc"
)

func newRPCClient(t *testing.T, config klink.Config, options ...rpc.Option) *rpc.Client {
	client, err := rpc.NewClient(config, options...)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, client.Close()) })
	return client
}

// outcome is what the caller of one Produce was told.
type outcome string

const (
	acknowledged outcome = "acknowledged"
	maybeSent    outcome = "may have been sent"
	notSent      outcome = "not sent"
)

// producers write numbered records to the one partition of each node, and never send one again.
type producers struct {
	*testing.T
	ctx    context.Context
	client *rpc.Client
	addrs  []string
	topic  string

	mu       sync.Mutex
	outcomes map[string]outcome
	counts   [broker.ClusterSize]map[outcome]int
}

func rpcThroughFaults(ctx context.Context, t *testing.T, cluster *broker.Cluster) {
	topic, err := cluster.CreateUnreplicatedTopic(ctx)
	require.NoError(t, err)
	config := klink.Config{TLS: cluster.TLS(), SASL: login(broker.SCRAMSHA512, broker.Alice)}
	p := &producers{
		T: t, ctx: ctx, client: newRPCClient(t, config, rpc.WithRequestTimeout(3*time.Second)),
		addrs: cluster.Addrs(renewingListener), topic: topic, outcomes: map[string]outcome{},
	}
	stop := p.start()
	defer stop()

	p.await("renewals", func() bool { return p.client.Stats().Renewals >= broker.ClusterSize })
	failures := p.client.Stats().Failures
	delete(failures, linkerr.Timeout) // A busy machine can cause one.
	require.Empty(t, failures)

	paused, killed := cluster.Nodes[1], cluster.Nodes[2]
	require.NoError(t, paused.Pause(ctx))
	p.awaitNext(paused.ID, maybeSent)
	p.awaitNext(killed.ID, acknowledged)
	require.NoError(t, paused.Resume(ctx))
	p.awaitNext(paused.ID, acknowledged)
	assert.Positive(t, p.client.Stats().Failures[linkerr.Timeout])

	require.NoError(t, killed.Kill(ctx))
	p.awaitNext(killed.ID, notSent)
	p.awaitNext(paused.ID, acknowledged)
	require.NoError(t, killed.Restart(ctx))
	p.awaitNext(killed.ID, acknowledged)

	stop()
	t.Log(p.counts)
	stored := p.readAll(newRPCClient(t, config))
	for value, told := range p.outcomes {
		allowed := map[outcome][]int{acknowledged: {1}, maybeSent: {0, 1}, notSent: {0}}[told]
		assert.Contains(t, allowed, stored[value], "copies of the record %s, whose caller was told %q", value, told)
	}
}

func (p *producers) start() (stop func()) {
	const callersPerNode, pace = 4, 25 * time.Millisecond
	ctx, cancel := context.WithCancel(p.ctx)
	var running sync.WaitGroup
	for node := range int32(broker.ClusterSize) {
		p.counts[node] = map[outcome]int{}
		for caller := range callersPerNode {
			running.Go(func() {
				for i, tick := 0, time.Tick(pace); ctx.Err() == nil; i++ {
					p.produce(ctx, node, fmt.Sprintf("%d/%d/%d", node, caller, i))
					<-tick
				}
			})
		}
	}
	return func() {
		cancel()
		running.Wait()
	}
}

func (p *producers) produce(ctx context.Context, node int32, value string) {
	request := calls.Partition{Topic: p.topic, Index: node}.Produce([]byte(value), 1, 0)
	response, err := p.client.Broker(p.addrs[node]).Request(ctx, request)
	assert.True(p, err == nil || linkerr.IsRetriable(err) || ctx.Err() != nil, "%v", err)
	p.mu.Lock()
	defer p.mu.Unlock()
	told := acknowledged
	switch {
	case errors.Is(err, rpc.ErrNotSent):
		told = notSent
	case err != nil:
		told = maybeSent
	case calls.Produced(response).ErrorCode != 0:
		return // The node does not lead its partition again yet.
	}
	p.outcomes[value] = told
	p.counts[node][told]++
}

func (p *producers) await(what string, done func() bool) {
	p.Helper()
	require.Eventually(p, done, 3*time.Minute, 20*time.Millisecond, "waiting for %s", what)
}

// awaitNext returns once one more call to the node has had the outcome.
func (p *producers) awaitNext(node int32, want outcome) {
	p.Helper()
	count := func() int {
		p.mu.Lock()
		defer p.mu.Unlock()
		return p.counts[node][want]
	}
	before := count()
	p.await(fmt.Sprintf("a call to broker %d that is %q", node, want), func() bool { return count() > before })
}

// readAll returns how many copies of each value the brokers have.
func (p *producers) readAll(client *rpc.Client) map[string]int {
	stored := map[string]int{}
	for node, addr := range p.addrs {
		partition := calls.Partition{Topic: p.topic, Index: int32(node)}
		for offset := int64(0); ; {
			response, err := client.Broker(addr).Request(p.ctx, partition.Fetch(offset, 0))
			require.NoError(p, err)
			records, err := partition.Fetched(offset, response)
			require.NoError(p, err)
			if len(records) == 0 {
				break
			}
			for _, record := range records {
				stored[string(record.Value)]++
			}
			offset += int64(len(records))
		}
	}
	return stored
}

// In the newest versions that Kafka takes, each of these requests would lose the names that it is given here.
func TestRPCSendsNamesInAVersionThatHasThem(t *testing.T) {
	b, topic := setUpWithTopic(t, 1)
	ctx, to := testContext(t), newRPCClient(t, aliceOverTLS(b)).Broker(b.Addr(broker.SASLSSL))
	partition := calls.Partition{Topic: topic.Name}
	ask := func(request kmsg.Request) kmsg.Response {
		request.SetVersion(0)
		response, err := to.Request(ctx, request)
		require.NoError(t, err)
		return response
	}

	produced := calls.Produced(ask(partition.Produce([]byte("named"), -1, time.Minute)))
	require.NoError(t, kerr.ErrorForCode(produced.ErrorCode))
	records, err := partition.Fetched(0, ask(partition.Fetch(0, time.Minute)))
	require.NoError(t, err)
	require.Len(t, records, 1)
	assert.Equal(t, "named", string(records[0].Value))

	assert.Zero(t, ask(kmsg.NewPtrApiVersionsRequest()).(*kmsg.ApiVersionsResponse).ErrorCode)
	deletion := &kmsg.DeleteTopicsRequest{TopicNames: []string{"absent"}, TimeoutMillis: 60_000}
	deleted := ask(deletion).(*kmsg.DeleteTopicsResponse)
	require.Len(t, deleted.Topics, 1)
	assert.Equal(t, kerr.UnknownTopicOrPartition.Code, deleted.Topics[0].ErrorCode)
}
