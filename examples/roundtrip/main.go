// Roundtrip writes a record to each partition of an uncompressed topic, and reads it back from the partition's leader.
//
//	go run ./examples/roundtrip client.properties orders
package main

import (
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"log"
	"net"
	"os"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink/config"
	"github.com/klink/klink/rpc"
)

func main() {
	require(len(os.Args) == 3, "usage: roundtrip SETTINGS-FILE TOPIC")
	cfg, topic := must(config.Load(os.Args[1])), os.Args[2]
	require(len(cfg.Brokers) > 0, "the settings have no bootstrap.servers")
	client := must(rpc.NewClient(cfg))
	defer client.Close()
	ctx := context.Background()

	request := kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}}
	metadata := must(request.RequestWith(ctx, client.Broker(cfg.Brokers[0])))
	require(metadata.Topics[0].ErrorCode == 0, "find the topic: Kafka error %d", metadata.Topics[0].ErrorCode)
	brokers := map[int32]kmsg.Requestor{}
	for _, b := range metadata.Brokers {
		brokers[b.NodeID] = client.Broker(net.JoinHostPort(b.Host, fmt.Sprint(b.Port)))
	}
	var running sync.WaitGroup
	for _, p := range metadata.Topics[0].Partitions {
		require(brokers[p.Leader] != nil, "partition %d has no leader", p.Partition)
		running.Go(func() {
			offset := produce(ctx, brokers[p.Leader], topic, p.Partition, fmt.Appendf(nil, "hello, %d", p.Partition))
			value := fetch(ctx, brokers[p.Leader], topic, p.Partition, offset)
			fmt.Printf("partition %d on broker %d, offset %d: %q\n", p.Partition, p.Leader, offset, value)
		})
	}
	running.Wait()
}

func produce(ctx context.Context, leader kmsg.Requestor, topic string, partition int32, value []byte) (offset int64) {
	to := []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: batchOf(value)}}
	request := kmsg.NewPtrProduceRequest()
	request.Acks, request.Topics = -1, []kmsg.ProduceRequestTopic{{Topic: topic, Partitions: to}}
	result := must(request.RequestWith(ctx, leader)).Topics[0].Partitions[0]
	require(result.ErrorCode == 0, "produce to partition %d: Kafka error %d", partition, result.ErrorCode)
	return result.BaseOffset
}

func fetch(ctx context.Context, leader kmsg.Requestor, topic string, partition int32, offset int64) (value []byte) {
	request, from := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
	from.Partition, from.FetchOffset, from.PartitionMaxBytes = partition, offset, 1<<20
	request.Topics = []kmsg.FetchRequestTopic{{Topic: topic, Partitions: []kmsg.FetchRequestTopicPartition{from}}}
	result := must(request.RequestWith(ctx, leader)).Topics[0].Partitions[0]
	require(result.ErrorCode == 0, "fetch from partition %d: Kafka error %d", partition, result.ErrorCode)
	var batch kmsg.RecordBatch
	var record kmsg.Record
	require(batch.ReadFrom(result.RecordBatches) == nil && record.ReadFrom(batch.Records) == nil, "unreadable record")
	return record.Value
}

// batchOf returns a record batch that holds one value. kmsg leaves the lengths and the checksum to its caller.
func batchOf(value []byte) []byte {
	record, now := kmsg.Record{Value: value}, time.Now().UnixMilli()
	record.Length = int32(len(record.AppendTo(nil)) - 1) // A length of 0 takes one byte.
	batch := (&kmsg.RecordBatch{
		Magic: 2, FirstTimestamp: now, MaxTimestamp: now, NumRecords: 1, Records: record.AppendTo(nil),
		PartitionLeaderEpoch: -1, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
	}).AppendTo(nil)
	const lengthAt, crcAt = 8, 17 // The offsets of two 4-byte fields. Each covers all the bytes after it.
	binary.BigEndian.PutUint32(batch[lengthAt:], uint32(len(batch[lengthAt+4:])))
	binary.BigEndian.PutUint32(batch[crcAt:], crc32.Checksum(batch[crcAt+4:], crc32.MakeTable(crc32.Castagnoli)))
	return batch
}

func must[T any](value T, err error) T {
	require(err == nil, "%v", err)
	return value
}

func require(ok bool, format string, args ...any) {
	if !ok {
		log.Fatalf(format, args...)
	}
}
