//go:build unix

package soak

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink/integration/internal/calls"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/rpc"
)

const (
	acksAll, acksNone = -1, 0
	// producers is how many goroutines write to each partition, and so the depth of the pipeline.
	producers = 5
)

// rpcClient is a small producer and consumer on package rpc.
type rpcClient struct {
	*workload
	// clients has one for each kind of request, so that a fetch holds up no other.
	clients map[kmsg.Key]*rpc.Client

	leadersMu sync.Mutex
	leaders   [partitions]leader
}

type leader struct{ node, epoch int32 }

func driveRPC(ctx context.Context, w *workload) (err error) {
	c := &rpcClient{workload: w, clients: map[kmsg.Key]*rpc.Client{}}
	for _, kind := range requestKinds {
		if c.clients[kind], err = rpc.NewClient(w.config, rpc.WithRequestTimeout(replyTimeout)); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, c.clients[kind].Close()) }()
	}
	var running sync.WaitGroup
	// There are as many partitions as nodes.
	repeat := func(interval time.Duration, step func(context.Context, int32)) {
		for i := range int32(partitions) {
			running.Go(func() { every(ctx, interval, func(ctx context.Context) { step(ctx, i) }) })
		}
	}
	repeat(metadataPace, c.askForLeaders)
	repeat(pace, c.fetch)
	for range producers {
		repeat(producers*pace, c.produce)
		repeat(producers*pace, c.produceUnacked)
	}
	running.Wait()
	return nil
}

// ask returns nil if a fault, or the end of the soak, has failed the call.
func (c *rpcClient) ask(ctx context.Context, r route, request kmsg.Request) kmsg.Response {
	response, err := c.clients[r.kind].Broker(c.config.Brokers[r.node]).Request(ctx, request)
	if ctx.Err() == nil && !linkerr.IsRetriable(err) {
		c.check(err)
	}
	return response
}

func (c *rpcClient) askForLeaders(ctx context.Context, node int32) {
	r := route{node, kmsg.Metadata}
	response := c.ask(ctx, r, c.metadataRequest())
	if response == nil {
		return
	}
	c.worked(r)
	c.leadersMu.Lock()
	defer c.leadersMu.Unlock()
	for _, p := range response.(*kmsg.MetadataResponse).Topics[0].Partitions {
		// A broker that wakes from a pause has old metadata.
		if p.Leader >= 0 && p.LeaderEpoch >= c.leaders[p.Partition].epoch {
			c.leaders[p.Partition] = leader{p.Leader, p.LeaderEpoch}
		}
	}
}

func (c *rpcClient) toLeader(partition int32, kind kmsg.Key) route {
	c.leadersMu.Lock()
	defer c.leadersMu.Unlock()
	return route{c.leaders[partition].node, kind}
}

// produce sends a partition a record. One that fails stays unacknowledged, and is not sent again.
func (c *rpcClient) produce(ctx context.Context, index int32) {
	r, number := c.toLeader(index, kmsg.Produce), c.ledger.issue()
	request := calls.Partition{Topic: c.topic, Index: index}.Produce(valueOf(number), acksAll, produceTimeout)
	response := c.ask(ctx, r, request)
	if response == nil {
		return
	}
	if outcome := calls.Produced(response); c.succeeded(kerr.ErrorForCode(outcome.ErrorCode)) {
		c.ledger.acknowledge(number, index, outcome.BaseOffset)
		c.worked(r)
	}
}

// produceUnacked sends a broker a record with acks=0, on the link of the requests that await a reply.
func (c *rpcClient) produceUnacked(ctx context.Context, node int32) {
	partition := calls.Partition{Topic: c.unackedTopic, Index: node}
	c.ask(ctx, route{node, kmsg.Produce}, partition.Produce(valueOf(c.issueUnacked(node)), acksNone, produceTimeout))
}

func (c *rpcClient) fetch(ctx context.Context, index int32) {
	partition := calls.Partition{Topic: c.topic, Index: index}
	r, offset := c.toLeader(index, kmsg.Fetch), c.ledger.nextToRead(index)
	response := c.ask(ctx, r, partition.Fetch(offset, fetchWait))
	if response == nil {
		return
	}
	if records, err := partition.Fetched(offset, response); c.succeeded(err) {
		for _, record := range records {
			c.check(c.ledger.find(record))
			c.worked(r)
		}
	}
}

// succeeded tolerates the errors of a failover. Any other error ends the soak.
func (c *rpcClient) succeeded(err error) bool {
	if !kerr.IsRetriable(err) {
		c.check(err)
	}
	return err == nil
}
