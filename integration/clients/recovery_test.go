package clients

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/segmentio/kafka-go"
	kafkascram "github.com/segmentio/kafka-go/sasl/scram"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	franzscram "github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/klink/klink"
	"github.com/klink/klink/authenticator/scram"
	"github.com/klink/klink/integration/broker"
)

// dueAtOnce returns a dialer whose links renew before each request, unless they renewed within the last second.
func dueAtOnce(t *testing.T, b *broker.Broker, password func() string) *klink.Dialer {
	login := scram.From(scram.HashSHA512, func(context.Context) (string, string, error) {
		return broker.Alice.Name, password(), nil
	})
	dialer, err := klink.NewDialer(klink.Config{TLS: b.TLS(), SASL: login, RenewAfter: time.Nanosecond})
	require.NoError(t, err)
	return dialer
}

func alicesPassword() string { return broker.Alice.Password }

// network relays connections to the broker, so that a test can end them from the broker's side.
type network struct {
	t *testing.T
	// dialsToDrop is how many of the next dials time out, as if the host were down.
	dialsToDrop atomic.Int32

	mu       sync.Mutex
	upstream []net.Conn
	relaying sync.WaitGroup
}

func newNetwork(t *testing.T) *network {
	n := &network{t: t}
	t.Cleanup(n.closeAll)
	return n
}

func (n *network) dial(ctx context.Context, kind, addr string) (net.Conn, error) {
	if n.dialsToDrop.Add(-1) >= 0 {
		<-ctx.Done()
	}
	upstream, err := new(net.Dialer).DialContext(ctx, kind, addr)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(n.t, err)
	defer listener.Close()
	near, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(n.t, err)
	far, err := listener.Accept()
	require.NoError(n.t, err)
	n.mu.Lock()
	defer n.mu.Unlock()
	n.upstream = append(n.upstream, upstream)
	go io.Copy(upstream, far) //nolint:errcheck // It ends with the connections.
	n.relaying.Go(func() {
		_, _ = io.Copy(far, upstream)
		far.Close()
	})
	return near, nil
}

func (n *network) closeAll() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, conn := range n.upstream {
		conn.Close()
	}
	n.relaying.Wait()
}

func TestSaramasAdminClientRecoversFromARefusedRenewal(t *testing.T) {
	t.Parallel()
	b := shared.Get(t)
	var refuseNext atomic.Bool
	dialer := dueAtOnce(t, b, func() string {
		if refuseNext.Swap(false) {
			return "not yet rotated"
		}
		return alicesPassword()
	})
	admin, err := sarama.NewClusterAdmin([]string{b.Addr(bootstrapListener)}, saramaConfig(dialer))
	require.NoError(t, err)
	defer admin.Close()
	describe := func() error { _, _, err := admin.DescribeCluster(); return err }
	require.NoError(t, describe())

	refuseNext.Store(true)
	require.Eventually(t, func() bool {
		_ = describe()
		return dialer.Stats().FailedRenewals > 0
	}, testTimeout, 50*time.Millisecond)
	assert.NoError(t, describe())
}

func TestKafkaGoRetriesABatchAfterAnIdleClose(t *testing.T) {
	t.Parallel()
	b := shared.Get(t)
	for name, newTransport := range map[string]func(*network) *kafka.Transport{
		"its own TLS and SASL": func(n *network) *kafka.Transport {
			login, err := kafkascram.Mechanism(kafkascram.SHA512, broker.Alice.Name, broker.Alice.Password)
			require.NoError(t, err)
			return &kafka.Transport{Dial: n.dial, TLS: b.TLS(), SASL: login}
		},
		"the dialer": func(n *network) *kafka.Transport {
			dialer := dueAtOnce(t, b, alicesPassword)
			dialer.Base = n.dial
			return &kafka.Transport{Dial: dialer.DialContext}
		},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, n := testContext(t), newNetwork(t)
			topic, err := b.CreateTopic(ctx, 1)
			require.NoError(t, err)
			transport := newTransport(n)
			defer transport.CloseIdleConnections()
			writer := &kafka.Writer{
				Addr: kafka.TCP(b.Addr(bootstrapListener)), Topic: topic.Name,
				Transport: transport, RequiredAcks: kafka.RequireAll, BatchSize: 1,
			}
			defer writer.Close()
			require.NoError(t, writer.WriteMessages(ctx, kafka.Message{}))
			n.closeAll()
			time.Sleep(time.Second) // A renewal comes due with the clock alone.
			assert.NoError(t, writer.WriteMessages(ctx, kafka.Message{}))
		})
	}
}

type coordinatorLookups struct{ atomic.Int32 }

func (l *coordinatorLookups) OnBrokerWrite(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, err error) {
	if key == int16(kmsg.FindCoordinator) && err == nil {
		l.Add(1)
	}
}

func TestFranzGoForgetsACoordinatorThatItCannotDial(t *testing.T) {
	t.Parallel()
	b := shared.Get(t)
	const dialTimeout = 2 * time.Second
	for name, newOptions := range map[string]func(*network) []kgo.Opt{
		"its own TLS and SASL": func(n *network) []kgo.Opt {
			config := b.TLS()
			config.ServerName = broker.Host
			dial := func(ctx context.Context, kind, addr string) (net.Conn, error) {
				ctx, cancel := context.WithTimeout(ctx, dialTimeout)
				defer cancel()
				conn, err := n.dial(ctx, kind, addr)
				if err != nil {
					return nil, err
				}
				return tls.Client(conn, config), nil
			}
			auth := franzscram.Auth{User: broker.Alice.Name, Pass: broker.Alice.Password}
			return []kgo.Opt{kgo.Dialer(dial), kgo.SASL(auth.AsSha512Mechanism())}
		},
		"the dialer": func(n *network) []kgo.Opt {
			cfg := klink.Config{TLS: b.TLS(), SASL: scram.SHA512(broker.Alice.Name, broker.Alice.Password)}
			cfg.SetupTimeout = dialTimeout
			dialer, err := klink.NewDialer(cfg)
			require.NoError(t, err)
			dialer.Base = n.dial
			return []kgo.Opt{kgo.Dialer(dialer.DialContext)}
		},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, n, lookups := testContext(t), newNetwork(t), new(coordinatorLookups)
			options := append(newOptions(n), kgo.SeedBrokers(b.Addr(bootstrapListener)), kgo.WithHooks(lookups))
			client, err := kgo.NewClient(options...)
			require.NoError(t, err)
			defer client.Close()
			askCoordinator := func() bool {
				_, err := (&kmsg.HeartbeatRequest{Group: "group", MemberID: "nobody"}).RequestWith(ctx, client)
				return err == nil
			}
			require.Eventually(t, askCoordinator, testTimeout, time.Millisecond)
			before := lookups.Load()
			n.closeAll()
			n.dialsToDrop.Store(2) // franz-go dials twice before it reports a failure.
			require.Eventually(t, askCoordinator, testTimeout, time.Millisecond)
			assert.Greater(t, lookups.Load(), before)
		})
	}
}
