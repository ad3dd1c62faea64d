package kafka

import (
	"context"
	"crypto/tls"
	"errors"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kgo"
	xdg "github.com/xdg-go/scram"
)

type franzLinker struct {
	client *kgo.Client
	target Target
}

func newFranzLinker(t Target) (linker, error) {
	client, err := kgo.NewClient(t.franz()...)
	return franzLinker{client, t}, err
}

// link asks the seed broker itself, so that the client opens no other link. Replacing the seed closes that one.
func (l franzLinker) link() error {
	answer, err := l.target.question().RequestWith(context.Background(), l.client.SeedBrokers()[0])
	if err != nil {
		return err
	}
	return errors.Join(checkAnswer(answer), l.client.UpdateSeedBrokers(l.target.Addr))
}

func (l franzLinker) Close() error {
	l.client.Close()
	return nil
}

// saramaLinker has a bare Broker, since a Client would open links of its own.
type saramaLinker struct {
	broker *sarama.Broker
	config *sarama.Config
	topic  string
}

// newSaramaLinker makes a SCRAM client for each login, which is what sarama's SCRAMClient.Begin suggests.
func newSaramaLinker(t Target) (linker, error) { //nolint:unparam // It has the type of every entry in linkers.
	return saramaWith(t, t.tls(), xdg.SHA512.NewClient), nil
}

// newTunedSaramaLinker sets up what klink does by default: TLS sessions resume, and one SCRAM client caches its key.
func newTunedSaramaLinker(t Target) (linker, error) {
	resuming := t.tls()
	resuming.ClientSessionCache = tls.NewLRUClientSessionCache(1)
	kept, err := xdg.SHA512.NewClient(t.User, t.Password, "")
	return saramaWith(t, resuming, func(_, _, _ string) (*xdg.Client, error) { return kept, nil }), err
}

type scramSource func(user, password, authzID string) (*xdg.Client, error)

func saramaWith(t Target, tlsConfig *tls.Config, source scramSource) saramaLinker {
	config := sarama.NewConfig()
	config.Net.TLS.Enable, config.Net.TLS.Config = true, tlsConfig
	login := &config.Net.SASL
	login.Enable, login.Mechanism, login.User, login.Password = true, sarama.SASLTypeSCRAMSHA512, t.User, t.Password
	login.SCRAMClientGeneratorFunc = func() sarama.SCRAMClient { return &saramaSCRAM{source: source} }
	return saramaLinker{sarama.NewBroker(t.Addr), config, t.Topic}
}

func (l saramaLinker) link() error {
	if err := l.broker.Open(l.config); err != nil {
		return err
	}
	answer, err := l.broker.GetMetadata(sarama.NewMetadataRequest(l.config.Version, []string{l.topic}))
	if err != nil {
		return err
	}
	if len(answer.Topics) != 1 || len(answer.Topics[0].Partitions) == 0 {
		err = errNoTopic
	}
	return errors.Join(err, l.broker.Close())
}

func (saramaLinker) Close() error { return nil }

// saramaSCRAM is one login. sarama leaves SCRAM to its user.
type saramaSCRAM struct {
	*xdg.ClientConversation
	source scramSource
}

func (s *saramaSCRAM) Begin(user, password, authzID string) error {
	client, err := s.source(user, password, authzID)
	if err == nil {
		s.ClientConversation = client.NewConversation()
	}
	return err
}
