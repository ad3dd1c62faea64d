//go:build unix

package integration

import (
	"bytes"
	"crypto/rand"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/integration/broker"
)

func TestTwoHundredLinksOnOneSelectorProduceAndFetchRecords(t *testing.T) {
	const count, smallest, largest = 200, 10, 900 << 10
	b, topic := setUpWithTopic(t, count)
	c := newClient(t, aliceOverTLS(b))
	links, values := make([]string, count), make([][]byte, count)
	for i := range count {
		links[i] = c.connect(b.Addr(broker.SASLSSL))
		// Sizes grow by a constant factor, so that some fall on each side of every buffer's size.
		values[i] = make([]byte, int(math.Round(smallest*math.Pow(largest/smallest, float64(i)/(count-1)))))
		_, _ = rand.Read(values[i]) // It never fails.
	}
	require.Len(t, values[count-1], largest)

	c.produce(topic, links, values)
	// Each record comes back on another link than the one that wrote it.
	slices.Reverse(links)
	for i, fetched := range c.fetch(topic, links) {
		if !bytes.Equal(values[i], fetched) {
			assert.Failf(t, "a record has changed", "partition %d was sent %d bytes, and gave back %d",
				i, len(values[i]), len(fetched))
		}
	}
}

func TestKafkasOwnConsumerReadsARecordOfOurs(t *testing.T) {
	b, topic := setUpWithTopic(t, 1)
	c := newClient(t, aliceOverTLS(b))
	c.produce(topic, []string{c.connect(b.Addr(broker.SASLSSL))}, [][]byte{[]byte("through the selector")})

	consumed, err := b.RunTool(testContext(t), broker.ConsoleConsumerTool, "",
		"--bootstrap-server", b.Addr(broker.Plaintext), "--topic", topic.Name,
		"--partition", "0", "--offset", "earliest", "--max-messages", "1")
	require.NoError(t, err)
	assert.Equal(t, "through the selector\n", consumed)
}
