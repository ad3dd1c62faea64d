package rpc

import (
	"reflect"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// This file has all that the client knows of particular requests.

const (
	// syncGroupWait is the default rebalance timeout of Kafka's consumers. SyncGroup can wait that long for the
	// group's leader, and does not state it.
	syncGroupWait = 5 * time.Minute
	// longestThrottle limits how far a broker can put off a request timeout.
	longestThrottle = 5 * time.Minute
)

func isNil(request kmsg.Request) bool {
	value := reflect.ValueOf(request)
	return request == nil || value.Kind() == reflect.Pointer && value.IsNil()
}

// inVersion returns request with its version set. It changes only a shallow copy, since callers may share a request.
func inVersion(request kmsg.Request, version int16) kmsg.Request {
	if request.GetVersion() == version {
		return request
	}
	if original := reflect.ValueOf(request); original.Kind() == reflect.Pointer {
		clone := reflect.New(original.Type().Elem())
		clone.Elem().Set(original.Elem())
		request = clone.Interface().(kmsg.Request)
	}
	request.SetVersion(version)
	return request
}

// newestFor returns the newest version that can carry a request. Some versions replace a field, such as a topic's name
// with its id. kmsg would leave the old field out without a word, so a request that has only that one stays below them.
func newestFor(request kmsg.Request) int16 {
	var noID [16]byte
	newest := request.MaxVersion()
	upTo := func(version int16, hasOnlyOldField bool) int16 {
		if hasOnlyOldField {
			return min(version, newest)
		}
		return newest
	}
	switch r := request.(type) {
	case *kmsg.ProduceRequest:
		return upTo(12, anyOf(r.Topics, func(t *kmsg.ProduceRequestTopic) bool { return t.TopicID == noID }))
	case *kmsg.FetchRequest:
		return upTo(12, anyOf(r.Topics, func(t *kmsg.FetchRequestTopic) bool { return t.TopicID == noID }) ||
			anyOf(r.ForgottenTopics, func(t *kmsg.FetchRequestForgottenTopic) bool { return t.TopicID == noID }))
	case *kmsg.MetadataRequest:
		return upTo(10, r.IncludeClusterAuthorizedOperations)
	case *kmsg.OffsetCommitRequest:
		return upTo(9, anyOf(r.Topics, func(t *kmsg.OffsetCommitRequestTopic) bool { return t.TopicID == noID }))
	case *kmsg.TxnOffsetCommitRequest:
		return upTo(5, anyOf(r.Topics, func(t *kmsg.TxnOffsetCommitRequestTopic) bool { return t.TopicID == noID }))
	case *kmsg.OffsetFetchRequest:
		return min(upTo(7, len(r.Groups) == 0), upTo(9, anyOf(r.Groups, func(g *kmsg.OffsetFetchRequestGroup) bool {
			return anyOf(g.Topics, func(t *kmsg.OffsetFetchRequestGroupTopic) bool { return t.TopicID == noID })
		})))
	case *kmsg.FindCoordinatorRequest:
		return upTo(3, len(r.CoordinatorKeys) == 0)
	case *kmsg.LeaveGroupRequest:
		return upTo(2, len(r.Members) == 0)
	case *kmsg.DeleteTopicsRequest:
		return upTo(5, len(r.Topics) == 0)
	case *kmsg.AddPartitionsToTxnRequest:
		return upTo(3, len(r.Transactions) == 0)
	case *kmsg.ApiVersionsRequest:
		return upTo(2, r.ClientSoftwareName == "") // From v3 on, Kafka refuses an empty name.
	default:
		return newest
	}
}

// fetchSession keeps the later requests of a fetch session (KIP-227) in the version of its first. They may list no
// topic, and then do not show whether the session has names or ids. Kafka ends a session that changes between the two.
type fetchSession struct {
	// version is that of the latest Fetch that opened a session, or zero.
	version int16
}

// note takes each request that is sent.
func (s *fetchSession) note(request kmsg.Request) {
	if r, ok := request.(*kmsg.FetchRequest); ok && r.SessionEpoch == 0 {
		s.version = r.Version
	}
}

// limit lowers newest for a Fetch that goes on with a session and lists no topic.
func (s *fetchSession) limit(request kmsg.Request, newest int16) int16 {
	r, ok := request.(*kmsg.FetchRequest)
	if ok && s.version > 0 && r.SessionEpoch > 0 && len(r.Topics)+len(r.ForgottenTopics) == 0 {
		return min(newest, s.version)
	}
	return newest
}

func anyOf[T any](list []T, matches func(*T) bool) bool {
	for i := range list {
		if matches(&list[i]) {
			return true
		}
	}
	return false
}

// waitOf returns how long a request lets a healthy broker hold back its reply.
func waitOf(request kmsg.Request) time.Duration {
	switch r := request.(type) {
	case *kmsg.FetchRequest:
		return millis(r.MaxWaitMillis)
	case *kmsg.ShareFetchRequest:
		return millis(r.MaxWaitMillis)
	case *kmsg.JoinGroupRequest:
		return millis(max(r.RebalanceTimeoutMillis, r.SessionTimeoutMillis))
	case *kmsg.SyncGroupRequest:
		return syncGroupWait
	case kmsg.TimeoutRequest:
		return millis(r.Timeout())
	default:
		return 0
	}
}

// recordsOf returns how many bytes of records a request asks for.
func recordsOf(request kmsg.Request) (size int64) {
	switch r := request.(type) {
	case *kmsg.FetchRequest:
		if r.SessionID != 0 {
			return int64(max(r.MaxBytes, 0)) // The session has partitions that the request does not list.
		}
		for _, topic := range r.Topics {
			for _, partition := range topic.Partitions {
				size += int64(max(partition.PartitionMaxBytes, 0))
			}
		}
		return size
	case *kmsg.ShareFetchRequest:
		return int64(max(r.MaxBytes, 0))
	default:
		return 0
	}
}

// throttleOf returns how long the broker stops reading from the link after this reply.
func throttleOf(response kmsg.Response) time.Duration {
	if r, ok := response.(kmsg.ThrottleResponse); ok {
		if pause, afterReply := r.Throttle(); afterReply {
			return min(millis(pause), longestThrottle)
		}
	}
	return 0
}

func millis(n int32) time.Duration { return time.Duration(max(n, 0)) * time.Millisecond }
