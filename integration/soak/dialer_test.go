//go:build unix

package soak

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink"
)

// maxBuffered bounds the records that wait for a leader.
const maxBuffered = 2000

// dialerClient is franz-go, with klink's dialer in place of its own TLS and SASL.
type dialerClient struct {
	*workload
	franz *kgo.Client
}

func driveDialer(ctx context.Context, w *workload) error {
	dialer, err := klink.NewDialer(w.config)
	if err != nil {
		return err
	}
	c := &dialerClient{workload: w}
	c.franz, err = kgo.NewClient(
		kgo.SeedBrokers(w.config.Brokers...), kgo.Dialer(dialer.DialContext), kgo.WithHooks(c),
		kgo.RequiredAcks(kgo.AllISRAcks()), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.MaxBufferedRecords(maxBuffered),
		kgo.ProduceRequestTimeout(produceTimeout), kgo.RequestTimeoutOverhead(replyTimeout),
		kgo.ConsumeTopics(w.topic), kgo.FetchMaxWait(fetchWait),
		kgo.MetadataMinAge(metadataPace), kgo.RetryBackoffFn(func(int) time.Duration { return pace }),
	)
	if err != nil {
		return err
	}
	defer c.franz.Close()
	unacked, err := kgo.NewClient(
		kgo.SeedBrokers(w.config.Brokers...), kgo.Dialer(dialer.DialContext),
		kgo.RequiredAcks(kgo.NoAck()), kgo.DisableIdempotentWrite(),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MaxBufferedRecords(maxBuffered),
		kgo.MetadataMinAge(metadataPace), kgo.RetryBackoffFn(func(int) time.Duration { return pace }),
	)
	if err != nil {
		return err
	}
	defer unacked.Close()

	var running sync.WaitGroup
	running.Go(func() { every(ctx, pace, c.produce) })
	running.Go(func() { every(ctx, pace, func(ctx context.Context) { c.produceUnacked(ctx, unacked) }) })
	running.Go(func() { every(ctx, pace, c.fetch) })
	for node := range w.config.Brokers {
		running.Go(func() { every(ctx, metadataPace, func(ctx context.Context) { c.askForLeaders(ctx, node) }) })
	}
	running.Wait()
	return nil
}

func every(ctx context.Context, interval time.Duration, step func(context.Context)) {
	for tick := time.Tick(interval); ctx.Err() == nil; <-tick {
		step(ctx)
	}
}

// produce sends each partition a record. franz-go retries without end, unless it takes an error for final.
func (c *dialerClient) produce(ctx context.Context) {
	for partition := range int32(partitions) {
		number := c.ledger.issue()
		next := &kgo.Record{Topic: c.topic, Partition: partition, Value: valueOf(number)}
		c.franz.TryProduce(ctx, next, func(record *kgo.Record, err error) {
			switch {
			case err == nil:
				c.ledger.acknowledge(number, record.Partition, record.Offset)
			case ctx.Err() == nil && !errors.Is(err, kgo.ErrMaxBuffered):
				c.check(fmt.Errorf("produce: %w", err))
			}
		})
	}
}

// produceUnacked sends each broker a record with acks=0. The ledger finds out what became of it.
func (c *dialerClient) produceUnacked(ctx context.Context, producer *kgo.Client) {
	for node := range int32(partitions) {
		record := &kgo.Record{Topic: c.unackedTopic, Partition: node, Value: valueOf(c.issueUnacked(node))}
		producer.TryProduce(ctx, record, nil)
	}
}

func (c *dialerClient) fetch(ctx context.Context) {
	fetches := c.franz.PollFetches(ctx)
	if err := fetches.Err(); err != nil && ctx.Err() == nil {
		c.check(fmt.Errorf("fetch: %w", err))
	}
	fetches.EachRecord(func(record *kgo.Record) { c.check(c.ledger.find(record)) })
}

// askForLeaders keeps a link to each broker in use. franz-go would dial one only once it leads again.
func (c *dialerClient) askForLeaders(ctx context.Context, node int) {
	if _, err := c.franz.Broker(node).Request(ctx, c.metadataRequest()); err == nil {
		c.worked(route{int32(node), kmsg.Metadata})
	}
}

func (c *dialerClient) OnProduceBatchWritten(to kgo.BrokerMetadata, _ string, _ int32, _ kgo.ProduceBatchMetrics) {
	c.worked(route{to.NodeID, kmsg.Produce})
}

func (c *dialerClient) OnFetchBatchRead(from kgo.BrokerMetadata, _ string, _ int32, _ kgo.FetchBatchMetrics) {
	c.worked(route{from.NodeID, kmsg.Fetch})
}
