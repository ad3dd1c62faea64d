package kafka

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klink/klink"
)

const recordSize = 1 << 10

// producer is franz-go with its defaults, except that compression is off. Compression would hide the cost of the link.
type producer struct {
	client *kgo.Client
	value  []byte
}

func newProducer(t Target, throughDialer bool) (*producer, error) {
	options := t.franz()
	if throughDialer {
		dialer, err := klink.NewDialer(t.klink())
		if err != nil {
			return nil, err
		}
		options = []kgo.Opt{kgo.SeedBrokers(t.Addr), kgo.Dialer(dialer.DialContext)}
	}
	options = append(options, kgo.DefaultProduceTopic(t.Topic), kgo.ProducerBatchCompression(kgo.NoCompression()))
	client, err := kgo.NewClient(options...)
	value := make([]byte, recordSize)
	rand.Read(value)
	return &producer{client, value}, err
}

// produce returns once the broker has acknowledged every record.
func (p *producer) produce(records int) error {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	var acknowledged atomic.Int64
	var refusal atomic.Pointer[error]
	note := func(_ *kgo.Record, err error) {
		if err == nil {
			acknowledged.Add(1)
		} else {
			refusal.CompareAndSwap(nil, new(err))
		}
	}
	for range records {
		p.client.Produce(ctx, kgo.SliceRecord(p.value), note)
	}
	err := p.client.Flush(ctx)
	if first := refusal.Load(); first != nil {
		err = *first
	}
	if got := int(acknowledged.Load()); got != records {
		return fmt.Errorf("%d of %d records were acknowledged: %w", got, records, err)
	}
	return nil
}
