//go:build unix

package gateway

import (
	"crypto/tls"
	"testing"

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

func (r route) tls() *tls.Config { return &tls.Config{RootCAs: r.ca.Pool()} }

func newFranz(t *testing.T, r route, user string, options ...kgo.Opt) *kgo.Client {
	login := franzscram.Auth{User: user, Pass: r.password}.AsSha256Mechanism()
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(r.addr), kgo.DialTLSConfig(r.tls()), kgo.SASL(login))...)
	require.NoError(t, err)
	return client
}

func startFranz(t *testing.T, r route) drive.Driver {
	producer := newFranz(t, r, r.producer, kgo.DefaultProduceTopic(r.topic), kgo.RequiredAcks(kgo.AllISRAcks()), kgo.ProducerLinger(0))
	return drive.Franz(t, producer, newFranz(t, r, r.consumer, kgo.ConsumeTopics(r.topic)))
}

func franzRefused(t *testing.T, r route) {
	client := newFranz(t, r, r.producer)
	defer client.Close()
	assert.ErrorIs(t, client.Ping(testContext(t)), kerr.SaslAuthenticationFailed)
}

func saramaConfig(r route) *sarama.Config {
	cfg := sarama.NewConfig()
	cfg.Net.TLS.Enable, cfg.Net.TLS.Config = true, r.tls()
	cfg.Net.SASL.Enable, cfg.Net.SASL.Mechanism = true, sarama.SASLMechanism(r.mechanism)
	cfg.Net.SASL.User, cfg.Net.SASL.Password = r.producer, r.password
	cfg.Producer.RequiredAcks = sarama.WaitForAll
	return cfg
}

func startSarama(t *testing.T, r route) drive.Driver {
	return drive.Sarama(t, saramaConfig(r), []string{r.addr}, r.topic)
}

func saramaRefused(t *testing.T, r route) {
	_, err := sarama.NewClient([]string{r.addr}, saramaConfig(r))
	assert.ErrorIs(t, err, sarama.ErrSASLAuthenticationFailed)
}

func kafkaGoLogin(t *testing.T, r route, user string) kafkasasl.Mechanism {
	login, err := kafkascram.Mechanism(kafkascram.SHA512, user, r.password)
	require.NoError(t, err)
	return login
}

func startKafkaGo(t *testing.T, r route) drive.Driver {
	writer := &kafka.Writer{
		Addr: kafka.TCP(r.addr), Topic: r.topic, RequiredAcks: kafka.RequireAll,
		Transport: &kafka.Transport{TLS: r.tls(), SASL: kafkaGoLogin(t, r, r.producer)},
	}
	return drive.KafkaGo(t, writer, kafka.NewReader(kafka.ReaderConfig{
		Brokers: []string{r.addr}, Topic: r.topic, MaxWait: lifetime / 2,
		Dialer: &kafka.Dialer{TLS: r.tls(), SASLMechanism: kafkaGoLogin(t, r, r.consumer)},
	}))
}

func kafkaGoRefused(t *testing.T, r route) {
	assert.ErrorIs(t, startKafkaGo(t, r).Produce(testContext(t), nil), kafka.SASLAuthenticationFailed)
}
