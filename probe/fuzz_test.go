package probe

import (
	"context"
	"encoding/binary"
	"errors"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink"
	"github.com/klink/klink/internal/hostport"
)

// FuzzReplies answers a bootstrap server's requests. The probe must then have a result. It must add each valid address
// once, or add no address at all. Its selector is closed before it learns any address, so nothing is dialled.
func FuzzReplies(f *testing.F) {
	const bootstrap = "first.test:9092"
	for _, version := range []int16{0, 1, 8, 13} {
		versions := kmsg.ApiVersionsResponse{
			ApiKeys: []kmsg.ApiVersionsResponseApiKey{
				{ApiKey: 18, MaxVersion: version}, {ApiKey: 32, MaxVersion: version}, {ApiKey: 3, MaxVersion: version},
			},
		}
		metadata := kmsg.MetadataResponse{Version: min(version, newestMetadata), ClusterID: new("id"),
			Brokers: []kmsg.MetadataResponseBroker{
				{NodeID: 2, Host: "second.test", Port: 9092}, {NodeID: 1, Host: "First.test", Port: 9092},
				{NodeID: 3, Host: "::1", Port: int32(13 - version)},
			}}
		configs := kmsg.DescribeConfigsResponse{Version: 1, Resources: make([]kmsg.DescribeConfigsResponseResource, 1)}
		f.Add(versions.AppendTo(nil), metadata.AppendTo(nil), configs.AppendTo(nil))
	}
	f.Fuzz(func(t *testing.T, versions, metadata, identity []byte) {
		config := klink.Config{Brokers: []string{bootstrap}}
		config.Resolve = func(context.Context, string) ([]netip.AddrPort, error) {
			return nil, errors.New("no name is looked up")
		}
		r, err := newRun(config, Options{}, time.Now().Add(time.Minute))
		require.NoError(t, err)
		c, _ := r.checkOf(bootstrap)
		c.link.Bootstrap, c.conn = true, connection{
			onReady: c.ready, onVersions: c.askForMetadata, onEnd: c.ended, run: r,
		}
		r.conns[c.conn.id] = &c.conn

		c.conn.ready()
		answer := func(body []byte) {
			if c.conn.isOpen() {
				c.conn.receive(append(binary.BigEndian.AppendUint32(nil, uint32(c.conn.correlationID)), body...))
			}
		}
		answer(versions)
		require.NoError(t, r.sel.Close())
		answer(metadata)
		for range 2 + maxCandidates {
			answer(identity)
		}
		require.Empty(t, r.conns)
		if link := c.result(nil, nil); link.Failure != nil {
			require.True(t, len(r.checks) == 1 || link.BrokerCheck == BrokerWrong)
			require.NotRegexp(t, `[\x00-\x1f]`, link.Failure.Error())
			return
		}
		require.LessOrEqual(t, len(r.checks), 1+min(c.link.Cluster.Brokers, maxBrokers))
		seen := map[string]bool{}
		for _, other := range r.inOrder() {
			_, _, err := hostport.Split(other.link.Addr)
			require.NoError(t, err)
			require.False(t, seen[strings.ToLower(other.link.Addr)])
			seen[strings.ToLower(other.link.Addr)] = true
		}
	})
}
