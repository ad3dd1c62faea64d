package probe_test

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink"
	"github.com/klink/klink/internal/kafkawire"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/probe"
)

// habit is how a broker answers a question for its id.
type habit string

const (
	comparesIDs     habit = "ApiVersions v5"
	describesItself habit = "DescribeConfigs"
	deniesAccess    habit = "no ACL"
	describesNone   habit = "no broker configs"
	hangsUp         habit = "closes at the question"
	answersForAll   habit = "one server for every id"
)

// node is a plaintext broker of a cluster.
type node struct {
	cluster string
	id      int32
	habit   habit
	brokers []kmsg.MetadataResponseBroker
	// questions, unless nil, counts those for its id.
	questions *atomic.Int32
}

func (n node) serve(conn net.Conn) {
	for {
		var size uint32
		if binary.Read(conn, binary.BigEndian, &size) != nil {
			return
		}
		frame, _ := io.ReadAll(io.LimitReader(conn, int64(size)))
		call, err := kafkawire.ReadRequest(frame)
		if err != nil {
			return
		}
		request := kmsg.RequestForKey(call.Key)
		if request == nil || call.ReadBody(request) != nil {
			return
		}
		response := n.answer(request)
		if response == nil {
			return
		}
		_, _ = conn.Write(call.Reply(response))
	}
}

func (n node) answer(request kmsg.Request) kmsg.Response {
	if n.questions != nil && request.Key() != int16(kmsg.Metadata) && request.GetVersion() > 0 {
		n.questions.Add(1)
	}
	switch request := request.(type) {
	case *kmsg.MetadataRequest:
		return &kmsg.MetadataResponse{ClusterID: &n.cluster, Brokers: n.brokers}
	case *kmsg.ApiVersionsRequest:
		response := kmsg.NewPtrApiVersionsResponse()
		response.ApiKeys = []kmsg.ApiVersionsResponseApiKey{
			{ApiKey: 18, MaxVersion: 4}, {ApiKey: 3, MaxVersion: 12}, {ApiKey: 32, MaxVersion: 4},
		}
		if n.habit == comparesIDs || n.habit == answersForAll {
			response.ApiKeys[0].MaxVersion = 5
		}
		if n.habit == comparesIDs && request.ClusterID != nil &&
			(*request.ClusterID != n.cluster || request.NodeID != n.id) {
			response.ErrorCode = 129
		}
		return response
	case *kmsg.DescribeConfigsRequest:
		var broker kmsg.DescribeConfigsResponseResource
		switch name := request.Resources[0].ResourceName; {
		case n.habit == deniesAccess:
			broker.ErrorCode = 31
		case n.habit == describesNone:
			broker.ErrorCode, broker.ErrorMessage = 42, new("Unsupported resource type")
		case n.habit != describesItself:
			return nil
		case name == fmt.Sprint(n.id):
			broker.Configs = []kmsg.DescribeConfigsResponseResourceConfig{{Name: "broker.id", Value: &name}}
		default:
			broker.ErrorCode, broker.ErrorMessage = 42,
				new("Unexpected broker id, expected 0 or empty string, but received 1")
		}
		return &kmsg.DescribeConfigsResponse{Resources: []kmsg.DescribeConfigsResponseResource{broker}}
	default:
		return nil
	}
}

// cluster starts brokers like model, and returns settings that bootstrap from boot.test, which leads to broker 0.
// The name bN.test leads to the broker leadsTo[N], or to a closed port if that is negative.
func cluster(t *testing.T, model node, leadsTo ...int32) (config klink.Config, hosts map[string]string) {
	if model.brokers == nil {
		model.brokers = numbered(len(leadsTo), "b")
	}
	hosts = map[string]string{}
	hosts["boot.test:1"], _ = port(t, model.serve)
	for i, id := range leadsTo {
		name := fmt.Sprint("b", i, ".test:1")
		if model.id = id; id < 0 {
			hosts[name] = closedPort(t)
		} else {
			hosts[name], _ = port(t, model.serve)
		}
	}
	config = advertising(t, hosts)
	config.Brokers = []string{"boot.test:1"}
	return config, hosts
}

func brokerChecks(report probe.Report) (checks []probe.BrokerCheck) {
	for _, link := range report.Links {
		checks = append(checks, link.BrokerCheck)
	}
	return checks
}

func TestAnAddressThatLeadsToAnotherBrokerFails(t *testing.T) {
	leaktest.Check(t)
	for _, habit := range []habit{comparesIDs, describesItself} {
		config, _ := cluster(t, node{cluster: "a", habit: habit}, 0, 2, 2)
		report := failing(t, config, probe.Options{}, linkerr.WrongBroker)
		assert.ErrorContains(t, report.Err(),
			"b1.test:1: data: wrong-broker: broker 1 advertises this address, which leads to broker 2")
		assert.Equal(t, []probe.BrokerCheck{"", "confirmed", "wrong", "confirmed"}, brokerChecks(report), habit)
		failing(t, config, probe.Options{Require: probe.RequireAny}, linkerr.WrongBroker)

		config.Brokers = []string{"b1.test:1"}
		failing(t, config, probe.Options{}, linkerr.WrongBroker)
		failing(t, config, probe.Options{BootstrapOnly: true}, linkerr.WrongBroker)
	}
}

func TestABrokerThatDoesNotTellItsIDIsUnconfirmed(t *testing.T) {
	leaktest.Check(t)
	for _, habit := range []habit{deniesAccess, describesNone, hangsUp} {
		config, _ := cluster(t, node{cluster: "a", habit: habit}, 0, 0)
		report := probe.Run(t.Context(), config, probe.Options{})
		assert.NoError(t, report.Err(), habit)
		assert.Equal(t, []probe.BrokerCheck{"", "unconfirmed", "unconfirmed"}, brokerChecks(report), habit)
	}
}

func TestTheOnlyBrokerIsNotAskedForItsConfigs(t *testing.T) {
	leaktest.Check(t)
	var questions atomic.Int32
	config, _ := cluster(t, node{cluster: "a", habit: deniesAccess, questions: &questions}, 0)
	assert.Equal(t, []probe.BrokerCheck{"", "confirmed"}, brokerChecks(probe.Run(t.Context(), config, probe.Options{})))
	assert.Zero(t, questions.Load())
}

func TestTheSearchForAWrongBrokersIDHasALimit(t *testing.T) {
	leaktest.Check(t)
	var questions atomic.Int32
	config, _ := cluster(t,
		node{cluster: "a", habit: comparesIDs, brokers: numbered(100, "b"), questions: &questions}, 99)
	config.Brokers = []string{"b0.test:1"}
	assert.ErrorContains(t, failing(t, config, probe.Options{BootstrapOnly: true}, linkerr.WrongBroker).Err(),
		"leads to another broker")
	assert.EqualValues(t, 1+32, questions.Load())
}

func TestTwoBrokersCannotShareAnAddress(t *testing.T) {
	leaktest.Check(t)
	shared := slices.Repeat(numbered(1, "b"), 2)
	shared[1].NodeID = 1
	for _, habit := range []habit{comparesIDs, describesItself, deniesAccess, hangsUp} {
		config, _ := cluster(t, node{cluster: "a", habit: habit, brokers: shared}, 0)
		assert.ErrorContains(t, failing(t, config, probe.Options{}, linkerr.WrongBroker).Err(),
			"brokers 0 and 1 both advertise", habit)
	}
	config, _ := cluster(t, node{cluster: "a", habit: answersForAll, brokers: shared}, 0)
	assert.NoError(t, probe.Run(t.Context(), config, probe.Options{}).Err())
}

func TestAnAddressThatLeadsToAnotherClusterFails(t *testing.T) {
	leaktest.Check(t)
	config, hosts := cluster(t, node{cluster: "a", habit: comparesIDs}, 0, 1)
	hosts["other.test:1"], _ = port(t, node{cluster: "z", habit: comparesIDs, brokers: numbered(1, "z")}.serve)
	hosts["z0.test:1"] = hosts["other.test:1"]

	config.Brokers = []string{"boot.test:1", "other.test:1"}
	for _, require := range []probe.Requirement{probe.RequireAll, probe.RequireAny} {
		assert.ErrorContains(t, failing(t, config, probe.Options{Require: require}, linkerr.WrongCluster).Err(),
			`other.test:1: data: wrong-cluster: the broker is in cluster "z", `+
				`and the bootstrap server boot.test:1 is in cluster "a"`)
	}

	report := failing(t, config, probe.Options{ExpectClusterID: "z"}, linkerr.WrongCluster)
	assert.ErrorContains(t, report.Err(),
		`boot.test:1: data: wrong-cluster: the broker is in cluster "a", and "z" is expected`)
	require.Len(t, report.Links, 3, "the brokers of the wrong cluster are not dialled")
	assert.Nil(t, report.Links[1].Failure)

	config.Brokers = config.Brokers[:1]
	assert.NoError(t, probe.Run(t.Context(), config, probe.Options{ExpectClusterID: "a"}).Err())
	hosts["b1.test:1"] = hosts["other.test:1"]
	assert.ErrorContains(t, failing(t, config, probe.Options{}, linkerr.WrongCluster).Err(),
		`broker 1 of cluster "a" advertises this address, which leads to cluster "z"`)

	assert.ErrorContains(t, failing(t, advertising(t, nil), probe.Options{ExpectClusterID: "a"},
		linkerr.WrongCluster).Err(), "gives no cluster id")
}
