//go:build unix

package proxy

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink/integration/broker"
	"github.com/klink/klink/integration/internal/drive"
)

// restarted is the id of the broker that is shut down, and killed that of the one which -full also kills.
const restarted, killed = 0, 1

type client struct {
	start func(*testing.T, route) drive.Driver
	// refused checks that the client reports an authentication error, by its own type for that.
	refused func(*testing.T, route)
}

var clients = map[string]client{
	"Java":       {java.start, java.refused},
	"librdkafka": {librdkafka.start, librdkafka.refused},
	"franz-go":   {startFranz, franzRefused},
	"sarama":     {startSarama, saramaRefused},
	"kafka-go":   {startKafkaGo, kafkaGoRefused},
}

// quickMatrix has the clients of each mode without -full. A JVM takes seconds of CPU to start.
var quickMatrix = map[string][]string{
	"sidecar":      {"librdkafka", "sarama", "kafka-go"},
	"pass-through": {"librdkafka", "franz-go", "kafka-go"},
	"gateway":      {"Java", "librdkafka", "sarama"},
	"SNI gateway":  {"franz-go"},
}

// traffic is the clients that run a sequence each.
type traffic struct {
	t       *testing.T
	running sync.WaitGroup
	// ctx ends when the test gives up on the clients. Closing enough lets them finish.
	ctx    context.Context
	enough chan struct{}
	// ledgers has those of the clients that are running, by the name of their test.
	ledgers sync.Map
}

func (s *site) testSequences(t *testing.T) {
	routes := map[string]route{
		"sidecar":      s.startSidecar(t, sidecarListener),
		"pass-through": s.startPassThrough(t, passThroughListener),
		"gateway":      s.startGateway(t, gatewayListener),
		"SNI gateway":  s.startSNIGateway(t, otherListener),
	}
	if *full {
		routes["pass-through in TLS"] = s.startPassThroughTLS(t, otherListener)
	}
	// With -full, the clients would leave the JVMs of these tests too little CPU. Without it, they overlap to save
	// time.
	if *full {
		s.testWithoutFaults(t, routes)
	}
	ctx, giveUp := context.WithCancel(t.Context())
	all := &traffic{t: t, ctx: ctx, enough: make(chan struct{})}
	defer all.running.Wait()
	defer giveUp()
	var topics []string
	for mode, r := range routes {
		names := quickMatrix[mode]
		if *full {
			names = slices.Collect(maps.Keys(clients))
		}
		for i, topic := range s.createTopics(t, len(names)) {
			r.topic, topics = topic, append(topics, topic)
			all.start(mode+"/"+names[i], clients[names[i]], r)
		}
	}
	if !*full {
		s.testWithoutFaults(t, routes)
	}
	all.awaitProgress("the start")
	s.awaitRenewals(t, routes)
	assert.NoError(t, routes["pass-through"].ready())
	assert.Empty(t, routes["pass-through"].warnings())

	s.moveLeaders(t, topics)
	all.awaitProgress("a move of every leader")
	s.restart(t, all, s.cluster.Nodes[restarted], thenAskEachBroker(t, routes, (*broker.Node).ShutDown), topics)
	if *full {
		s.restart(t, all, s.cluster.Nodes[killed], (*broker.Node).Kill, topics)
	}
	close(all.enough)
	defer time.AfterFunc(stepTimeout, giveUp).Stop()
	all.running.Wait()
	for _, r := range routes {
		eventually(t, r.ready)
		r.terminate() // The drains then run side by side.
	}
}

// testWithoutFaults has the short tests of each mode. Without -full, those that start a JVM run in one mode.
func (s *site) testWithoutFaults(t *testing.T, routes map[string]route) {
	for mode, r := range routes {
		r.topic = s.createTopic(t)
		tests := map[string]func(*testing.T){}
		if *full || mode == "sidecar" {
			tests[mode+"/Java's transactions, share groups and tools"] = func(t *testing.T) {
				testJavaFeatures(t, r)
				testAdminTools(t, r)
			}
		}
		wrong := r
		wrong.user.Password = "wrong"
		for name, c := range clients {
			if r.logsIn() && (*full || name != "Java") {
				tests[mode+"/"+name+"/wrong password"] = func(t *testing.T) { c.refused(t, wrong) }
			}
		}
		if r.logsIn() {
			tests[mode+"/SaslHandshake v0"] = func(t *testing.T) { testRawTokens(t, r) }
		}
		sideBySide(t, tests)
	}
}

// awaitRenewals returns once links have been renewed in each mode, and on both sides of the gateway.
func (s *site) awaitRenewals(t *testing.T, routes map[string]route) {
	enough := len(clients) * broker.ClusterSize
	for _, listener := range []string{sidecarListener, passThroughListener, gatewayListener} {
		eventually(t, func() error {
			// The gateway's count is read first, so that the brokers' count has all of its renewals toward them.
			bothSides := routes["gateway"].renewals(t)
			counts, err := s.cluster.Counts(stepContext(t), listener)
			require.NoError(t, err)
			if counts.Renewals < enough || listener == gatewayListener && bothSides-counts.Renewals < enough {
				return fmt.Errorf("%s has counted %+v, and the gateway %d renewals", listener, counts, bothSides)
			}
			t.Logf("%s: %+v", listener, counts)
			return nil
		})
	}
}

// ending is a way to stop a broker.
type ending func(*broker.Node, context.Context) error

// thenAskEachBroker checks that a client which still knows the ended broker goes on to another, as it does when Kafka
// refuses a connection. franz-go gives these requests to each broker in turn.
func thenAskEachBroker(t *testing.T, routes map[string]route, end ending) ending {
	return func(n *broker.Node, ctx context.Context) error {
		informed := map[string]*kgo.Client{}
		for mode, r := range routes {
			informed[mode] = newFranz(t, r)
			defer informed[mode].Close()
			brokersOf(t, informed[mode])
		}
		err := end(n, ctx)
		for mode, client := range informed {
			for range broker.ClusterSize + 1 {
				_, err := kmsg.NewPtrDescribeClusterRequest().RequestWith(ctx, client)
				assert.NoError(t, err, mode)
			}
		}
		return err
	}
}

func (s *site) restart(t *testing.T, all *traffic, n *broker.Node, end ending, topics []string) {
	require.NoError(t, end(n, stepContext(t)))
	all.awaitProgress(fmt.Sprint("the end of ", n))
	require.NoError(t, n.Restart(stepContext(t)))
	s.awaitHealthy(t, topics)
	all.awaitProgress(fmt.Sprint("the return of ", n))
}

func (all *traffic) start(name string, c client, r route) {
	l := &ledger{}
	all.ledgers.Store(name, l)
	all.running.Go(func() {
		defer all.ledgers.Delete(name)
		all.t.Run(name, func(t *testing.T) { l.run(all.ctx, t, c.start(t, r), all.enough) })
	})
}

// awaitProgress returns once each client has produced a new record to each partition, and has consumed it.
func (all *traffic) awaitProgress(event string) {
	began, marks := time.Now(), map[*ledger]int{}
	eventually(all.t, func() error {
		var late []string
		all.ledgers.Range(func(name, value any) bool {
			l := value.(*ledger)
			if marks[l] == 0 {
				marks[l] = l.mark() + partitions + 1
			}
			if err := l.awaits(marks[l]); err != nil {
				late = append(late, fmt.Sprint(name, ": ", err))
			}
			return true
		})
		if len(late) == 0 {
			return nil
		}
		return fmt.Errorf("after %s:\n%s", event, strings.Join(late, "\n"))
	})
	all.t.Logf("every client went on within %.1f s of %s", time.Since(began).Seconds(), event)
}
