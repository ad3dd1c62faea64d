//go:build unix

package integration

import (
	"encoding/binary"
	"hash/crc32"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink/integration/internal/broker"
)

// recordsVersion is the last version of Produce and Fetch that names a topic.
const recordsVersion = 12

// produce has link i write values[i] to partition i, all at once.
func (c *client) produce(topic broker.Topic, links []string, values [][]byte) {
	c.t.Helper()
	requests := map[string]kmsg.Request{}
	for i, id := range links {
		requests[id] = produceRequest(topic, int32(i), values[i])
	}
	responses, failure := c.exchange(requests)
	require.Nil(c.t, failure, "%v", failure)
	for _, response := range responses {
		require.NoError(c.t, kerr.ErrorForCode(response.(*kmsg.ProduceResponse).Topics[0].Partitions[0].ErrorCode))
	}
}

// fetch has link i read the first record of partition i, all at once, and returns the values.
func (c *client) fetch(topic broker.Topic, links []string) [][]byte {
	c.t.Helper()
	requests := map[string]kmsg.Request{}
	for i, id := range links {
		requests[id] = fetchRequest(topic, int32(i))
	}
	responses, failure := c.exchange(requests)
	require.Nil(c.t, failure, "%v", failure)
	values := make([][]byte, len(links))
	for i, id := range links {
		partition := responses[id].(*kmsg.FetchResponse).Topics[0].Partitions[0]
		require.NoError(c.t, kerr.ErrorForCode(partition.ErrorCode))
		var batch kmsg.RecordBatch
		require.NoError(c.t, batch.ReadFrom(partition.RecordBatches))
		var record kmsg.Record
		require.NoError(c.t, record.ReadFrom(batch.Records))
		values[i] = record.Value
	}
	return values
}

func produceRequest(topic broker.Topic, partition int32, value []byte) *kmsg.ProduceRequest {
	return &kmsg.ProduceRequest{
		Version: recordsVersion, Acks: -1, TimeoutMillis: int32(testTimeout.Milliseconds()),
		Topics: []kmsg.ProduceRequestTopic{{
			Topic:      topic.Name,
			Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: batchOf(value)}},
		}},
	}
}

func fetchRequest(topic broker.Topic, partition int32) *kmsg.FetchRequest {
	from := kmsg.NewFetchRequestTopicPartition()
	from.Partition, from.PartitionMaxBytes = partition, 1<<20
	request := kmsg.NewPtrFetchRequest()
	request.Version, request.MinBytes, request.MaxWaitMillis = recordsVersion, 1, int32(testTimeout.Milliseconds())
	request.Topics = []kmsg.FetchRequestTopic{{Topic: topic.Name, Partitions: []kmsg.FetchRequestTopicPartition{from}}}
	return request
}

// batchOf encodes a batch of one record. kmsg leaves the lengths and the checksum to its caller.
func batchOf(value []byte) []byte {
	const lengthAt, checksumAt, fieldSize = 8, 17, 4
	record := kmsg.Record{Value: value}
	record.Length = int32(len(record.AppendTo(nil)) - 1) // A length of zero takes one byte.
	now := time.Now().UnixMilli()
	batch := (&kmsg.RecordBatch{
		Magic: 2, FirstTimestamp: now, MaxTimestamp: now, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
		NumRecords: 1, Records: record.AppendTo(nil),
	}).AppendTo(nil)
	binary.BigEndian.PutUint32(batch[lengthAt:], uint32(len(batch)-lengthAt-fieldSize))
	binary.BigEndian.PutUint32(batch[checksumAt:], crc32.Checksum(batch[checksumAt+fieldSize:], crc32.MakeTable(crc32.Castagnoli)))
	return batch
}
