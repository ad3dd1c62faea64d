package clients

import (
	"log/slog"

	"github.com/IBM/sarama"
	"github.com/segmentio/kafka-go"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klink/klink"
	"github.com/klink/klink/config"
)

// These functions are the code of docs/clients.md, word for word.

func loadDialer(path string) (dialer *klink.Dialer, brokers []string, err error) {
	cfg, err := config.Load(path)
	if err != nil {
		return nil, nil, err
	}
	cfg.Logger = slog.Default()
	if dialer, err = klink.NewDialer(cfg); err != nil {
		return nil, nil, err
	}
	return dialer, cfg.Brokers, nil
}

func franzClient(dialer *klink.Dialer, brokers []string, options ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append(options, kgo.SeedBrokers(brokers...), kgo.Dialer(dialer.DialContext))...)
}

func saramaConfig(dialer *klink.Dialer) *sarama.Config {
	cfg := sarama.NewConfig()
	cfg.Net.Proxy.Enable = true
	cfg.Net.Proxy.Dialer = dialer
	return cfg
}

func kafkaGoWriter(dialer *klink.Dialer, brokers []string, topic string) *kafka.Writer {
	return &kafka.Writer{
		Addr:      kafka.TCP(brokers...),
		Topic:     topic,
		Transport: &kafka.Transport{Dial: dialer.DialContext},
	}
}

func kafkaGoReader(dialer *klink.Dialer, brokers []string, topic string) *kafka.Reader {
	return kafka.NewReader(kafka.ReaderConfig{
		Brokers: brokers,
		Topic:   topic,
		Dialer:  &kafka.Dialer{DialFunc: dialer.DialContext},
	})
}
