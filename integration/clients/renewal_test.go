package clients

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/integration/internal/broker"
	"github.com/klink/klink/linkerr"
)

const (
	// lifetimes is how many sessions a run outlasts, so each link in use must renew at least as often.
	lifetimes = 10
	pace      = 20 * time.Millisecond
	// warmUp is the records within which a client has opened all its connections.
	warmUp     = 20
	lastRecord = "last"
)

type run struct {
	listener string
	drive    func(*testing.T, target) driver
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

func TestEachClientKeepsItsLinksAndItsRecordsThroughTenSessions(t *testing.T) {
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
	topic, err := b.CreateTopic(ctx, 1)
	require.NoError(t, err)
	dialer, _, err := loadDialer(properties)
	require.NoError(t, err)
	dialer.OnFailure = func(err *linkerr.Error) { fail(err) }
	client := r.drive(t, target{dialer, []string{b.Addr(r.listener)}, topic.Name, r.acks})

	var producing sync.WaitGroup
	defer producing.Wait()
	defer fail(nil)
	enough, finish := context.WithCancel(ctx)
	defer finish()
	produced := 0
	producing.Go(func() {
		var err error
		if produced, err = produceNumbers(ctx, client, enough.Done()); err != nil {
			fail(fmt.Errorf("produce: %w", err))
		}
	})

	var before broker.Counts
	consumed := 0
	for ended := false; !ended; {
		values, err := client.consume(ctx)
		require.NoError(t, context.Cause(ctx))
		require.NoError(t, err)
		for _, value := range values {
			if ended = string(value) == lastRecord; ended {
				break
			}
			require.Equal(t, numbered(consumed), string(value))
			if consumed++; consumed == warmUp {
				before, err = b.Counts(ctx, r.listener)
				require.NoError(t, err)
				time.AfterFunc(lifetimes*lifetime, finish)
			}
		}
	}
	producing.Wait()
	require.NoError(t, context.Cause(ctx))
	after, err := b.Counts(ctx, r.listener)
	require.NoError(t, err)
	during := after.Since(before)
	t.Logf("%d records and %d renewals, on %d connections", consumed, during.Renewals, after.Connections)
	assert.Equal(t, produced, consumed)
	assert.GreaterOrEqual(t, during.Renewals, lifetimes)
	assert.Zero(t, during.Connections, "reconnects")
	assert.Zero(t, after.FailedLogins+after.FailedRenewals)
}

// produceNumbers counts up until enough is closed, and then marks the end.
func produceNumbers(ctx context.Context, client driver, enough <-chan struct{}) (int, error) {
	ticks := time.Tick(pace)
	for n := 0; ; n++ {
		select {
		case <-enough:
			return n, client.produce(ctx, []byte(lastRecord))
		case <-ticks:
		}
		if err := client.produce(ctx, []byte(numbered(n))); err != nil {
			return n, err
		}
	}
}

// numbered makes every tenth record span several TLS records.
func numbered(n int) string {
	if n%10 == 0 {
		return strconv.Itoa(n) + strings.Repeat(".", 40<<10)
	}
	return strconv.Itoa(n)
}
