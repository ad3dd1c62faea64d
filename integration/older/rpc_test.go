//go:build unix

package older

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink"
	"github.com/klink/klink/authenticator/scram"
	"github.com/klink/klink/integration/broker"
	"github.com/klink/klink/rpc"
)

func TestRPCAgreesOnVersions(t *testing.T) {
	eachRelease(t, func(t *testing.T, b *broker.Broker) {
		for listener, cfg := range map[string]klink.Config{
			broker.Plaintext: {}, broker.SASLSSL: {
				TLS: b.TLS(), SASL: scram.SHA512(broker.Alice.Name, broker.Alice.Password),
			},
		} {
			client, err := rpc.NewClient(cfg)
			require.NoError(t, err)
			t.Cleanup(func() { assert.NoError(t, client.Close()) })
			to := client.Broker(b.Addr(listener))

			metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(t.Context(), to)
			require.NoError(t, err)
			assert.Len(t, metadata.Brokers, 1)
			assert.Less(t, metadata.Version, metadata.MaxVersion())
			_, err = kmsg.NewPtrStreamsGroupDescribeRequest().RequestWith(t.Context(), to)
			assert.ErrorIs(t, err, rpc.ErrNoCommonVersion)
		}
	})
}
