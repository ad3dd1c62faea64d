package klinktest

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink/internal/framing"
	"github.com/klink/klink/internal/kafkawire"
)

// FuzzRequests checks that a reply has its request's id, can be read in the version asked for, and grows no
// faster than the request.
func FuzzRequests(f *testing.F) {
	topics := []kmsg.MetadataRequestTopic{{Topic: new("orders")}, {Topic: new("other")}, {TopicID: topicID("orders")}}
	for _, request := range []kmsg.Request{
		&kmsg.ApiVersionsRequest{NodeID: -1},
		&kmsg.ApiVersionsRequest{
			Version: 5, ClientSoftwareName: "a", ClientSoftwareVersion: "1",
			ClusterID: new(defaultClusterID), NodeID: nodeID,
		},
		&kmsg.MetadataRequest{}, &kmsg.MetadataRequest{Version: 4, Topics: topics[:2]},
		&kmsg.MetadataRequest{Version: 13, Topics: topics},
		&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"},
		&kmsg.SASLAuthenticateRequest{Version: 2, SASLAuthBytes: []byte("token")},
		&kmsg.FetchRequest{},
	} {
		f.Add(kmsg.NewRequestFormatter(kmsg.FormatterClientID("c")).AppendRequest(nil, request, 7)[framing.HeaderSize:])
	}
	b := newBroker(Options{Topics: []string{"orders"}})
	b.addr = netip.MustParseAddrPort("127.0.0.1:9092")
	f.Fuzz(func(t *testing.T, payload []byte) {
		reply, err := b.handle(t.Context(), Request{Payload: payload})
		if err != nil {
			require.Nil(t, reply)
			return
		}
		require.Equal(t, payload[4:8], reply[:4])
		require.LessOrEqual(t, len(reply), 256+16*len(payload))

		c, err := kafkawire.ReadRequest(payload)
		require.NoError(t, err)
		response, body := kmsg.ResponseForKey(c.Key), reply[4:]
		if c.Key != apiVersionsAPI.Key || within(c, apiVersionsAPI) {
			response.SetVersion(c.Version)
		}
		if response.IsFlexible() && c.Key != apiVersionsAPI.Key {
			body = body[1:]
		}
		require.NoError(t, response.ReadFrom(body))
		require.Equal(t, body, response.AppendTo(nil))
	})
}
