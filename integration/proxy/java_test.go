//go:build unix

package proxy

import (
	"net"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/integration/broker"
)

const (
	clusterTool        broker.Tool = "org.apache.kafka.tools.ClusterTool"
	consumerGroupsTool broker.Tool = "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand"
	logDirsTool        broker.Tool = "org.apache.kafka.tools.LogDirsCommand"
)

func runJava(t *testing.T, tool broker.Tool, args ...string) string {
	var printed strings.Builder
	command := newCommand(stepContext(t), t, append(javaWords(t, tool), args...))
	command.Stdout = &printed
	require.NoError(t, broker.RunReaped(command), printed.String())
	assert.NotContains(t, printed.String(), broker.Host)
	return printed.String()
}

// testJavaFeatures leaves a consumer group with the name of the route's topic.
func testJavaFeatures(t *testing.T, r route) {
	printed := runJava(t, "testdata/Features.java", javaSettings(t, r), r.topic)
	const committed = "[committed-0, committed-1, committed-2]"
	assert.Contains(t, printed, "consumer: "+committed+"\nshare consumer: "+committed+"\n")
}

func testAdminTools(t *testing.T, r route) {
	run := func(tool broker.Tool, args ...string) string {
		return runJava(
			t,
			tool,
			append(args, "--bootstrap-server", r.bootstrap, "--command-config", javaSettings(t, r))...)
	}
	// This tool asks each broker in turn.
	versions, served := run(broker.APIVersionsTool), brokersOf(t, newFranz(t, r))
	assert.Equal(t, broker.ClusterSize, strings.Count(versions, "Produce(0)"), versions)
	for id, addr := range served {
		assert.Contains(t, versions, addr+" (id: "+strconv.Itoa(int(id)))
	}
	if !*full {
		return
	}
	endpoints := run(clusterTool, "list-endpoints")
	for id, addr := range served {
		host, port, err := net.SplitHostPort(addr)
		require.NoError(t, err)
		assert.Regexp(t, strconv.Itoa(int(id))+" +"+host+" +"+port, endpoints)
	}
	assert.Contains(t, run(broker.TopicsTool, "--describe", "--topic", r.topic), "PartitionCount: 3")
	assert.Regexp(t, r.topic+` +\S+:\d+ +\(\d\)`, run(consumerGroupsTool, "--describe", "--state", "--group", r.topic))
	replicas := run(logDirsTool, "--describe", "--topic-list", r.topic)
	assert.Equal(t, partitions*broker.ClusterSize, strings.Count(replicas, r.topic), replicas)
}
