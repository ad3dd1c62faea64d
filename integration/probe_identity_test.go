//go:build unix

package integration

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"net/netip"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink"
	"github.com/klink/klink/integration/broker"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/probe"
)

// forwarding makes each address in forwards lead to another, as a port forward does.
func forwarding(config klink.Config, forwards map[string]string) klink.Config {
	config.Resolve = func(_ context.Context, addr string) ([]netip.AddrPort, error) {
		if to, ok := forwards[addr]; ok {
			addr = to
		}
		_, port, _ := net.SplitHostPort(addr)
		return []netip.AddrPort{netip.MustParseAddrPort("127.0.0.1:" + port)}, nil
	}
	return config
}

// withoutV5 relays to a plaintext listener, and lowers the newest ApiVersions in its first reply to 4.
func withoutV5(t *testing.T, addr string) string {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	require.NoError(t, err)
	var relays sync.WaitGroup
	t.Cleanup(func() {
		listener.Close()
		relays.Wait()
	})
	relay := func(client net.Conn) {
		defer client.Close()
		upstream, err := net.Dial("tcp4", addr)
		if !assert.NoError(t, err) {
			return
		}
		relays.Go(func() {
			_, _ = io.Copy(upstream, struct{ io.Reader }{client}) // A splice would leave its pipes open in a pool.
			upstream.Close()
		})
		var header struct{ Size, CorrelationID uint32 }
		if binary.Read(upstream, binary.BigEndian, &header) != nil {
			return
		}
		body, _ := io.ReadAll(io.LimitReader(upstream, int64(header.Size)-4))
		var versions kmsg.ApiVersionsResponse
		assert.NoError(t, versions.ReadFrom(body))
		for i, api := range versions.ApiKeys {
			if api.ApiKey == int16(kmsg.ApiVersions) {
				versions.ApiKeys[i].MaxVersion = 4
			}
		}
		_ = binary.Write(client, binary.BigEndian, header)
		_, _ = client.Write(versions.AppendTo(nil))
		_, _ = io.Copy(client, struct{ io.Reader }{upstream})
	}
	relays.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			relays.Go(func() { relay(client) })
		}
	})
	return listener.Addr().String()
}

func probeFindsTheWrongBrokerAndTheWrongCluster(
	ctx context.Context, t *testing.T, cluster *broker.Cluster, other *broker.Broker,
) {
	options := probe.Options{Timeout: testTimeout, Require: broker.ClusterSize}
	open, secured := cluster.Addrs(broker.Plaintext), cluster.Addrs(broker.SASLSSL)

	for name, test := range map[string]struct {
		config klink.Config
		addrs  []string
		target func(addr string) string
	}{
		"by ApiVersions v5": {klink.Config{}, open, func(addr string) string { return addr }},
		"after a login": {
			klink.Config{TLS: cluster.TLS(), SASL: login(broker.SCRAMSHA512, broker.Alice)},
			secured, func(addr string) string { return addr },
		},
		"by DescribeConfigs": {klink.Config{}, open, func(addr string) string { return withoutV5(t, addr) }},
	} {
		forwards := map[string]string{}
		for _, addr := range test.addrs {
			forwards[addr] = test.target(addr)
		}
		config := forwarding(test.config, forwards)
		config.Brokers = test.addrs[:1]
		report := probe.Run(ctx, config, options)
		require.NoError(t, report.Err(), name)
		for _, link := range report.Links {
			assert.Equal(t, probe.BrokerConfirmed, link.BrokerCheck, name)
		}

		forwards[test.addrs[2]] = forwards[test.addrs[1]]
		report = probe.Run(ctx, config, options)
		assert.ErrorContains(t, report.Err(),
			test.addrs[2]+": data: wrong-broker: broker 2 advertises this address, which leads to broker 1", name)
	}

	both := klink.Config{Brokers: []string{open[0], other.Addr(broker.Plaintext)}}
	report := probe.Run(ctx, both, options)
	require.ErrorIs(t, report.Err(), linkerr.WrongCluster)
	assert.Equal(t, both.Brokers[1], report.Failure.Addr)

	options.ExpectClusterID = report.Links[0].Cluster.ID
	assert.NoError(t, probe.Run(ctx, klink.Config{Brokers: open}, options).Err())
	assert.ErrorIs(t, probe.Run(ctx, klink.Config{Brokers: both.Brokers[1:]}, options).Err(), linkerr.WrongCluster)

	astray := forwarding(klink.Config{Brokers: open[:1]}, map[string]string{open[2]: both.Brokers[1]})
	report = probe.Run(ctx, astray, probe.Options{Timeout: testTimeout})
	require.ErrorIs(t, report.Err(), linkerr.WrongCluster)
	assert.Contains(t, report.Failure.Hint, "advertised.listeners on broker 2")
}
