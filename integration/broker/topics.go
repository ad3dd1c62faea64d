package broker

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// leaderPoll is the interval for polling a new topic's offsets. Kafka has no notification that a leader is ready.
const leaderPoll = 10 * time.Millisecond

// Topic is a topic whose partitions all take records.
type Topic struct {
	Name string
	// ID stands in for the name in recent versions of Produce and Fetch.
	ID [16]byte
}

// newAdmin uses a client other than klink, so that a fault in klink cannot break a test's set-up.
func newAdmin(addr string) (*kadm.Client, error) {
	return kadm.NewOptClient(kgo.SeedBrokers(addr), kgo.MetadataMinAge(leaderPoll))
}

// CreateTopic makes a topic with a new name, and returns once the broker leads all its partitions.
func (b *Broker) CreateTopic(ctx context.Context, partitions int32) (Topic, error) {
	created, err := b.admin.CreateTopic(ctx, partitions, 1, nil, "klink-"+rand.Text())
	if err != nil {
		return Topic{}, fmt.Errorf("create a topic: %w", err)
	}
	poll := time.NewTicker(leaderPoll)
	defer poll.Stop()
	for {
		offsets, err := b.admin.ListEndOffsets(ctx, created.Topic)
		if err == nil {
			err = offsets.Error()
		}
		if err == nil && len(offsets[created.Topic]) == int(created.NumPartitions) {
			return Topic{Name: created.Topic, ID: created.ID}, nil
		}
		select {
		case <-poll.C:
		case <-ctx.Done():
			return Topic{}, fmt.Errorf("wait for the leader of %s: %w", created.Topic, errors.Join(ctx.Err(), err))
		}
	}
}
