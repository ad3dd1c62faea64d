//go:build unix

package proxy

import (
	"crypto/rand"
	"net"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink/integration/broker"
)

func hostPort(host string, port int32) string { return net.JoinHostPort(host, strconv.Itoa(int(port))) }

// brokersOf returns the addresses in the metadata that a client gets, by node id.
func brokersOf(t *testing.T, client *kgo.Client) map[int32]string {
	reply, err := (&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}}).RequestWith(stepContext(t), client)
	require.NoError(t, err)
	addrs := map[int32]string{}
	for _, b := range reply.Brokers {
		addrs[b.NodeID] = hostPort(b.Host, b.Port)
	}
	require.Len(t, addrs, broker.ClusterSize)
	return addrs
}

// testAddresses has a real broker name another in each reply that can. The dialer searches the rest of those replies.
func (s *site) testAddresses(t *testing.T) {
	topic, err := s.cluster.CreateUnreplicatedTopic(stepContext(t))
	require.NoError(t, err)
	listed, err := s.admin.ListTopics(stepContext(t), topic)
	require.NoError(t, err)
	tests := map[string]func(*testing.T){}
	for mode, start := range map[string]func(*testing.T, string) route{
		"sidecar": s.startSidecar, "pass-through": s.startPassThrough,
		"gateway": s.startGateway, "SNI gateway": s.startSNIGateway,
	} {
		tests[mode] = func(t *testing.T) {
			client := newFranz(t, start(t, otherListener))
			served := brokersOf(t, client)
			assertClusterDescribed(t, client, served)
			assertLeaderNamed(t, client, listed[topic].ID, served)
		}
	}
	sideBySide(t, tests)
}

func assertClusterDescribed(t *testing.T, client *kgo.Client, served map[int32]string) {
	described, err := kmsg.NewPtrDescribeClusterRequest().RequestWith(stepContext(t), client)
	require.NoError(t, err)
	require.Len(t, described.Brokers, broker.ClusterSize)
	for _, b := range described.Brokers {
		assert.Equal(t, served[b.NodeID], hostPort(b.Host, b.Port))
	}
	eventually(t, func() error {
		request := kmsg.FindCoordinatorRequest{CoordinatorKeys: []string{"group"}}
		found, err := request.RequestWith(stepContext(t), client)
		require.NoError(t, err)
		c := found.Coordinators[0]
		if c.ErrorCode == 0 {
			assert.Equal(t, served[c.NodeID], hostPort(c.Host, c.Port))
		}
		return kerr.ErrorForCode(c.ErrorCode)
	})
}

// assertLeaderNamed asks broker 0 for a partition that only broker 1 has. The replies' NodeEndpoints then name broker
// 1.
func assertLeaderNamed(t *testing.T, client *kgo.Client, topic [16]byte, served map[int32]string) {
	const leader = 1
	ctx, wrongBroker := stepContext(t), client.Broker(0)

	batch := kmsg.RecordBatch{Length: 49, Magic: 2, ProducerID: -1}
	produced, err := (&kmsg.ProduceRequest{Acks: -1, Topics: []kmsg.ProduceRequestTopic{{
		TopicID:    topic,
		Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: leader, Records: batch.AppendTo(nil)}},
	}}}).RequestWith(ctx, wrongBroker)
	require.NoError(t, err)
	require.Len(t, produced.Brokers, 1, "%+v", produced)
	assert.Equal(t, served[leader], hostPort(produced.Brokers[0].Host, produced.Brokers[0].Port))

	fetch, partition := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
	partition.Partition = leader
	fetch.Topics = []kmsg.FetchRequestTopic{{TopicID: topic, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
	fetched, err := fetch.RequestWith(ctx, wrongBroker)
	require.NoError(t, err)
	require.Len(t, fetched.Brokers, 1, "%+v", fetched)
	assert.Equal(t, served[leader], hostPort(fetched.Brokers[0].Host, fetched.Brokers[0].Port))

	share := kmsg.NewPtrShareFetchRequest()
	share.GroupID, share.MemberID, share.MaxRecords, share.BatchSize = new(rand.Text()), new(rand.Text()[:22]), 1, 1
	share.Topics = []kmsg.ShareFetchRequestTopic{{
		TopicID: topic, Partitions: []kmsg.ShareFetchRequestTopicPartition{{Partition: leader}},
	}}
	shared, err := share.RequestWith(ctx, wrongBroker)
	require.NoError(t, err)
	require.Len(t, shared.NodeEndpoints, 1, "%+v", shared)
	assert.Equal(t, served[leader], hostPort(shared.NodeEndpoints[0].Host, shared.NodeEndpoints[0].Port))
}
