package broker

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// healthPoll is the pause between asking a node about its partitions.
const healthPoll = 250 * time.Millisecond

// CreateTopic makes a topic with a replica of each partition on every node, and returns its name once it is
// healthy. Kafka spreads the leaders, so each node leads one of its [ClusterSize] partitions.
func (c *Cluster) CreateTopic(ctx context.Context) (string, error) {
	name := "klink-" + rand.Text()
	err := c.Nodes[0].administer(func(b *Broker) error {
		_, err := b.admin.CreateTopic(ctx, ClusterSize, ClusterSize, nil, name)
		return err
	})
	if err != nil {
		return "", fmt.Errorf("create a topic: %w", err)
	}
	return name, c.AwaitHealthy(ctx, name)
}

// CreateUnreplicatedTopic is [Cluster.CreateTopic] with each partition on the node of its number alone, so that no
// leader ever moves.
func (c *Cluster) CreateUnreplicatedTopic(ctx context.Context) (string, error) {
	client, err := kgo.NewClient(kgo.SeedBrokers(c.Addrs(adminListener)...))
	if err != nil {
		return "", err
	}
	defer client.Close()
	topic := kmsg.CreateTopicsRequestTopic{Topic: "klink-" + rand.Text(), NumPartitions: -1, ReplicationFactor: -1}
	for _, n := range c.Nodes {
		topic.ReplicaAssignment = append(
			topic.ReplicaAssignment,
			kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: n.ID, Replicas: []int32{n.ID}},
		)
	}
	request := kmsg.NewPtrCreateTopicsRequest()
	request.Topics = []kmsg.CreateTopicsRequestTopic{topic}
	response, err := request.RequestWith(ctx, client)
	if err == nil {
		err = kerr.ErrorForCode(response.Topics[0].ErrorCode)
	}
	if err != nil {
		return "", fmt.Errorf("create a topic: %w", err)
	}
	return topic.Topic, c.AwaitHealthy(ctx, topic.Topic)
}

// AwaitHealthy returns once every node says that all replicas of the topic are in sync, and that each
// partition is back with its first leader.
func (c *Cluster) AwaitHealthy(ctx context.Context, topic string) error {
	for _, n := range c.Nodes {
		if err := n.awaitHealthy(ctx, topic); err != nil {
			return fmt.Errorf("%s: %w", n, n.broker.log.withTail(err))
		}
	}
	return nil
}

func (n *Node) awaitHealthy(ctx context.Context, topic string) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(n.broker.Addr(adminListener)))
	if err != nil {
		return err
	}
	defer client.Close()
	for poll := time.Tick(healthPoll); ; {
		err := checkHealth(ctx, client.SeedBrokers()[0], topic)
		if err == nil {
			return nil
		}
		select {
		case <-poll:
		case <-ctx.Done():
			return errors.Join(ctx.Err(), err)
		}
	}
}

func checkHealth(ctx context.Context, node kmsg.Requestor, topic string) error {
	request := kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}}
	response, err := request.RequestWith(ctx, node)
	if err != nil {
		return err
	}
	described := response.Topics[0]
	for _, p := range described.Partitions {
		if len(p.ISR) < len(p.Replicas) || p.Leader != p.Replicas[0] {
			return fmt.Errorf(
				"partition %d has the leader %d, and %v of %v in sync",
				p.Partition,
				p.Leader,
				p.ISR,
				p.Replicas,
			)
		}
	}
	return kerr.ErrorForCode(described.ErrorCode)
}
