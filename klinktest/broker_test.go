package klinktest_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/klinktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
)

func (c client) apiVersions(asked, answered int16, software string) (code int16, listed []transport.APIVersion) {
	c.t.Helper()
	response := kmsg.ApiVersionsResponse{Version: answered}
	c.call(encode(&kmsg.ApiVersionsRequest{Version: asked, NodeID: -1, ClientSoftwareName: software,
		ClientSoftwareVersion: "1.0"}), &response)
	for _, api := range response.ApiKeys {
		listed = append(listed, transport.APIVersion{Key: api.ApiKey, Min: api.MinVersion, Max: api.MaxVersion})
	}
	return response.ErrorCode, listed
}

func (c client) metadata(version int16, topics []kmsg.MetadataRequestTopic) kmsg.MetadataResponse {
	c.t.Helper()
	response := kmsg.MetadataResponse{Version: version}
	c.call(encode(&kmsg.MetadataRequest{Version: version, Topics: topics}), &response)
	return response
}

func TestAPIVersions(t *testing.T) {
	leaktest.Check(t)
	produce := transport.APIVersion{Key: 0, Min: 3, Max: 7}
	link := connect(t, start(t, klinktest.Options{APIVersions: []transport.APIVersion{produce}}).Config())
	want := []transport.APIVersion{produce, {Key: 3, Max: 13}, {Key: 17, Max: 1}, {Key: 18, Max: 5}, {Key: 36, Max: 2}}

	for _, version := range []int16{6, 999, -1} {
		code, listed := link.apiVersions(version, 0, "test")
		assert.EqualValues(t, 35, code)
		assert.Equal(t, []transport.APIVersion{{Key: 18, Max: 5}}, listed)
	}
	for version := range int16(6) {
		code, listed := link.apiVersions(version, version, "test")
		assert.Zero(t, code)
		assert.Equal(t, want, listed)
	}
	code, _ := link.apiVersions(3, 3, "not a label")
	assert.EqualValues(t, 42, code)

	info, _ := link.sel.Info(linkID)
	assert.Equal(t, want, info.Peer.SASL.APIVersions, "the list before the login")
}

func TestMetadataShowsAClusterOfOne(t *testing.T) {
	leaktest.Check(t)
	server := start(t, klinktest.Options{Topics: []string{"orders"}})
	link := connect(t, server.Config())
	for version := range int16(14) {
		all := link.metadata(version, nil)
		require.Len(t, all.Brokers, 1)
		broker := all.Brokers[0]
		assert.Equal(t, server.Addr(), fmt.Sprintf("%s:%d", broker.Host, broker.Port))
		require.Len(t, all.Topics, 1, "version %d", version)
		assert.Equal(t, "orders", *all.Topics[0].Topic)
		assert.Equal(t, broker.NodeID, all.Topics[0].Partitions[0].Leader)

		named := link.metadata(version, []kmsg.MetadataRequestTopic{{Topic: new("orders")}, {Topic: new("absent")}})
		require.Len(t, named.Topics, 2)
		assert.Equal(t, all.Topics[0], named.Topics[0])
		assert.EqualValues(t, 3, named.Topics[1].ErrorCode)

		if version > 0 {
			assert.Empty(t, link.metadata(version, []kmsg.MetadataRequestTopic{}).Topics, "version %d", version)
		}
	}
}

func TestMetadataFindsATopicByID(t *testing.T) {
	leaktest.Check(t)
	link := connect(t, start(t, klinktest.Options{Topics: []string{"orders"}}).Config())
	orders := link.metadata(12, nil).Topics[0]
	found := link.metadata(12, []kmsg.MetadataRequestTopic{{TopicID: orders.TopicID}, {TopicID: [16]byte{1}}}).Topics
	require.Len(t, found, 2)
	assert.Equal(t, orders, found[0])
	assert.EqualValues(t, 100, found[1].ErrorCode)
}

// metadataV9 is a request's header up to its tags, with no client id. allTopics is its body.
const metadataV9, allTopics = "\x00\x03\x00\x09\x00\x00\x00\x2a\xff\xff", "\x00\x00\x00\x00\x00"

func TestTagsInAHeaderAreSkipped(t *testing.T) {
	leaktest.Check(t)
	link := connect(t, start(t, klinktest.Options{Topics: []string{"orders"}}).Config())
	response := kmsg.MetadataResponse{Version: 9}
	link.call(metadataV9+"\x02"+"\x01\x03abc"+"\x07\x00"+allTopics, &response)
	assert.Len(t, response.Topics, 1)
}

func TestARequestThatCannotBeReadClosesTheLink(t *testing.T) {
	leaktest.Check(t)
	server := start(t, klinktest.Options{Handler: echo})
	for name, frame := range map[string]string{
		"unknown version": encode(&kmsg.MetadataRequest{Version: 14}),
		"cut client id":   "\x00\x12\x00\x00\x00\x00\x00\x2a\x00\x05ab",
		"no tags":         metadataV9,
		"cut tag":         metadataV9 + "\x01\x01\x7f",
		"endless tags":    metadataV9 + "\xff\xff\xff\xff\xff\xff\xff\x7f",
		"no body":         metadataV9 + "\x00",
	} {
		assert.ErrorIs(t, connect(t, server.Config()).failure(frame), linkerr.Closed, name)
	}
}
