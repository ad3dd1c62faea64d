package clients

import (
	"context"
	"flag"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink"
	"github.com/klink/klink/integration/broker"
	"github.com/klink/klink/integration/internal/drive"
)

// sessions is how many session lifetimes a run outlasts, so each link in use must renew at least as often.
var sessions = flag.Int("sessions", 3, "how many sessions each client's run outlasts; make test-all gives 10")

// warmUp is the number of records after which a client has opened all its connections.
const warmUp = 20

type run struct {
	listener string
	drive    func(*testing.T, target) drive.Driver
	acks     acks
}

var runs = []run{
	{"FRANZ_ALL", driveFranz, acksAll},
	{"FRANZ_0", driveFranz, acksNone},
	{"SARAMA_ALL", driveSarama, acksAll},
	{"SARAMA_0", driveSarama, acksNone},
	{"KAFKAGO_ALL", driveKafkaGo, acksAll},
	{"KAFKAGO_0", driveKafkaGo, acksNone},
}

func TestEachClientKeepsItsLinksAndItsRecordsThroughRenewals(t *testing.T) {
	b := shared.Get(t)
	properties := writeProperties(t, b, broker.Alice.Password)
	// These mostly wait, and t.Parallel would run only as many as there are cores.
	var running sync.WaitGroup
	for _, run := range runs {
		running.Go(func() { t.Run(run.listener, func(t *testing.T) { run.check(t, b, properties) }) })
	}
	running.Wait()
}

func (r run) check(t *testing.T, b *broker.Broker, properties string) {
	ctx, fail := context.WithCancelCause(testContext(t))
	defer fail(nil)
	topic, err := b.CreateTopic(ctx, 1)
	require.NoError(t, err)
	dialer, _ := tracedDialer(t, properties, fail)
	closed := countCloses(dialer)
	client := r.drive(t, target{dialer, []string{b.Addr(r.listener)}, topic.Name, r.acks})

	var before broker.Counts
	var warmAt time.Time
	consumed := client.Sequence(ctx, t, func(consumed int) bool {
		if consumed == warmUp {
			before, err = b.Counts(ctx, r.listener)
			require.NoError(t, err)
			warmAt = time.Now()
			closed.Store(0)
		}
		return consumed > warmUp && time.Since(warmAt) >= time.Duration(*sessions)*lifetime
	})
	after, err := b.Counts(ctx, r.listener)
	require.NoError(t, err)
	during := after.Since(before)
	t.Logf("%d records and %d renewals, on %d connections, %d of them new",
		consumed, during.Renewals, after.Connections, during.Connections)
	assert.GreaterOrEqual(t, during.Renewals, *sessions)
	// kafka-go returns a link to its pool only after the reply, so a quick next request may add a link.
	poolGrew := strings.HasPrefix(r.listener, "KAFKAGO") && closed.Load() == 0
	if !poolGrew {
		assert.Zero(t, during.Connections, "reconnects")
	}
	assert.Zero(t, after.FailedLogins+after.FailedRenewals)
}

type countedConn struct {
	net.Conn
	closed *atomic.Int32
}

func (c countedConn) Close() error {
	c.closed.Add(1)
	return c.Conn.Close()
}

func countCloses(dialer *klink.Dialer) *atomic.Int32 {
	closed := new(atomic.Int32)
	dialer.Base = func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, addr)
		if err != nil {
			return nil, err
		}
		return countedConn{conn, closed}, nil
	}
	return closed
}
