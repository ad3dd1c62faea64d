//go:build unix

package proxy

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/segmentio/kafka-go"
	kafkasasl "github.com/segmentio/kafka-go/sasl"
	kafkascram "github.com/segmentio/kafka-go/sasl/scram"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	franzscram "github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/klink/klink/integration/internal/drive"
)

const (
	// groupTimeout is how long a group waits for a member whose link was lost while it joined.
	groupTimeout = 10 * time.Second
	fetchWait    = 500 * time.Millisecond
	backoff      = 250 * time.Millisecond
)

func newFranz(t *testing.T, r route, options ...kgo.Opt) *kgo.Client {
	options = append(options,
		kgo.SeedBrokers(r.bootstrap), kgo.Dialer(r.dialer(t).DialContext), kgo.MetadataMinAge(backoff))
	if r.logsIn() {
		options = append(
			options,
			kgo.SASL(franzscram.Auth{User: r.user.Name, Pass: r.user.Password}.AsSha256Mechanism()),
		)
	}
	client, err := kgo.NewClient(options...)
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}

func startFranz(t *testing.T, r route) drive.Driver {
	partitioner := kgo.BasicConsistentPartitioner(func(string) func(*kgo.Record, int) int {
		return func(record *kgo.Record, _ int) int { return partitionOf(record.Value) }
	})
	client := newFranz(
		t,
		r,
		kgo.DefaultProduceTopic(r.topic),
		kgo.RecordPartitioner(partitioner),
		kgo.ProducerLinger(0),
		kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.ConsumeTopics(r.topic),
		kgo.ConsumerGroup(r.topic),
		kgo.SessionTimeout(groupTimeout),
		kgo.RebalanceTimeout(groupTimeout),
		kgo.FetchMaxWait(fetchWait),
	)
	return drive.Franz(t, client, client)
}

func franzRefused(t *testing.T, r route) {
	assert.ErrorIs(t, newFranz(t, r).Ping(stepContext(t)), kerr.SaslAuthenticationFailed)
}

func saramaConfig(t *testing.T, r route) *sarama.Config {
	cfg := sarama.NewConfig()
	cfg.Version = sarama.MaxVersion
	cfg.Net.Proxy.Enable, cfg.Net.Proxy.Dialer = true, r.dialer(t)
	cfg.Net.SASL.Enable, cfg.Net.SASL.Mechanism = r.logsIn(), sarama.SASLTypePlaintext
	cfg.Net.SASL.User, cfg.Net.SASL.Password = r.user.Name, r.user.Password
	cfg.Producer.RequiredAcks, cfg.Producer.Return.Successes = sarama.WaitForAll, true
	cfg.Producer.Partitioner = sarama.NewManualPartitioner
	cfg.Consumer.Offsets.Initial, cfg.Consumer.Group.Rebalance.Timeout = sarama.OffsetOldest, groupTimeout
	cfg.Consumer.Retry.Backoff, cfg.Consumer.Group.Rebalance.Retry.Backoff = backoff, backoff
	return cfg
}

func startSarama(t *testing.T, r route) drive.Driver {
	producer, err := sarama.NewSyncProducer([]string{r.bootstrap}, saramaConfig(t, r))
	require.NoError(t, err)
	t.Cleanup(func() { producer.Close() })
	group, err := sarama.NewConsumerGroup([]string{r.bootstrap}, r.topic, saramaConfig(t, r))
	require.NoError(t, err)
	values := make(saramaValues)
	var consuming sync.WaitGroup
	consuming.Go(func() {
		for t.Context().Err() == nil {
			if err := group.Consume(t.Context(), []string{r.topic}, values); err != nil {
				t.Log(err)
				<-time.After(backoff)
			}
		}
	})
	t.Cleanup(func() {
		consuming.Wait()
		group.Close()
	})
	return drive.Driver{
		Produce: func(_ context.Context, value []byte) error {
			_, _, err := producer.SendMessage(&sarama.ProducerMessage{
				Topic: r.topic, Partition: int32(partitionOf(value)), Value: sarama.ByteEncoder(value),
			})
			return err
		},
		Consume: func(ctx context.Context) ([][]byte, error) {
			select {
			case value := <-values:
				return [][]byte{value}, nil
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		},
	}
}

// saramaValues gets what a member of a group consumes.
type saramaValues chan []byte

func (saramaValues) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (saramaValues) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (v saramaValues) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for message := range claim.Messages() {
		select {
		case v <- message.Value:
			session.MarkMessage(message, "")
		case <-session.Context().Done():
			return nil
		}
	}
	return nil
}

func saramaRefused(t *testing.T, r route) {
	_, err := sarama.NewClient([]string{r.bootstrap}, saramaConfig(t, r))
	assert.ErrorIs(t, err, sarama.ErrSASLAuthenticationFailed)
}

// testRawTokens logs in as old clients do, with tokens that are not requests.
func testRawTokens(t *testing.T, r route) {
	config := saramaConfig(t, r)
	config.Net.SASL.Version, config.ApiVersionsRequest, config.Version = sarama.SASLHandshakeV0, false, sarama.V2_8_0_0
	client, err := sarama.NewClient([]string{r.bootstrap}, config)
	require.NoError(t, err)
	defer client.Close()
	_, err = client.GetOffset(r.topic, 0, sarama.OffsetNewest)
	assert.NoError(t, err)
}

func kafkaGoLogin(t *testing.T, r route) kafkasasl.Mechanism {
	if !r.logsIn() {
		return nil
	}
	login, err := kafkascram.Mechanism(kafkascram.SHA512, r.user.Name, r.user.Password)
	require.NoError(t, err)
	return login
}

func kafkaGoDialer(t *testing.T, r route) *kafka.Dialer {
	return &kafka.Dialer{DialFunc: r.dialer(t).DialContext, SASLMechanism: kafkaGoLogin(t, r)}
}

func startKafkaGo(t *testing.T, r route) drive.Driver {
	writer := &kafka.Writer{
		Addr:         kafka.TCP(r.bootstrap),
		Topic:        r.topic,
		RequiredAcks: kafka.RequireAll,
		Balancer:     kafka.BalancerFunc(func(m kafka.Message, _ ...int) int { return partitionOf(m.Value) }),
		Transport: &kafka.Transport{
			Dial:        r.dialer(t).DialContext,
			SASL:        kafkaGoLogin(t, r),
			MetadataTTL: 3 * time.Second,
		},
	}
	return drive.KafkaGo(t, writer, kafka.NewReader(kafka.ReaderConfig{
		Brokers:          []string{r.bootstrap},
		Topic:            r.topic,
		GroupID:          r.topic,
		Dialer:           kafkaGoDialer(t, r),
		MaxWait:          4 * fetchWait,
		SessionTimeout:   groupTimeout,
		RebalanceTimeout: groupTimeout,
		JoinGroupBackoff: backoff,
		// Without an interval, ReadMessage drops a message whose commit fails.
		CommitInterval: time.Second,
	}))
}

func kafkaGoRefused(t *testing.T, r route) {
	_, err := kafkaGoDialer(t, r).DialContext(stepContext(t), "tcp", r.bootstrap)
	assert.ErrorIs(t, err, kafka.SASLAuthenticationFailed)
}
