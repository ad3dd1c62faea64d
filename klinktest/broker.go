package klinktest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink/internal/framing"
	"github.com/klink/klink/internal/kafkawire"
	"github.com/klink/klink/internal/saslsession"
	"github.com/klink/klink/transport"
)

// Kafka's error codes.
const (
	unknownTopic       = 3
	illegalSASLState   = 34
	unsupportedVersion = 35
	invalidRequest     = 42
	unknownTopicID     = 100
	rebootstrap        = 129
)

var (
	metadataAPI      = transport.APIVersion{Key: int16(kmsg.Metadata), Max: 13}
	saslHandshakeAPI = transport.APIVersion{Key: int16(kmsg.SASLHandshake), Max: 1}
	apiVersionsAPI   = transport.APIVersion{Key: int16(kmsg.ApiVersions), Max: 5}
	saslTokenAPI     = transport.APIVersion{Key: int16(kmsg.SASLAuthenticate), Max: 2}

	// ownVersions lists the SASL requests even if the listener has no SASL, as Kafka does.
	ownVersions = []transport.APIVersion{metadataAPI, saslHandshakeAPI, apiVersionsAPI, saslTokenAPI}

	errNoHandler = errors.New("there is no handler")
)

// broker answers the requests that every client starts with, and passes the rest to fallback.
type broker struct {
	addr      netip.AddrPort
	clusterID string
	versions  []transport.APIVersion
	topics    []string
	fallback  Handler
}

func newBroker(options Options) *broker {
	versions := slices.Concat(ownVersions, options.APIVersions)
	slices.SortFunc(versions, func(a, b transport.APIVersion) int { return cmp.Compare(a.Key, b.Key) })
	topics := slices.Compact(slices.Sorted(slices.Values(options.Topics)))
	return &broker{
		clusterID: cmp.Or(options.ClusterID, defaultClusterID), versions: versions, topics: topics,
		fallback: options.Handler,
	}
}

func (b *broker) handle(ctx context.Context, request Request) ([]byte, error) {
	var answer func(*kafkawire.Request) (kmsg.Response, error)
	switch kafkawire.RequestKey(request.Payload) {
	case apiVersionsAPI.Key:
		answer = b.answerAPIVersions
	case metadataAPI.Key:
		answer = b.answerMetadata
	case saslHandshakeAPI.Key:
		answer = refuseLogin
	case saslTokenAPI.Key:
		answer = refuseToken
	default:
		if b.fallback == nil {
			return nil, errNoHandler
		}
		return b.fallback(ctx, request)
	}
	call, err := kafkawire.ReadRequest(request.Payload)
	if err != nil {
		return nil, err
	}
	response, err := answer(call)
	if err != nil {
		return nil, err
	}
	return call.Reply(response)[framing.HeaderSize:], nil
}

func within(call *kafkawire.Request, api transport.APIVersion) bool {
	return api.Min <= call.Version && call.Version <= api.Max
}

func decode(call *kafkawire.Request, api transport.APIVersion, body kmsg.Request) error {
	if !within(call, api) {
		return fmt.Errorf("request %d has no version %d", call.Key, call.Version)
	}
	return call.ReadBody(body)
}

func (b *broker) answerAPIVersions(call *kafkawire.Request) (kmsg.Response, error) {
	response := kmsg.NewPtrApiVersionsResponse()
	if !within(call, apiVersionsAPI) {
		// Reply in v0, which every client can read, and list the versions that it may retry with.
		response.ErrorCode, response.ApiKeys = unsupportedVersion, apiKeys(apiVersionsAPI)
		call.Version = 0
		return response, nil
	}
	var request kmsg.ApiVersionsRequest
	if err := decode(call, apiVersionsAPI, &request); err != nil {
		return nil, err
	}
	switch {
	case !saslsession.WellFormed(&request):
		response.ErrorCode = invalidRequest
	case request.ClusterID != nil && (*request.ClusterID != b.clusterID || request.NodeID != nodeID):
		response.ErrorCode = rebootstrap
	default:
		response.ApiKeys = apiKeys(b.versions...)
	}
	return response, nil
}

func apiKeys(versions ...transport.APIVersion) (keys []kmsg.ApiVersionsResponseApiKey) {
	for _, api := range versions {
		keys = append(keys, kmsg.ApiVersionsResponseApiKey{ApiKey: api.Key, MinVersion: api.Min, MaxVersion: api.Max})
	}
	return keys
}

// refuseLogin answers a SaslHandshake that no SASL layer has handled. This tells a client that
// the listener has no SASL.
func refuseLogin(call *kafkawire.Request) (kmsg.Response, error) {
	if err := decode(call, saslHandshakeAPI, new(kmsg.SASLHandshakeRequest)); err != nil {
		return nil, err
	}
	return &kmsg.SASLHandshakeResponse{ErrorCode: illegalSASLState}, nil
}

// refuseToken answers a SaslAuthenticate that no SaslHandshake came before.
func refuseToken(call *kafkawire.Request) (kmsg.Response, error) {
	if err := decode(call, saslTokenAPI, new(kmsg.SASLAuthenticateRequest)); err != nil {
		return nil, err
	}
	return &kmsg.SASLAuthenticateResponse{
		ErrorCode: illegalSASLState, ErrorMessage: new("No login is in progress"),
	}, nil
}
