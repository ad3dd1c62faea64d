package clients

import (
	"context"
	"testing"

	"github.com/IBM/sarama"
	"github.com/segmentio/kafka-go"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klink/klink"
)

// acks has the values of Kafka's protocol.
type acks int

const (
	acksAll  acks = -1
	acksNone acks = 0
)

// target is a topic of one partition, and the way to it.
type target struct {
	dialer  *klink.Dialer
	brokers []string
	topic   string
	acks    acks
}

// driver is one library's producer and consumer. They are closed with the test.
type driver struct {
	produce func(ctx context.Context, value []byte) error
	consume func(ctx context.Context) ([][]byte, error)
}

func driveFranz(t *testing.T, to target) driver {
	options := []kgo.Opt{kgo.DefaultProduceTopic(to.topic), kgo.ConsumeTopics(to.topic), kgo.ProducerLinger(0)}
	if to.acks == acksNone {
		options = append(options, kgo.RequiredAcks(kgo.NoAck()), kgo.DisableIdempotentWrite())
	}
	client, err := franzClient(to.dialer, to.brokers, options...)
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return driver{
		produce: func(ctx context.Context, value []byte) error {
			return client.ProduceSync(ctx, kgo.SliceRecord(value)).FirstErr()
		},
		consume: func(ctx context.Context) (values [][]byte, err error) {
			fetches := client.PollFetches(ctx)
			fetches.EachRecord(func(record *kgo.Record) { values = append(values, record.Value) })
			return values, fetches.Err()
		},
	}
}

// driveSarama has one client do both, so that its produces and fetches share a link.
func driveSarama(t *testing.T, to target) driver {
	cfg := saramaConfig(to.dialer)
	cfg.Producer.RequiredAcks, cfg.Producer.Return.Successes = sarama.RequiredAcks(to.acks), true
	cfg.Consumer.Return.Errors, cfg.Consumer.MaxWaitTime = true, 5*pace
	client, err := sarama.NewClient(to.brokers, cfg)
	require.NoError(t, err)
	t.Cleanup(func() { client.Close() })
	producer, err := sarama.NewSyncProducerFromClient(client)
	require.NoError(t, err)
	t.Cleanup(func() { producer.Close() })
	consumer, err := sarama.NewConsumerFromClient(client)
	require.NoError(t, err)
	partition, err := consumer.ConsumePartition(to.topic, 0, sarama.OffsetOldest)
	require.NoError(t, err)
	t.Cleanup(func() { partition.Close() })
	return driver{
		produce: func(_ context.Context, value []byte) error {
			_, _, err := producer.SendMessage(&sarama.ProducerMessage{Topic: to.topic, Value: sarama.ByteEncoder(value)})
			return err
		},
		consume: func(ctx context.Context) ([][]byte, error) {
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

func driveKafkaGo(t *testing.T, to target) driver {
	writer, reader := kafkaGoWriter(to.dialer, to.brokers, to.topic), kafkaGoReader(to.dialer, to.brokers, to.topic)
	writer.RequiredAcks, writer.BatchSize = kafka.RequiredAcks(to.acks), 1
	t.Cleanup(func() {
		reader.Close()
		writer.Close()
		writer.Transport.(*kafka.Transport).CloseIdleConnections()
	})
	return driver{
		produce: func(ctx context.Context, value []byte) error {
			return writer.WriteMessages(ctx, kafka.Message{Value: value})
		},
		consume: func(ctx context.Context) ([][]byte, error) {
			message, err := reader.ReadMessage(ctx)
			return [][]byte{message.Value}, err
		},
	}
}
