package wire

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	correlationID = 0x01020304
	realHost      = "real.internal"
)

// allowAll denies nothing.
var allowAll APIs

// listKeys are the APIs whose replies have one array of brokers.
var listKeys = []int16{keyProduce, keyFetch, keyMetadata, keyDescribeCluster, keyShareFetch, keyShareAcknowledge}

// eachVersion runs test for every version that clients may use, with a source that is seeded by the version.
func eachVersion(t *testing.T, keys []int16, test func(t *testing.T, r Request, random *rand.Rand)) {
	for _, r := range requestsFor(keys...) {
		t.Run(r.String(), func(t *testing.T) { test(t, r, seededBy(r)) })
	}
}

func requestsFor(keys ...int16) []Request {
	var requests []Request
	for _, key := range keys {
		for version := range known[key].max + 1 {
			requests = append(requests, request(key, version))
		}
	}
	return requests
}

// walkedRequests returns each version whose reply Rewrite reads to its end.
func walkedRequests() []Request {
	requests := requestsFor(keyMetadata, keyFindCoordinator, keyDescribeCluster, keyShareFetch, keyShareAcknowledge,
		keyAPIVersions)
	requests = append(requests, requestsFor(keyProduce)[9:]...)
	requests = append(requests, requestsFor(keyFetch)[12:]...)
	return append(requests, request(keyDescribeQuorum, 2))
}

func request(key, version int16) Request {
	return Request{Key: key, Version: version, CorrelationID: correlationID, HasReply: true}
}

func seededBy(r Request) *rand.Rand { return rand.New(rand.NewPCG(uint64(r.Key), uint64(r.Version))) }

func emptyReply(r Request) kmsg.Response {
	reply := kmsg.ResponseForKey(r.Key)
	reply.SetVersion(r.Version)
	return reply
}

// randomReply has random values and unknown tagged fields at every depth. Each host contains realHost.
func randomReply(r Request, random *rand.Rand) kmsg.Response {
	reply := emptyReply(r)
	fill(reflect.ValueOf(reply).Elem(), "", random)
	reply.SetVersion(r.Version)
	return reply
}

func fill(v reflect.Value, name string, random *rand.Rand) {
	if tags, ok := v.Addr().Interface().(*kmsg.Tags); ok {
		for range random.IntN(3) {
			tags.Set(10+random.Uint32N(300), randomBytes(random))
		}
		return
	}
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			fill(v.Field(i), v.Type().Field(i).Name, random)
		}
	case reflect.Pointer:
		if random.IntN(2) == 0 {
			v.Set(reflect.New(v.Type().Elem()))
			fill(v.Elem(), name, random)
		}
	case reflect.Slice, reflect.Array:
		if v.Type() == reflect.TypeFor[[]byte]() {
			v.SetBytes(randomBytes(random))
			return
		}
		if n := random.IntN(5) - 1; n >= 0 && v.Kind() == reflect.Slice {
			v.Set(reflect.MakeSlice(v.Type(), n, n))
		}
		for i := range v.Len() {
			fill(v.Index(i), name, random)
		}
	case reflect.String:
		v.SetString(string(randomBytes(random)))
		if name == "Host" {
			v.SetString(realHost + v.String())
		}
	case reflect.Bool:
		v.SetBool(random.IntN(4) == 0)
	case reflect.Uint8, reflect.Uint16:
		v.SetUint(random.Uint64())
	default:
		v.SetInt(int64(random.Uint64()))
		if name == "ErrorCode" && random.IntN(4) > 0 {
			v.SetInt(0)
		}
		if name == "EndpointType" {
			v.SetInt(1)
		}
	}
}

// randomBytes returns a few bytes, or now and then enough to need a length of two bytes.
func randomBytes(random *rand.Rand) []byte {
	b := make([]byte, random.IntN(8))
	if random.IntN(10) == 0 {
		b = make([]byte, 100+random.IntN(100))
	}
	for i := range b {
		b[i] = byte(random.Uint32())
	}
	return b
}

// headerOf returns a reply's header. A flexible one has an unknown tagged field.
func headerOf(reply kmsg.Response) []byte {
	header := binary.BigEndian.AppendUint32(nil, correlationID)
	if reply.IsFlexible() && reply.Key() != keyAPIVersions {
		header = append(header, 1, 7, 2, 'h', 'i')
	}
	return header
}

func encode(reply kmsg.Response) []byte { return reply.AppendTo(headerOf(reply)) }

func decode(t *testing.T, r Request, frame []byte) kmsg.Response {
	t.Helper()
	reply := emptyReply(r)
	body, found := bytes.CutPrefix(frame, headerOf(reply))
	require.True(t, found, "the header has changed")
	require.NoError(t, reply.ReadFrom(body))
	return reply
}

// requireRewritten checks that Rewrite turns frame into want, and leaves frame itself alone.
func requireRewritten(t *testing.T, r Request, frame []byte, advertise Advertise, want kmsg.Response) {
	t.Helper()
	before := bytes.Clone(frame)
	got, err := allowAll.Rewrite(r, frame, advertise)
	require.NoError(t, err)
	require.Equal(t, before, frame)
	if got == nil {
		got = frame
	}
	require.NotContains(t, string(got), realHost)
	require.Equal(t, decode(t, r, encode(want)), decode(t, r, got))
	require.Equal(t, encode(want), got)
}

// advertised serves three node ids in four, under hosts of 8 to 200 bytes.
func advertised(id int32) Endpoint {
	n := uint32(id)
	if n%4 == 3 {
		return Endpoint{ID: id}
	}
	return Endpoint{ID: id, Host: fmt.Sprintf("%0*d.proxy", n%193+2, n%100), Port: int32(n % 60000)}
}

func advertiseMost(endpoints []Endpoint, _ bool) {
	for i, e := range endpoints {
		endpoints[i] = advertised(e.ID)
	}
}

func neverCalled(tb testing.TB) Advertise {
	return func([]Endpoint, bool) { tb.Error("advertise was called") }
}

// call is one call of an Advertise.
type call struct {
	endpoints []Endpoint
	complete  bool
}

func recordInto(calls *[]call) Advertise {
	return func(endpoints []Endpoint, complete bool) {
		*calls = append(*calls, call{append([]Endpoint(nil), endpoints...), complete})
		advertiseMost(endpoints, complete)
	}
}

// brokersOf returns the array of brokers in a reply to one of listKeys.
func brokersOf(reply kmsg.Response) reflect.Value {
	fields := reflect.ValueOf(reply).Elem()
	if brokers := fields.FieldByName("Brokers"); brokers.IsValid() {
		return brokers
	}
	return fields.FieldByName("NodeEndpoints")
}
