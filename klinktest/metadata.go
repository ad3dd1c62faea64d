package klinktest

import (
	"crypto/sha256"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink/internal/kafkawire"
)

const (
	nodeID           = 1
	defaultClusterID = "klinktest"
)

func (b *broker) answerMetadata(call *kafkawire.Request) (kmsg.Response, error) {
	var request kmsg.MetadataRequest
	if err := decode(call, metadataAPI, &request); err != nil {
		return nil, err
	}
	response := kmsg.NewPtrMetadataResponse()
	response.ClusterID, response.ControllerID = new(b.clusterID), nodeID
	response.Brokers = []kmsg.MetadataResponseBroker{
		{NodeID: nodeID, Host: b.addr.Addr().String(), Port: int32(b.addr.Port())},
	}

	// A null list asks for every topic. Version 0 has no null, so there an empty list does.
	if request.Topics == nil || request.Version == 0 && len(request.Topics) == 0 {
		for _, name := range b.topics {
			response.Topics = append(response.Topics, describeTopic(name))
		}
	}
	for _, asked := range request.Topics {
		response.Topics = append(response.Topics, b.findTopic(asked))
	}
	return response, nil
}

func (b *broker) findTopic(asked kmsg.MetadataRequestTopic) kmsg.MetadataResponseTopic {
	missing := kmsg.NewMetadataResponseTopic()
	missing.Topic, missing.TopicID, missing.ErrorCode = asked.Topic, asked.TopicID, unknownTopicID
	matches := func(name string) bool { return topicID(name) == asked.TopicID }
	if asked.TopicID == [16]byte{} && asked.Topic != nil {
		missing.ErrorCode = unknownTopic
		matches = func(name string) bool { return name == *asked.Topic }
	}
	if i := slices.IndexFunc(b.topics, matches); i >= 0 {
		return describeTopic(b.topics[i])
	}
	return missing
}

func describeTopic(name string) kmsg.MetadataResponseTopic {
	topic := kmsg.NewMetadataResponseTopic()
	topic.Topic, topic.TopicID = &name, topicID(name)
	topic.Partitions = []kmsg.MetadataResponseTopicPartition{
		{Leader: nodeID, Replicas: []int32{nodeID}, ISR: []int32{nodeID}},
	}
	return topic
}

func topicID(name string) [16]byte {
	sum := sha256.Sum256([]byte(name))
	return [16]byte(sum[:16])
}
