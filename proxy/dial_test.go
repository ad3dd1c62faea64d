package proxy_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/proxy"
	"github.com/klink/klink/rpc"
)

func TestAClientLearnsThatItMayRetryABrokerThatIsDown(t *testing.T) {
	leaktest.Check(t)
	r := start(t, proxy.Config{Brokers: klink.Config{Brokers: []string{unusedAddr(t)}}})
	for version := int16(1); version <= 5; version++ {
		client := r.bootstrap()
		reply := client.call(&kmsg.ApiVersionsRequest{Version: version}).(*kmsg.ApiVersionsResponse)
		assert.EqualValues(t, 13, reply.ErrorCode, "NETWORK_EXCEPTION, in version %d", version)
		client.requireClosed()
	}

	own, err := rpc.NewClient(klink.Config{})
	require.NoError(t, err)
	defer own.Close()
	_, err = kmsg.NewPtrMetadataRequest().RequestWith(t.Context(), own.Broker(r.Addr().String()))
	assert.True(t, linkerr.IsRetriable(err), "%v", err)
}

func TestAGatewayDoesNotBlameItsClientsForAClusterThatIsDown(t *testing.T) {
	leaktest.Check(t)
	config := proxy.Config{
		Brokers: klink.Config{Brokers: []string{unusedAddr(t)}},
		Clients: klink.ServerConfig{SASL: users("alice"), AllowCleartext: true},
	}
	config.Clients.SetupTimeout = 200 * time.Millisecond
	r := start(t, config)
	client := r.bootstrap()
	client.send(encode(&kmsg.ApiVersionsRequest{}, 1))
	client.requireClosed()
	require.NoError(t, r.Live(t.Context())) // The loop has now seen the link's end.
	r.awaitLog("a link to a broker failed")
	assert.NotContains(t, r.logged(), "a client's link failed")
}
