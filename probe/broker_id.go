package probe

import (
	"encoding/binary"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// apiVersionsWithIDs is the version in which a client names the cluster and the broker that it wants (KIP-1242).
	apiVersionsWithIDs = 5
	// DescribeConfigs v4 has tagged fields, which the probe avoids: see [connection].
	newestDescribeConfigs = 3

	// Kafka's error codes.
	invalidRequest      = 42
	rebootstrapRequired = 129
)

// idQuestion asks the link's peer whether it is the broker with this id, and passes the answer to the callback. If the
// link ends first, the callback is not called.
type idQuestion func(id int32, then func(BrokerCheck))

// idQuestion chooses the best way to ask that the listener supports. The ids are those of the brokers in its metadata.
func (c *check) idQuestion(versions *kmsg.ApiVersionsResponse, ids []int32) idQuestion {
	hasClusterID := c.link.Cluster.ID != ""
	if _, ok := commonVersion(versions, kmsg.ApiVersions, apiVersionsWithIDs, apiVersionsWithIDs); ok && hasClusterID {
		return c.askByAPIVersions
	}
	answer := BrokerUnconfirmed
	if hasClusterID && slices.Equal(ids, c.nodes) && len(ids) == 1 {
		answer = BrokerConfirmed
	} else if version, ok := commonVersion(versions, kmsg.DescribeConfigs, 0, newestDescribeConfigs); ok {
		return func(id int32, then func(BrokerCheck)) { c.askByDescribeConfigs(version, id, then) }
	}
	return func(_ int32, then func(BrokerCheck)) { then(answer) }
}

// askByAPIVersions works only after the login: until then, a SASL listener does not compare the ids.
func (c *check) askByAPIVersions(id int32, then func(BrokerCheck)) {
	request := kmsg.ApiVersionsRequest{
		Version: apiVersionsWithIDs, ClientSoftwareName: "klink", ClientSoftwareVersion: "probe",
		ClusterID: &c.link.Cluster.ID, NodeID: id,
	}
	var reply errorCodeOnly
	c.conn.ask(&request, &reply, func() {
		switch reply.ErrorCode {
		case 0:
			then(BrokerConfirmed)
		case rebootstrapRequired:
			then(BrokerWrong)
		default:
			then(BrokerUnconfirmed)
		}
	})
}

// errorCodeOnly is a reply to ApiVersions of which only the first field is decoded.
type errorCodeOnly struct{ kmsg.ApiVersionsResponse }

func (r *errorCodeOnly) ReadFrom(body []byte) error {
	if len(body) < 2 {
		return io.ErrUnexpectedEOF
	}
	r.ErrorCode = int16(binary.BigEndian.Uint16(body))
	return nil
}

// askByDescribeConfigs relies on the rule that a broker describes only its own configs. If the user lacks the
// DescribeConfigs ACL on the cluster, the request is refused for any id, and the broker stays unconfirmed.
func (c *check) askByDescribeConfigs(version int16, id int32, then func(BrokerCheck)) {
	const key = "broker.id"
	name := strconv.Itoa(int(id))
	request := kmsg.DescribeConfigsRequest{Version: version, Resources: []kmsg.DescribeConfigsRequestResource{
		{ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: name, ConfigNames: []string{key}},
	}}
	isOwnID := func(config kmsg.DescribeConfigsResponseResourceConfig) bool {
		return config.Name == key && config.Value != nil && *config.Value == name
	}
	var reply kmsg.DescribeConfigsResponse
	c.conn.ask(&request, &reply, func() {
		if len(reply.Resources) != 1 {
			then(BrokerUnconfirmed)
			return
		}
		switch broker := reply.Resources[0]; {
		case broker.ErrorCode == 0 && slices.ContainsFunc(broker.Configs, isOwnID):
			then(BrokerConfirmed)
		// The error code alone is not enough, because a server that cannot describe any broker may return it too.
		case broker.ErrorCode == invalidRequest && broker.ErrorMessage != nil &&
			strings.Contains(*broker.ErrorMessage, "Unexpected broker id"):
			then(BrokerWrong)
		default:
			then(BrokerUnconfirmed)
		}
	})
}
