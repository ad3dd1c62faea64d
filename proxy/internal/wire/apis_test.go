package wire

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink/transport"
)

const keyDeleteTopics = 20

func TestAnAPIIsDeniedByItsNameOrKey(t *testing.T) {
	for _, entry := range []string{"DeleteTopics", "deletetopics", "DELETE_TOPICS", " DeleteTopics\r", "20"} {
		apis, err := NewAPIs([]string{"", entry})
		require.NoError(t, err)
		assert.EqualError(t, apis.Check(request(keyDeleteTopics, 6)), "DeleteTopics v6 is denied")
		assert.NoError(t, apis.Check(request(keyProduce, 9)))
	}
}

func TestAMistakeInTheDenyListIsNamed(t *testing.T) {
	for entry, want := range map[string]string{
		"DeleteTopic":      `cannot deny "DeleteTopic": want the name of a Kafka API`,
		"95":               "from 0 to 94",
		"-1":               "from 0 to 94",
		"65556":            "from 0 to 94",
		"\x1b[2J":          `"\x1b[2J"`,
		"apiversions":      "cannot deny ApiVersions: clients need it",
		"17":               "cannot deny SaslHandshake",
		"SASLAuthenticate": "cannot deny SaslAuthenticate",
	} {
		_, err := NewAPIs([]string{entry})
		assert.ErrorContains(t, err, want)
	}
}

func TestCheckSaysWhyARequestIsRefused(t *testing.T) {
	assert.NoError(t, allowAll.Check(request(keyFetch, 0)))
	assert.NoError(t, allowAll.Check(request(keyFetch, 18)))
	for r, want := range map[Request]string{
		request(keyFetch, 19): "Fetch v19 is a version that the proxy does not know: its maximum is v18",
		request(keyFetch, -1): "Fetch v-1 is a version that the proxy does not know: its maximum is v18",
		request(95, 0):        "API 95 v0 has a key that the proxy does not know",
		request(-1, 0):        "API -1 v0 has a key that the proxy does not know",
		request(58, 0):        "Envelope v0 is for brokers and controllers, and the proxy never forwards it",
	} {
		assert.EqualError(t, allowAll.Check(r), want)
	}
}

// A broker offers offeredVersions. With DeleteTopics denied, clients see loweredVersions.
var (
	offeredVersions = []transport.APIVersion{
		{Key: keyProduce, Min: 0, Max: 99},
		{Key: keyFetch, Min: 4, Max: 11},
		{Key: keyMetadata, Min: 14, Max: 15},
		{Key: keyFindCoordinator, Min: 6, Max: 7},
		{Key: keyDeleteTopics, Min: 1, Max: 6},
		{Key: 52, Min: 0, Max: 2},
		{Key: 58, Min: -1, Max: 0},
		{Key: 95, Min: 0, Max: 0},
		{Key: -1, Min: 0, Max: 0},
	}
	loweredVersions = []transport.APIVersion{
		{Key: keyProduce, Min: 0, Max: 13},
		{Key: keyFetch, Min: 4, Max: 11},
		{Key: keyFindCoordinator, Min: 6, Max: 6},
	}
)

func denyDeleteTopics(t *testing.T) *APIs {
	apis, err := NewAPIs([]string{"DeleteTopics"})
	require.NoError(t, err)
	return apis
}

func TestLowerHidesWhatClientsMayNotUse(t *testing.T) {
	offered := slices.Clone(offeredVersions)
	assert.Equal(t, loweredVersions, denyDeleteTopics(t).Lower(offered))
	assert.Equal(t, offeredVersions, offered)
}

func withVersions(reply *kmsg.ApiVersionsResponse, versions []transport.APIVersion) []byte {
	reply.ApiKeys = nil
	for _, v := range versions {
		key := kmsg.ApiVersionsResponseApiKey{ApiKey: v.Key, MinVersion: v.Min, MaxVersion: v.Max}
		key.UnknownTags.Set(3, []byte{byte(v.Key)})
		reply.ApiKeys = append(reply.ApiKeys, key)
	}
	return encode(reply)
}

func TestAnAPIVersionsReplyIsLoweredAndKeepsItsFeatures(t *testing.T) {
	eachVersion(t, []int16{keyAPIVersions}, func(t *testing.T, r Request, random *rand.Rand) {
		for range repliesPerVersion {
			reply := randomReply(r, random).(*kmsg.ApiVersionsResponse)
			got, err := denyDeleteTopics(t).Rewrite(r, withVersions(reply, offeredVersions), neverCalled(t))
			require.NoError(t, err)
			require.Equal(t, withVersions(reply, loweredVersions), got)
		}
	})
}

func TestAnOlderBrokersRefusalOfAPIVersionsIsLowered(t *testing.T) {
	eachVersion(t, []int16{keyAPIVersions}, func(t *testing.T, r Request, _ *rand.Rand) {
		// Kafka answers in version 0, and Azure Event Hubs in version 1.
		for version := range int16(2) {
			reply := &kmsg.ApiVersionsResponse{Version: version, ErrorCode: 35}
			got, err := denyDeleteTopics(t).Rewrite(r, withVersions(reply, offeredVersions), neverCalled(t))
			require.NoError(t, err)
			assert.Equal(t, withVersions(reply, loweredVersions), got)

			// Before Kafka 2.4 the refusal lists nothing.
			got, err = allowAll.Rewrite(r, withVersions(reply, nil), neverCalled(t))
			require.NoError(t, err)
			assert.Equal(t, withVersions(reply, nil), got)
		}
	})
}

func TestANewerAPIVersionsRequestGetsError35(t *testing.T) {
	want := []byte{1, 2, 3, 4, 0, 35, 0, 0, 0, 1, 0, 18, 0, 0, 0, 5}
	assert.Equal(t, want, allowAll.TooNew(request(keyAPIVersions, 6)))
	assert.Nil(t, allowAll.TooNew(request(keyAPIVersions, 5)))
	assert.Nil(t, allowAll.TooNew(request(keyFetch, 99)))
}
