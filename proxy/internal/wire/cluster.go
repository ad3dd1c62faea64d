package wire

// The replies in this file describe the cluster. The comments give the names of the fields in Kafka's definitions.

func walkMetadata(in *reader, version int16) brokerList {
	in.startBody(version >= 9)
	if version >= 3 {
		in.skip(4) // ThrottleTimeMs
	}
	list := readBrokers(in, brokerFields{rack: version >= 1})
	if version >= 2 {
		in.string() // ClusterId
	}
	if version >= 1 {
		in.skip(4) // ControllerId
	}
	for range in.count(1) {
		skipMetadataTopic(in, version)
	}
	if version >= 8 && version <= 10 {
		in.skip(4) // ClusterAuthorizedOperations
	}
	if version >= 13 && in.int16() != 0 { // ErrorCode
		list.complete = false
	}
	in.skipTags()
	return list
}

func skipMetadataTopic(in *reader, version int16) {
	const partitionSize = 2 + 4 + 4 // ErrorCode, PartitionIndex, LeaderId

	in.skip(2)  // ErrorCode
	in.string() // Name
	if version >= 10 {
		in.skip(uuidSize) // TopicId
	}
	if version >= 1 {
		in.skip(1) // IsInternal
	}
	for range in.count(partitionSize) {
		in.skip(partitionSize)
		if version >= 7 {
			in.skip(4) // LeaderEpoch
		}
		in.skipArray(4) // ReplicaNodes
		in.skipArray(4) // IsrNodes
		if version >= 5 {
			in.skipArray(4) // OfflineReplicas
		}
		in.skipTags()
	}
	if version >= 8 {
		in.skip(4) // TopicAuthorizedOperations
	}
	in.skipTags()
}

// walkDescribeCluster drops every endpoint of a reply that lists controllers, since the proxy serves only brokers.
func walkDescribeCluster(in *reader, version int16) brokerList {
	const brokerEndpointType = 1

	in.startBody(true)
	in.skip(4) // ThrottleTimeMs
	errorCode := in.int16()
	in.string() // ErrorMessage
	listsBrokers := version == 0 || in.int8() == brokerEndpointType
	in.string() // ClusterId
	in.skip(4)  // ControllerId
	list := readBrokers(in, brokerFields{rack: true, isFenced: version >= 2})
	in.skip(4) // ClusterAuthorizedOperations
	in.skipTags()

	if errorCode != 0 {
		list.complete = false
	}
	if !listsBrokers {
		list.endpoints = nil
	}
	return list
}

// rewriteDescribeQuorum empties the listeners of each controller in a v2 reply.
// Hiding v2 would also hide the directory ids, which an operator needs to remove a voter.
func rewriteDescribeQuorum(in *reader) ([]byte, error) {
	const replicaSize = 4 + uuidSize + 8 + 8 + 8 // ReplicaId to LastCaughtUpTimestamp

	in.startBody(true)
	in.skip(2)  // ErrorCode
	in.string() // ErrorMessage
	for range in.count(1) {
		in.string() // TopicName
		for range in.count(1) {
			in.skip(4 + 2)              // PartitionIndex, ErrorCode
			in.string()                 // ErrorMessage
			in.skip(4 + 4 + 8)          // LeaderId, LeaderEpoch, HighWatermark
			in.skipStructs(replicaSize) // CurrentVoters
			in.skipStructs(replicaSize) // Observers
			in.skipTags()
		}
		in.skipTags()
	}

	s := newSplicer(in.frame, 0)
	for range in.count(4) { // Nodes
		in.skip(4) // NodeId
		listeners := in.at
		for range in.count(1) {
			in.string() // Name
			in.string() // Host
			in.skip(2)  // Port
			in.skipTags()
		}
		if in.failed {
			break
		}
		s.cut(span{listeners, in.at})
		s.out = appendCount(s.out, 0, true)
		in.skipTags()
	}
	in.skipTags()
	if !in.atEnd() {
		return nil, errMalformed
	}
	return s.finish(), nil
}
