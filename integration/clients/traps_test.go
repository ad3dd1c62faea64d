package clients

import (
	"context"
	"net"
	"testing"

	"github.com/IBM/sarama"
	"github.com/segmentio/kafka-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink"
	"github.com/klink/klink/config"
	"github.com/klink/klink/integration/broker"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/observe"
)

// tracedDialer returns a dialer that calls fail for each link that ends, unless the client closed it.
func tracedDialer(t *testing.T, properties string, fail func(error)) (*klink.Dialer, []string) {
	cfg, err := config.Load(properties)
	require.NoError(t, err)
	cfg.Trace.Closed = func(e observe.Event) {
		if e.Err != nil {
			fail(e.Err)
		}
	}
	dialer, err := klink.NewDialer(cfg)
	require.NoError(t, err)
	return dialer, cfg.Brokers
}

func TestTheTraceShowsTheWrongPasswordThatFranzGoHides(t *testing.T) {
	properties := writeProperties(t, shared.Get(t), "wrong")
	ctx, fail := context.WithCancelCause(testContext(t))
	dialer, brokers := tracedDialer(t, properties, fail)
	_, err := driveFranz(t, target{dialer, brokers, "any", acksAll}).Consume(ctx)
	assert.NotErrorIs(t, err, linkerr.BadCredentials)
	assert.ErrorIs(t, context.Cause(ctx), linkerr.BadCredentials)
}

// unusedDialer fails the test if it dials.
func unusedDialer(t *testing.T) (*klink.Dialer, []string) {
	dialer, brokers, err := loadDialer(writeProperties(t, shared.Get(t), broker.Alice.Password))
	require.NoError(t, err)
	dialer.Base = func(context.Context, string, string) (net.Conn, error) {
		t.Error("the client has used the dialer: the trap is gone, so take it out of the manual")
		return nil, net.ErrClosed
	}
	return dialer, brokers
}

func TestSaramaIgnoresTheDialerWithoutProxyEnable(t *testing.T) {
	dialer, brokers := unusedDialer(t)
	cfg := saramaConfig(dialer)
	cfg.Net.Proxy.Enable, cfg.Metadata.Retry.Max = false, 0
	_, err := sarama.NewClient(brokers, cfg)
	assert.ErrorIs(t, err, sarama.ErrOutOfBrokers)
}

func TestKafkaGosNewWriterIgnoresDialFunc(t *testing.T) {
	dialer, brokers := unusedDialer(t)
	writer := kafka.NewWriter(kafka.WriterConfig{
		Brokers: brokers, Topic: "any", Dialer: &kafka.Dialer{DialFunc: dialer.DialContext},
	})
	defer writer.Close()
	assert.Error(t, writer.WriteMessages(testContext(t), kafka.Message{}))
}
