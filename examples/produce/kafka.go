package main

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"net"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink/rpc"
)

const partition = 0

// findLeader returns the address that the partition's leader advertises.
func findLeader(ctx context.Context, client *rpc.Client, bootstrap, topic string) (string, error) {
	request := kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}}
	response, err := request.RequestWith(ctx, client.Broker(bootstrap))
	if err != nil {
		return "", err
	}
	for _, t := range response.Topics {
		if t.ErrorCode != 0 {
			return "", refusal(topic, t.ErrorCode)
		}
		for _, p := range t.Partitions {
			for _, broker := range response.Brokers {
				if p.Partition == partition && p.Leader == broker.NodeID {
					return net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port))), nil
				}
			}
		}
	}
	return "", fmt.Errorf("topic %q: partition %d has no leader now; try again", topic, partition)
}

// appendRecord returns the record's offset once every in-sync replica has it.
func appendRecord(ctx context.Context, client *rpc.Client, leader, topic string, value []byte) (int64, error) {
	request := kmsg.ProduceRequest{
		Acks: -1, TimeoutMillis: int32(timeout.Milliseconds() / 2),
		Topics: []kmsg.ProduceRequestTopic{{
			Topic:      topic,
			Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: batchOf(value)}},
		}},
	}
	response, err := request.RequestWith(ctx, client.Broker(leader))
	if err != nil {
		return 0, err
	}
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return 0, fmt.Errorf("%s did not answer for the one partition that was sent", leader)
	}
	result := response.Topics[0].Partitions[0]
	if result.ErrorCode != 0 {
		return 0, refusal(topic, result.ErrorCode)
	}
	return result.BaseOffset, nil
}

// batchOf returns a record batch that holds one value. kmsg leaves lengths and the checksum to its caller.
func batchOf(value []byte) []byte {
	record := kmsg.Record{Value: value}
	record.Length = int32(len(record.AppendTo(nil)) - 1) // A length of 0 takes one byte.
	now := time.Now().UnixMilli()
	batch := (&kmsg.RecordBatch{
		Magic: 2, FirstTimestamp: now, MaxTimestamp: now, NumRecords: 1, Records: record.AppendTo(nil),
		PartitionLeaderEpoch: -1, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
	}).AppendTo(nil)

	// These are the offsets of the batch's length and checksum. Each has 4 bytes, and covers all the bytes after it.
	const lengthAt, checksumAt = 8, 17
	binary.BigEndian.PutUint32(batch[lengthAt:], uint32(len(batch[lengthAt+4:])))
	checksum := crc32.Checksum(batch[checksumAt+4:], crc32.MakeTable(crc32.Castagnoli))
	binary.BigEndian.PutUint32(batch[checksumAt:], checksum)
	return batch
}

var errorMeanings = map[int16]string{
	3:  "it does not exist",
	5:  "it has no leader now; try again",
	6:  "its leader has moved; try again",
	10: "the record is too large",
	17: "that is not a legal name",
	19: "too few replicas are in sync",
	29: "this user is not authorised",
}

func refusal(topic string, code int16) error {
	return fmt.Errorf("topic %q: %s (Kafka error %d)", topic, cmp.Or(errorMeanings[code], "the broker refused"), code)
}
