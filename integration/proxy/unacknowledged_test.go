//go:build unix

package proxy

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
)

func (s *site) testUnacknowledged(t *testing.T) {
	tests := map[string]func(*testing.T){
		"sidecar": func(t *testing.T) { s.produceThroughDrain(t, s.startSidecar(t, otherListener), 2*partitions) },
	}
	// sarama renews with as little as 5% of its session left, which is too little for a busy machine.
	if *full {
		tests["gateway"] = func(t *testing.T) {
			s.produceThroughDrain(t, s.startGateway(t, otherListener), 5*partitions)
		}
	}
	sideBySide(t, tests)
}

// produceThroughDrain produces with acks=0 until the proxy has counted the renewals, and sends it SIGTERM. The client
// then sends a burst, and leaves at once.
func (s *site) produceThroughDrain(t *testing.T, r route, renewals int) {
	const burst = 600
	topic := s.createTopic(t)
	config := saramaConfig(t, r)
	config.Producer.RequiredAcks, config.Producer.Retry.Max = sarama.NoResponse, 0
	producer, err := sarama.NewSyncProducer([]string{r.bootstrap}, config)
	require.NoError(t, err)
	leave := sync.OnceValue(producer.Close)
	defer func() { _ = leave() }() // It is checked below, unless the test has failed.
	sent := 0
	send := func(count int) {
		for range count {
			_, _, err := producer.SendMessage(&sarama.ProducerMessage{
				Topic: topic, Partition: int32(sent % partitions), Value: sarama.ByteEncoder(numbered(sent)),
			})
			require.NoError(t, err, "record %d", sent)
			sent++
		}
	}
	eventually(t, func() error {
		send(3 * partitions)
		if count := r.renewals(t); count < renewals {
			return fmt.Errorf("the proxy has counted %d renewals", count)
		}
		return nil
	})

	r.terminate()
	r.awaitLog(t, "draining")
	assert.ErrorContains(t, r.ready(), "503")
	send(burst)
	require.NoError(t, leave())
	select {
	case <-r.exited:
	case <-time.After(stepTimeout / 2):
		t.Fatal("the drain has outlasted its last client")
	}
	assert.Empty(t, r.warnings())

	eventually(t, func() error {
		ends, err := s.admin.ListEndOffsets(stepContext(t), topic)
		arrived := 0
		ends.Each(func(end kadm.ListedOffset) { arrived += int(end.Offset) })
		if err == nil && arrived != sent {
			return fmt.Errorf("%d of %d records have arrived", arrived, sent)
		}
		return err
	})
	t.Logf("%d records", sent)
}
