//go:build unix

package proxy

import (
	"crypto/rand"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klink/klink/integration/broker"
)

const (
	// auditListener is where the test itself reaches the cluster, without the proxy.
	auditListener = "AUDIT"
	// A listener for each mode lets the brokers count its renewals apart.
	sidecarListener     = "SIDECAR"
	passThroughListener = "PASS_THROUGH"
	gatewayListener     = "GATEWAY"
	// otherListener is for the proxies whose renewals are not counted.
	otherListener = "OTHER"

	partitions = broker.ClusterSize
)

var clusterSettings = broker.Properties{
	"authorizer.class.name":          "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
	"allow.everyone.if.no.acl.found": "true",
	"super.users":                    "User:ANONYMOUS",
	// Every broker coordinates some groups, and they outlast it.
	"offsets.topic.replication.factor":             "3",
	"offsets.topic.num.partitions":                 "3",
	"transaction.state.log.num.partitions":         "1",
	"share.coordinator.state.topic.num.partitions": "1",
	"group.share.min.heartbeat.interval.ms":        "500",
	"group.share.heartbeat.interval.ms":            "500",
	"group.consumer.min.heartbeat.interval.ms":     "500",
	"group.consumer.heartbeat.interval.ms":         "500",
}

// site is the cluster, and the built command.
type site struct {
	cluster *broker.Cluster
	admin   *kadm.Client
	// advertised has the address that each broker gives as its own. It is a trap: only --connect-to leads to the
	// broker.
	advertised [broker.ClusterSize]string
	caFile     string
	program    string
}

func startSite(t *testing.T) *site {
	broker.LocalJava(t)
	s := &site{program: filepath.Join(t.TempDir(), "klink")}
	built := make(chan error, 1)
	go func() { built <- s.build(t) }()

	for id := range s.advertised {
		s.advertised[id] = startTrap(t)
	}
	config := broker.ClusterConfig{
		Listeners:  []broker.Listener{{Name: auditListener, Protocol: broker.ProtocolPlaintext}},
		Advertised: map[string][broker.ClusterSize]string{},
		Settings:   clusterSettings,
	}
	for _, name := range []string{sidecarListener, passThroughListener, gatewayListener, otherListener} {
		config.Advertised[name] = s.advertised
		config.Listeners = append(config.Listeners, broker.Listener{
			Name: name, Protocol: broker.ProtocolSASLSSL, Mechanisms: broker.Alice.Mechanisms,
			Settings: map[string]string{"connections.max.reauth.ms": strconv.FormatInt(lifetime.Milliseconds(), 10)},
		})
	}
	var err error
	s.cluster, err = config.Start(stepContext(t))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, s.cluster.Stop()) })
	_, err = s.cluster.CreateTopic(stepContext(t)) // Every node then knows the others, and the users.
	require.NoError(t, err)

	s.admin, err = kadm.NewOptClient(kgo.SeedBrokers(s.cluster.Addrs(auditListener)...),
		kgo.MetadataMinAge(50*time.Millisecond))
	require.NoError(t, err)
	t.Cleanup(s.admin.Close)
	s.caFile = newFile(t, "ca.pem", s.cluster.CAPEM())
	require.NoError(t, <-built)
	return s
}

func (s *site) build(t *testing.T) error {
	race := fmt.Sprint("-race=", *full)
	build := exec.CommandContext(t.Context(), "go", "build", race, "-o", s.program, "./cmd/klink")
	build.Dir = "../.."
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, output)
	}
	return nil
}

// startTrap returns an address that fails the test if anything connects to it. Its host is [broker.Host], which the
// proxy never gives as its own.
func startTrap(t *testing.T) string {
	trap, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	addr := net.JoinHostPort(broker.Host, strconv.Itoa(trap.Addr().(*net.TCPAddr).Port))
	var watching sync.WaitGroup
	watching.Go(func() {
		if conn, err := trap.Accept(); err == nil {
			t.Errorf("a client connected to %s, which is a broker's own address", addr)
			conn.Close()
		}
	})
	t.Cleanup(func() {
		trap.Close()
		watching.Wait()
	})
	return addr
}

// createTopics makes topics with a replica of each partition on every broker.
func (s *site) createTopics(t *testing.T, count int) (topics []string) {
	for range count {
		topics = append(topics, "klink-"+rand.Text())
	}
	created, err := s.admin.CreateTopics(stepContext(t), partitions, broker.ClusterSize, nil, topics...)
	require.NoError(t, err)
	require.NoError(t, created.Error())
	s.awaitHealthy(t, topics)
	return topics
}

func (s *site) createTopic(t *testing.T) string { return s.createTopics(t, 1)[0] }

func (s *site) awaitHealthy(t *testing.T, topics []string) {
	for _, topic := range topics {
		require.NoError(t, s.cluster.AwaitHealthy(stepContext(t), topic))
	}
}

// moveLeaders gives each partition of the topics to its second replica.
func (s *site) moveLeaders(t *testing.T, topics []string) {
	ctx := stepContext(t)
	before, err := s.admin.ListTopics(ctx, topics...)
	require.NoError(t, err)
	var rotated kadm.AlterPartitionAssignmentsReq
	before.EachPartition(func(p kadm.PartitionDetail) {
		rotated.Assign(p.Topic, p.Partition, append(p.Replicas[1:], p.Replicas[0]))
	})
	altered, err := s.admin.AlterPartitionAssignments(ctx, rotated)
	require.NoError(t, err)
	require.NoError(t, altered.Error())
	// The controller elects the new first replicas by itself.
	eventually(t, func() error {
		after, err := s.admin.ListTopics(ctx, topics...)
		after.EachPartition(func(p kadm.PartitionDetail) {
			if p.Leader != rotated[p.Topic][p.Partition][0] {
				err = fmt.Errorf("broker %d still leads partition %d of %s", p.Leader, p.Partition, p.Topic)
			}
		})
		return err
	})
}
