//go:build unix

package renewal

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/klink/klink/klinktest"
	"github.com/klink/klink/transport"
)

// A link that was cut and made again would start its count anew, and so never reach the goal.
func TestFranzGosOwnSASLRenewsOnOurServer(t *testing.T) {
	t.Parallel()
	var renewals atomic.Int64
	server, err := klinktest.Start(klinktest.Options{
		Protocol: klinktest.SASLPlaintext, SessionLifetime: lifetime,
		APIVersions: []transport.APIVersion{{Key: kmsg.ListGroups.Int16()}},
		Handler: func(_ context.Context, request klinktest.Request) ([]byte, error) {
			renewals.Store(int64(request.Peer.SASL.Renewals))
			correlationID := request.Payload[4:8:8]
			return new(kmsg.ListGroupsResponse).AppendTo(correlationID), nil
		},
	})
	require.NoError(t, err)
	defer server.Close()
	user, password := server.Credentials()
	franz, err := kgo.NewClient(kgo.SeedBrokers(server.Addr()),
		kgo.SASL(scram.Auth{User: user, Pass: password}.AsSha512Mechanism()))
	require.NoError(t, err)
	defer franz.Close()

	ctx, cancel := context.WithTimeout(t.Context(), testTimeout)
	defer cancel()
	for tick := time.Tick(pace); renewals.Load() < 2; <-tick {
		_, err := franz.SeedBrokers()[0].Request(ctx, kmsg.NewPtrListGroupsRequest())
		require.NoError(t, err)
	}
}
