//go:build unix

package integration

import (
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink/integration/broker"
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
			Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: broker.BatchOf(value)}},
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
