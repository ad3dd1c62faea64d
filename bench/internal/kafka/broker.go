package kafka

import (
	"context"
	"errors"

	"github.com/klink/klink/integration/broker"
)

// StartBroker returns a broker with one SASL_SSL listener, and a topic of one partition.
func StartBroker(ctx context.Context) (*broker.Broker, Target, error) {
	b, err := broker.Start(ctx, broker.Config{
		Listeners: []broker.Listener{{
			Name:       broker.SASLSSL,
			Protocol:   broker.ProtocolSASLSSL,
			Mechanisms: []broker.Mechanism{broker.SCRAMSHA512},
			// Sessions that expire are the dialer's most costly case. It must track every frame boundary, so that it
			// can re-authenticate between two frames.
			Settings: map[string]string{"connections.max.reauth.ms": "3600000"},
		}},
		// Nobody reads the records, so they need not fill the disk.
		Settings: map[string]string{
			"log.segment.bytes":               "67108864",
			"log.retention.bytes":             "1",
			"log.retention.check.interval.ms": "1000",
			"log.initial.task.delay.ms":       "0",
			"log.segment.delete.delay.ms":     "0",
		},
	})
	if err != nil {
		return nil, Target{}, err
	}
	topic, err := b.CreateTopic(ctx, 1)
	if err != nil {
		return nil, Target{}, errors.Join(err, b.Stop())
	}
	return b, Target{b.Addr(broker.SASLSSL), b.CA.PEM(), broker.Alice.Name, broker.Alice.Password, topic.Name}, nil
}
