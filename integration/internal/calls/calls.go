// Package calls is a minimal Kafka client for tests that use a selector. Its requests use the last versions that
// identify topics by name and have no tagged fields.
package calls

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink/integration/broker"
)

const lengthSize, correlationIDSize = 4, 4

// Queue is the requests of one link that await a reply. It checks that replies come once and in order.
type Queue struct{ awaited []call }

type call struct {
	id      int32
	request kmsg.Request
	then    func(kmsg.Response)
}

// Ask returns the payload to send for a request. [Queue.Answer] passes the reply to then. If then is nil, no reply is
// expected.
func (q *Queue) Ask(correlationID int32, request kmsg.Request, then func(kmsg.Response)) []byte {
	if then != nil {
		q.awaited = append(q.awaited, call{correlationID, request, then})
	}
	return kmsg.NewRequestFormatter().AppendRequest(nil, request, correlationID)[lengthSize:]
}

// Answer decodes a received payload as the reply to the oldest request, and passes it on.
func (q *Queue) Answer(payload []byte) error {
	if len(q.awaited) == 0 {
		return errors.New("a reply to nothing")
	}
	first := q.awaited[0]
	q.awaited = q.awaited[1:]
	if len(payload) < correlationIDSize || int32(binary.BigEndian.Uint32(payload)) != first.id {
		return fmt.Errorf("the reply to request %#x begins with %#.4x", first.id, payload)
	}
	response := first.request.ResponseKind()
	if err := response.ReadFrom(bytes.Clone(payload[correlationIDSize:])); err != nil {
		return fmt.Errorf("the reply to %s: %w", kmsg.NameForKey(first.request.Key()), err)
	}
	first.then(response)
	return nil
}

// Awaited returns how many replies are still to come.
func (q *Queue) Awaited() int { return len(q.awaited) }

// Partition is one partition of a topic.
type Partition struct {
	Topic string
	Index int32
}

// Produce returns a request that writes one record.
func (p Partition) Produce(value []byte, acks int16, timeout time.Duration) kmsg.Request {
	to := kmsg.ProduceRequestTopicPartition{Partition: p.Index, Records: broker.BatchOf(value)}
	return &kmsg.ProduceRequest{
		Version: 8, Acks: acks, TimeoutMillis: int32(timeout.Milliseconds()),
		Topics: []kmsg.ProduceRequestTopic{{Topic: p.Topic, Partitions: []kmsg.ProduceRequestTopicPartition{to}}},
	}
}

// Produced returns the outcome in the reply to [Partition.Produce].
func Produced(response kmsg.Response) kmsg.ProduceResponseTopicPartition {
	return response.(*kmsg.ProduceResponse).Topics[0].Partitions[0]
}

// Fetch returns a request for up to 1 MiB of records. The broker waits at most wait for the first record.
func (p Partition) Fetch(offset int64, wait time.Duration) kmsg.Request {
	from := kmsg.NewFetchRequestTopicPartition()
	from.Partition, from.FetchOffset, from.PartitionMaxBytes = p.Index, offset, 1<<20
	request := kmsg.NewPtrFetchRequest()
	request.Version, request.MinBytes, request.MaxWaitMillis = 11, 1, int32(wait.Milliseconds())
	request.Topics = []kmsg.FetchRequestTopic{{Topic: p.Topic, Partitions: []kmsg.FetchRequestTopicPartition{from}}}
	return request
}

// Fetched returns the records in the reply to [Partition.Fetch].
func (p Partition) Fetched(offset int64, response kmsg.Response) ([]*kgo.Record, error) {
	options := kgo.ProcessFetchPartitionOpts{Offset: offset, Topic: p.Topic, Partition: p.Index}
	partition := &response.(*kmsg.FetchResponse).Topics[0].Partitions[0]
	got, _ := kgo.ProcessFetchPartition(options, partition, kgo.DefaultDecompressor(), nil)
	return got.Records, got.Err
}
