package rpc_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/klinktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/rpc"
)

func metadataFrom(oldest, newest int16) kmsg.ApiVersionsResponseApiKey {
	return kmsg.ApiVersionsResponseApiKey{ApiKey: int16(kmsg.Metadata), MinVersion: oldest, MaxVersion: newest}
}

func TestTheVersionIsTheNewestInCommon(t *testing.T) {
	r := newRig(t, klink.Config{})
	newest, capped := r.call(&kmsg.MetadataRequest{}), r.call(&kmsg.MetadataRequest{Version: 5})
	tooOld := r.call(&kmsg.MetadataRequest{Version: 3})
	above, unlisted := r.call(&kmsg.MetadataRequest{Version: 12}), r.call(ask("a"))
	p := r.accept(metadataFrom(4, 9))
	for _, want := range []struct {
		call    *pendingCall
		version int16
	}{{newest, 9}, {capped, 5}, {above, 9}} {
		assert.Equal(t, want.version, p.answer().Version)
		assert.Equal(t, want.version, want.call.result().GetVersion())
	}
	tooOld.requireNotSent(rpc.ErrNoCommonVersion)
	assert.ErrorContains(t, tooOld.err, "the broker takes v4 to v9, and this request can go in v3 at most")
	unlisted.requireNotSent(rpc.ErrNoCommonVersion)

	// The broker comes back upgraded.
	p.conn.Close()
	r.requireFailures(linkerr.Closed, 1)
	again := r.call(&kmsg.MetadataRequest{})
	assert.Equal(t, new(kmsg.MetadataRequest).MaxVersion(), r.accept(metadataFrom(4, 99)).answer().Version)
	again.result()
}

func TestNoFieldIsLostToANewerVersion(t *testing.T) {
	r := newRig(t, klink.Config{})
	opening := r.call(ask("a"))
	p := r.accept()
	p.answer()
	opening.result()

	const name = "needle"
	id := [16]byte([]byte(name + "0123456789"))
	for _, request := range []kmsg.Request{
		&kmsg.ProduceRequest{Acks: 1, Topics: []kmsg.ProduceRequestTopic{{Topic: name}}},
		&kmsg.ProduceRequest{Acks: 1, Topics: []kmsg.ProduceRequestTopic{{TopicID: id}}},
		&kmsg.FetchRequest{Topics: []kmsg.FetchRequestTopic{{Topic: name}}},
		&kmsg.FetchRequest{Topics: []kmsg.FetchRequestTopic{{TopicID: id}}},
		&kmsg.FetchRequest{ForgottenTopics: []kmsg.FetchRequestForgottenTopic{{Topic: name}}},
		&kmsg.OffsetCommitRequest{Topics: []kmsg.OffsetCommitRequestTopic{{Topic: name}}},
		&kmsg.TxnOffsetCommitRequest{Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: name}}},
		&kmsg.OffsetFetchRequest{Group: name},
		&kmsg.OffsetFetchRequest{Groups: []kmsg.OffsetFetchRequestGroup{
			{Topics: []kmsg.OffsetFetchRequestGroupTopic{{Topic: name}}},
		}},
		&kmsg.FindCoordinatorRequest{CoordinatorKey: name},
		&kmsg.FindCoordinatorRequest{CoordinatorKeys: []string{name}},
		&kmsg.LeaveGroupRequest{MemberID: name},
		&kmsg.DeleteTopicsRequest{TopicNames: []string{name}},
		&kmsg.AddPartitionsToTxnRequest{TransactionalID: name},
		&kmsg.ApiVersionsRequest{ClientSoftwareName: name},
	} {
		c := r.call(request)
		arrived := p.answer()
		c.result()
		assert.Contains(t, string(arrived.body.AppendTo(nil)), name, "%T v%d", request, arrived.Version)
	}
}

func TestALoginsListOfVersionsIsReused(t *testing.T) {
	for protocol, frames := range map[klinktest.Protocol]int{klinktest.SSL: 2, klinktest.SASLSSL: 1} {
		t.Run(string(protocol), func(t *testing.T) {
			leaktest.Check(t)
			server := startServer(t, klinktest.Options{Protocol: protocol})
			client := newClient(t, server.Config())
			response, err := kmsg.NewPtrApiVersionsRequest().RequestWith(t.Context(), client.Broker(server.Addr()))
			require.NoError(t, err)
			assert.Zero(t, response.ErrorCode)
			assert.EqualValues(t, frames, client.Stats().FramesSent)
		})
	}
}

func TestMetadataKeepsItsQuestionAboutTheClustersOperations(t *testing.T) {
	r := newRig(t, klink.Config{})
	c := r.call(&kmsg.MetadataRequest{IncludeClusterAuthorizedOperations: true})
	assert.True(t, r.accept().answer().body.(*kmsg.MetadataRequest).IncludeClusterAuthorizedOperations)
	c.result()
}

// Kafka ends a session of topic names with FETCH_SESSION_TOPIC_ID_ERROR if it gets a version that has ids.
func TestAFetchThatListsNoTopicGoesInTheVersionOfItsSession(t *testing.T) {
	r := newRig(t, klink.Config{})
	byName, byID := []kmsg.FetchRequestTopic{{Topic: "a"}}, []kmsg.FetchRequestTopic{{TopicID: [16]byte{1}}}
	const noSession = -1
	newest := new(kmsg.FetchRequest).MaxVersion()
	steps := []struct {
		request kmsg.FetchRequest
		want    int16
	}{
		{kmsg.FetchRequest{Topics: byName}, 12},
		{kmsg.FetchRequest{SessionID: 7, SessionEpoch: 1}, 12},
		{kmsg.FetchRequest{SessionEpoch: noSession, Topics: byID}, newest},
		{kmsg.FetchRequest{SessionID: 7, SessionEpoch: 2}, 12},
		{kmsg.FetchRequest{Topics: byID}, newest},
		{kmsg.FetchRequest{SessionEpoch: noSession, Topics: byName}, 12},
		{kmsg.FetchRequest{SessionID: 8, SessionEpoch: 1}, newest},
		{kmsg.FetchRequest{Topics: byName}, 12},
	}
	var calls []*pendingCall
	for _, step := range steps {
		calls = append(calls, r.call(&step.request))
	}
	p := r.accept()
	for i, step := range steps {
		assert.Equal(t, step.want, p.answer().Version, "step %d", i)
		calls[i].result()
	}

	// A session outlives its link.
	p.conn.Close()
	r.requireFailures(linkerr.Closed, 1)
	again := r.call(&kmsg.FetchRequest{SessionID: 9, SessionEpoch: 1})
	assert.EqualValues(t, 12, r.accept().answer().Version)
	again.result()
}
