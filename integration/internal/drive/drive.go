// Package drive puts several Kafka clients behind one type, and sends numbered records through them.
package drive

import (
	"context"
	"testing"

	"github.com/IBM/sarama"
	"github.com/segmentio/kafka-go"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Driver is a producer and a consumer of a topic with one partition. They are closed with the test.
type Driver struct {
	Produce func(ctx context.Context, value []byte) error
	Consume func(ctx context.Context) ([][]byte, error)
}

// Franz returns a driver for franz-go clients that are configured with their topic. Both may be the same client.
func Franz(t *testing.T, producer, consumer *kgo.Client) Driver {
	t.Cleanup(producer.Close)
	if consumer != producer {
		t.Cleanup(consumer.Close)
	}
	return Driver{
		Produce: func(ctx context.Context, value []byte) error {
			return producer.ProduceSync(ctx, kgo.SliceRecord(value)).FirstErr()
		},
		Consume: func(ctx context.Context) (values [][]byte, err error) {
			fetches := consumer.PollFetches(ctx)
			fetches.EachRecord(func(record *kgo.Record) { values = append(values, record.Value) })
			return values, fetches.Err()
		},
	}
}

// Sarama returns a driver that uses one sarama client, so that its produces and fetches share a link.
func Sarama(t *testing.T, cfg *sarama.Config, brokers []string, topic string) Driver {
	cfg.Producer.Return.Successes, cfg.Consumer.MaxWaitTime = true, 5*pace
	client, err := sarama.NewClient(brokers, cfg)
	require.NoError(t, err)
	t.Cleanup(func() { client.Close() })
	producer, err := sarama.NewSyncProducerFromClient(client)
	require.NoError(t, err)
	t.Cleanup(func() { producer.Close() })
	consumer, err := sarama.NewConsumerFromClient(client)
	require.NoError(t, err)
	partition, err := consumer.ConsumePartition(topic, 0, sarama.OffsetOldest)
	require.NoError(t, err)
	t.Cleanup(func() { partition.Close() })
	return Driver{
		Produce: func(_ context.Context, value []byte) error {
			_, _, err := producer.SendMessage(&sarama.ProducerMessage{Topic: topic, Value: sarama.ByteEncoder(value)})
			return err
		},
		Consume: func(ctx context.Context) ([][]byte, error) {
			select {
			case message := <-partition.Messages():
				return [][]byte{message.Value}, nil
			case err := <-partition.Errors():
				return nil, err
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		},
	}
}

// KafkaGo returns a driver for kafka-go. The writer must have its own [kafka.Transport].
func KafkaGo(t *testing.T, writer *kafka.Writer, reader *kafka.Reader) Driver {
	writer.BatchSize = 1
	t.Cleanup(func() {
		reader.Close()
		writer.Close()
		writer.Transport.(*kafka.Transport).CloseIdleConnections()
	})
	return Driver{
		Produce: func(ctx context.Context, value []byte) error {
			return writer.WriteMessages(ctx, kafka.Message{Value: value})
		},
		Consume: func(ctx context.Context) ([][]byte, error) {
			message, err := reader.ReadMessage(ctx)
			return [][]byte{message.Value}, err
		},
	}
}
