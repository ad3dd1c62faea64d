//go:build unix

package renewal

import (
	"strconv"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink/integration/broker"
	"github.com/klink/klink/integration/internal/calls"
)

const (
	producer, consumer = "producer", "consumer"
	// burst records are sent together, every pace.
	burst, pace = 4, 50 * time.Millisecond

	acksAll, acksNone = -1, 0
)

// sequence is the records 0, 1, 2 … on their way through one partition.
type sequence struct {
	*client
	partition          calls.Partition
	acks               int16
	produced, consumed int64
}

func (c *client) newSequence(acks int16) *sequence {
	topic, err := c.broker.CreateTopic(c.ctx, 1)
	require.NoError(c, err)
	return &sequence{client: c, partition: calls.Partition{Topic: topic.Name}, acks: acks}
}

// streamThrough produces and consumes until both links have renewed the given number of times. It then reads the
// remaining records.
func (s *sequence) streamThrough(renewals int) {
	// A broker's first record is slow, so nothing is queued behind it.
	s.produce()
	require.NoError(s, s.ask(producer))
	s.fetch()
	for next := time.Now(); min(s.renewals(producer), s.renewals(consumer)) < renewals; s.poll(pace) {
		if time.Now().After(next) && s.info(producer).QueuedSends+s.links[producer].Awaited() <= burst {
			s.produce()
			next = time.Now().Add(pace)
		}
		if s.links[consumer].Awaited() == 0 {
			s.fetch()
		}
	}
	// Kafka answers this after it has dealt with every record, so the last fetch would show one too many.
	require.NoError(s, s.ask(producer))
	require.NoError(s, s.ask(consumer))
	for before := int64(-1); s.consumed != before; {
		before = s.consumed
		s.fetch()
		require.NoError(s, s.ask(consumer))
	}
	require.Equal(s, s.produced, s.consumed)
	total := s.renewals(producer) + s.renewals(consumer)
	s.requireCounts(broker.Counts{Connections: 2, Logins: 2, Renewals: total})
	s.Logf("%d records through %d renewals of two links", s.consumed, total)
}

func (s *sequence) produce() {
	for range burst {
		number := s.produced
		s.produced++
		request := s.partition.Produce(strconv.AppendInt(nil, number, 10), s.acks, testTimeout)
		if s.acks == 0 {
			s.send(producer, request, nil)
			continue
		}
		s.send(producer, request, func(response kmsg.Response) {
			partition := calls.Produced(response)
			require.NoError(s, kerr.ErrorForCode(partition.ErrorCode))
			require.Equal(s, number, partition.BaseOffset)
		})
	}
}

func (s *sequence) fetch() {
	s.send(consumer, s.partition.Fetch(s.consumed, 100*time.Millisecond), func(response kmsg.Response) {
		records, err := s.partition.Fetched(s.consumed, response)
		require.NoError(s, err)
		for _, record := range records {
			require.Equal(s, strconv.FormatInt(s.consumed, 10), string(record.Value))
			s.consumed++
		}
	})
}
