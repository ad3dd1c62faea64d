package clients

import (
	"testing"

	"github.com/IBM/sarama"
	"github.com/segmentio/kafka-go"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klink/klink"
	"github.com/klink/klink/integration/internal/drive"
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

func driveFranz(t *testing.T, to target) drive.Driver {
	options := []kgo.Opt{kgo.DefaultProduceTopic(to.topic), kgo.ConsumeTopics(to.topic), kgo.ProducerLinger(0)}
	if to.acks == acksNone {
		options = append(options, kgo.RequiredAcks(kgo.NoAck()), kgo.DisableIdempotentWrite())
	}
	client, err := franzClient(to.dialer, to.brokers, options...)
	require.NoError(t, err)
	return drive.Franz(t, client, client)
}

func driveSarama(t *testing.T, to target) drive.Driver {
	cfg := saramaConfig(to.dialer)
	cfg.Producer.RequiredAcks, cfg.Consumer.Return.Errors = sarama.RequiredAcks(to.acks), true
	return drive.Sarama(t, cfg, to.brokers, to.topic)
}

func driveKafkaGo(t *testing.T, to target) drive.Driver {
	writer := kafkaGoWriter(to.dialer, to.brokers, to.topic)
	writer.RequiredAcks = kafka.RequiredAcks(to.acks)
	return drive.KafkaGo(t, writer, kafkaGoReader(to.dialer, to.brokers, to.topic))
}
