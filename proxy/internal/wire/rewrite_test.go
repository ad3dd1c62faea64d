package wire

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink/linkerr"
)

const repliesPerVersion = 30

func TestEveryListOfBrokersIsRewritten(t *testing.T) {
	eachVersion(t, listKeys, func(t *testing.T, r Request, random *rand.Rand) {
		for range repliesPerVersion {
			frame := encode(randomReply(r, random))
			want := decode(t, r, frame)
			brokers := brokersOf(want)
			served := reflect.Zero(brokers.Type())
			var named []Endpoint
			for _, broker := range brokers.Seq2() {
				host, port := broker.FieldByName("Host"), broker.FieldByName("Port")
				id := int32(broker.FieldByName("NodeID").Int())
				named = append(named, Endpoint{id, host.String(), int32(port.Int())})
				if e := advertised(id); e.Host != "" {
					host.SetString(e.Host)
					port.SetInt(int64(e.Port))
					served = reflect.Append(served, broker)
				}
			}
			var wantCalls, calls []call
			if len(named) > 0 {
				wantCalls = []call{{named, listsTheLiveBrokers(decode(t, r, frame))}}
			}
			brokers.Set(served)

			requireRewritten(t, r, frame, recordInto(&calls), want)
			require.Equal(t, wantCalls, calls)
		}
	})
}

func listsTheLiveBrokers(reply kmsg.Response) bool {
	switch reply := reply.(type) {
	case *kmsg.MetadataResponse:
		return reply.ErrorCode == 0
	case *kmsg.DescribeClusterResponse:
		isFenced := func(b kmsg.DescribeClusterResponseBroker) bool { return b.IsFenced }
		return reply.ErrorCode == 0 && !slices.ContainsFunc(reply.Brokers, isFenced)
	}
	return false
}

func TestEveryCoordinatorIsRewritten(t *testing.T) {
	eachVersion(t, []int16{keyFindCoordinator}, func(t *testing.T, r Request, random *rand.Rand) {
		for range repliesPerVersion {
			frame := encode(randomReply(r, random))
			want := decode(t, r, frame).(*kmsg.FindCoordinatorResponse)
			var named []Endpoint
			expect := func(errorCode *int16, id *int32, host *string, port *int32) {
				e := advertised(*id)
				if *errorCode == 0 {
					named = append(named, Endpoint{*id, *host, *port})
					if e.Host == "" {
						*errorCode = 15
					}
				}
				if *errorCode != 0 {
					e = Endpoint{-1, "", -1}
				}
				*id, *host, *port = e.ID, e.Host, e.Port
			}
			if r.Version < 4 {
				expect(&want.ErrorCode, &want.NodeID, &want.Host, &want.Port)
			}
			for i := range want.Coordinators {
				c := &want.Coordinators[i]
				expect(&c.ErrorCode, &c.NodeID, &c.Host, &c.Port)
			}
			var wantCalls, calls []call
			if len(named) > 0 {
				wantCalls = []call{{named, false}}
			}

			requireRewritten(t, r, frame, recordInto(&calls), want)
			require.Equal(t, wantCalls, calls)
		}
	})
}

func TestAnEndpointWithoutAHostIsNotAdvertised(t *testing.T) {
	metadata := &kmsg.MetadataResponse{Version: 12, Brokers: []kmsg.MetadataResponseBroker{{NodeID: -1, Port: -1}}}
	requireRewritten(t, request(keyMetadata, 12), encode(metadata), neverCalled(t), &kmsg.MetadataResponse{Version: 12})

	for sent, want := range map[int16]int16{0: 15, 14: 14} {
		withError := func(code int16) kmsg.Response {
			return &kmsg.FindCoordinatorResponse{Version: 2, ErrorCode: code, NodeID: -1, Port: -1}
		}
		requireRewritten(t, request(keyFindCoordinator, 2), encode(withError(sent)), neverCalled(t), withError(want))
	}
}

func TestDescribeClusterNamesNoController(t *testing.T) {
	for _, r := range requestsFor(keyDescribeCluster)[1:] {
		reply := &kmsg.DescribeClusterResponse{
			Version:      r.Version,
			EndpointType: 2,
			Brokers:      []kmsg.DescribeClusterResponseBroker{{NodeID: 1, Host: realHost, Port: 9093}},
		}
		frame := encode(reply)
		reply.Brokers = nil
		requireRewritten(t, r, frame, neverCalled(t), reply)
	}
}

func TestDescribeQuorumNamesNoController(t *testing.T) {
	eachVersion(t, []int16{keyDescribeQuorum}, func(t *testing.T, r Request, random *rand.Rand) {
		for range repliesPerVersion {
			want := randomReply(r, random).(*kmsg.DescribeQuorumResponse)
			frame := encode(want)
			for i := range want.Nodes {
				want.Nodes[i].Listeners = nil
			}
			requireRewritten(t, r, frame, neverCalled(t), want)
		}
	})
}

func TestAReplyWithoutEndpointsIsUntouchedWithoutAllocations(t *testing.T) {
	requireUntouched := func(t *testing.T, r Request, frame []byte) {
		advertise := neverCalled(t)
		var got []byte
		var err error
		allocations := testing.AllocsPerRun(10, func() { got, err = allowAll.Rewrite(r, frame, advertise) })
		require.NoError(t, err)
		require.Nil(t, got)
		require.Zero(t, allocations)
	}
	eachVersion(t, listKeys, func(t *testing.T, r Request, random *rand.Rand) {
		for range repliesPerVersion {
			reply := randomReply(r, random)
			brokersOf(reply).SetZero()
			requireUntouched(t, r, encode(reply))
		}
	})
	eachVersion(t, []int16{kmsg.Heartbeat.Int16()}, func(t *testing.T, r Request, random *rand.Rand) {
		requireUntouched(t, r, encode(randomReply(r, random)))
	})
}

// fetchWithTags returns a Fetch v17 reply without topics, which ends with the given tagged fields.
func fetchWithTags(fields ...[]byte) []byte {
	frame := encode(&kmsg.FetchResponse{Version: 17})
	frame[len(frame)-1] = byte(len(fields))
	return append(frame, slices.Concat(fields...)...)
}

func taggedField(tag byte, value []byte) []byte {
	return append([]byte{tag, byte(len(value))}, value...)
}

// oneLeader returns NodeEndpoints with node 1 at port 9.
func oneLeader(host string) []byte {
	return slices.Concat([]byte{2, 0, 0, 0, 1, byte(len(host) + 1)}, []byte(host), []byte{0, 0, 0, 9, 0, 0})
}

func TestEndpointsAreFoundAfterAnotherTag(t *testing.T) {
	other := taggedField(9, []byte("other"))
	frame := fetchWithTags(other, taggedField(0, oneLeader(realHost)))
	for host, want := range map[string][]byte{
		"proxy": fetchWithTags(other, taggedField(0, oneLeader("proxy"))),
		"":      fetchWithTags(other),
	} {
		got, err := allowAll.Rewrite(request(keyFetch, 17), frame, func(e []Endpoint, _ bool) { e[0].Host = host })
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestRecordsThatLookLikeEndpointsAreUntouched(t *testing.T) {
	records := fetchWithTags(taggedField(0, oneLeader(realHost)))
	frame := encode(&kmsg.FetchResponse{Version: 17, Topics: []kmsg.FetchResponseTopic{{
		Partitions: []kmsg.FetchResponseTopicPartition{{RecordBatches: records}},
	}}})
	got, err := allowAll.Rewrite(request(keyFetch, 17), frame, neverCalled(t))
	require.NoError(t, err)
	assert.Nil(t, got)
}

func requireRefused(t *testing.T, r Request, frame []byte, message string) {
	t.Helper()
	got, err := allowAll.Rewrite(r, frame, neverCalled(t))
	require.ErrorIs(t, err, linkerr.Protocol, "%v: %x", r, frame)
	require.ErrorContains(t, err, message)
	require.NotContains(t, err.Error(), realHost)
	require.Nil(t, got)
}

func TestATagThatCouldHideEndpointsIsRefused(t *testing.T) {
	leader := taggedField(0, oneLeader(realHost))
	for name, frame := range map[string][]byte{
		"twice":                fetchWithTags(leader, leader),
		"then empty":           fetchWithTags(leader, taggedField(0, []byte{1})),
		"longer than its list": fetchWithTags(taggedField(0, append([]byte{1}, leader...))),
		"of size 0":            fetchWithTags(append([]byte{0, 0}, oneLeader(realHost)...)),
	} {
		t.Run(name, func(t *testing.T) { requireRefused(t, request(keyFetch, 17), frame, "malformed") })
	}
}

func TestAReplyThatIsCutShortOrTooLongIsRefused(t *testing.T) {
	for _, r := range walkedRequests() {
		random := seededBy(r)
		for range 3 {
			frame := encode(randomReply(r, random))
			for size := range frame {
				requireRefused(t, r, frame[:size:size], "malformed")
			}
			requireRefused(t, r, append(frame, 0), "malformed")
		}
	}
}

func TestAReplyToAnotherRequestIsRefused(t *testing.T) {
	for _, r := range requestsFor(keyMetadata, kmsg.Heartbeat.Int16()) {
		frame := encode(randomReply(r, seededBy(r)))
		r.CorrelationID++
		requireRefused(t, r, frame, "correlation id")
	}
}

func TestAReplyOfAnUnknownVersionIsRefused(t *testing.T) {
	frame := encode(&kmsg.MetadataResponse{Version: 13})
	for _, r := range []Request{request(keyMetadata, 14), request(keyMetadata, -1), request(999, 0), request(52, 0)} {
		requireRefused(t, r, frame, "does not know")
	}
}

func allocatedBy(f func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}

// Each count in turn claims two billion items, and then as many as the rest of the frame might hold.
func TestMemoryIsInProportionToAHostileReply(t *testing.T) {
	const padding = 32 << 10
	for _, r := range walkedRequests() {
		reply := emptyReply(r)
		honest := encode(reply)
		for _, count := range []int{1<<31 - 2, padding, padding / minEndpointSize, padding / 14} {
			for at := 4; at < len(honest); at++ {
				frame := appendCount(bytes.Clone(honest[:at]), count, reply.IsFlexible())
				frame = append(frame, make([]byte, padding)...)
				allocated := allocatedBy(func() { _, _ = allowAll.Rewrite(r, frame, advertiseMost) })
				require.Less(t, allocated, 8*len(frame), "%v with a count of %d at %d", r, count, at)
			}
		}
	}
}

func BenchmarkFetchWalk(b *testing.B) {
	for _, count := range []int{1, 100, 1000} {
		partitions := make([]kmsg.FetchResponseTopicPartition, count)
		for i := range partitions {
			partitions[i].Default()
			partitions[i].RecordBatches = make([]byte, 1<<20/count)
		}
		frame := encode(&kmsg.FetchResponse{Version: 17, Topics: []kmsg.FetchResponseTopic{{Partitions: partitions}}})
		b.Run(fmt.Sprintf("1MiB in %d partitions", count), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if got, err := allowAll.Rewrite(request(keyFetch, 17), frame, nil); got != nil || err != nil {
					b.Fatal("the frame was rewritten or refused:", err)
				}
			}
		})
	}
}
