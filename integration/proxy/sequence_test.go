//go:build unix

package gateway

import (
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/integration/broker"
	"github.com/klink/klink/integration/internal/drive"
)

// sessions is how many ends of a session each producer and each consumer must get past.
const sessions = 3

// route is a client's way to its topic. Its producer and its consumer are different users where they can be, so
// that the gateway's log tells their links apart.
type route struct {
	*gateway
	mechanism          broker.Mechanism
	producer, consumer string
	password, topic    string
}

type client struct {
	name               string
	mechanism          broker.Mechanism
	producer, consumer string
	renews             bool
	start              func(*testing.T, route) drive.Driver
	// refused checks that the client reports an authentication error, by its own type for that.
	refused func(*testing.T, route)
}

var clients = []client{
	{"Java", broker.SCRAMSHA512, "java-producer", "java-consumer", true, java.start, java.refused},
	{"librdkafka", broker.SCRAMSHA256, "rd-producer", "rd-consumer", true, librdkafka.start, librdkafka.refused},
	{"franz-go", broker.SCRAMSHA256, "franz-producer", "franz-consumer", true, startFranz, franzRefused},
	{"sarama", broker.Plain, "sarama", "sarama", true, startSarama, saramaRefused},
	{"kafka-go", broker.SCRAMSHA512, "kafka-go-producer", "kafka-go-consumer", false, startKafkaGo, kafkaGoRefused},
}

func TestEachClientThroughTheGateway(t *testing.T) {
	b := shared.Get(t)
	var users []string
	for _, c := range clients {
		users = append(users, c.producer, c.consumer)
	}
	g := startGateway(t, b, slices.Compact(users))
	// These mostly wait, and t.Parallel would run only as many as there are cores.
	var running sync.WaitGroup
	for _, c := range clients {
		topic, err := b.CreateTopic(testContext(t), 1)
		require.NoError(t, err)
		right := route{g, c.mechanism, c.producer, c.consumer, password, topic.Name}
		wrong := right
		wrong.password = "wrong"
		running.Go(func() { t.Run(c.name+"/wrong password", func(t *testing.T) { c.refused(t, wrong) }) })
		running.Go(func() { t.Run(c.name+"/sequence", func(t *testing.T) { c.checkSequence(t, right) }) })
	}
	running.Wait()
}

func (c client) checkSequence(t *testing.T, r route) {
	// A client that cannot renew is cut off at the end of each session, and must lose nothing by that either.
	outlasted := r.expiredSessions
	if c.renews {
		outlasted = r.mostRenewals
	}
	records := c.start(t, r).Sequence(testContext(t), t, func(int) bool {
		return min(outlasted(r.producer), outlasted(r.consumer)) >= sessions
	})
	for _, user := range slices.Compact([]string{r.producer, r.consumer}) {
		logins := r.logged("logged in", user)
		require.NotEmpty(t, logins)
		assert.EqualValues(t, c.mechanism, logins[0].Mechanism)
		// A client gets over a stalled renewal by a timeout and a new link, so its records would not show one.
		for _, closed := range r.logged("closed", user) {
			assert.NotContains(t, closed.Err, "in the middle of a renewal")
		}
		t.Logf("%s: %d records, %d links, %d renewals on one, %d expired sessions", user, records, len(logins), r.mostRenewals(user), r.expiredSessions(user))
	}
}
