package wire

// The replies in this file end with the addresses of new leaders. Those cannot be found from the frame's end, because
// a producer chooses the bytes of the records before them. So each function walks from the reply's header to its end.
// The comments give the names of the fields in Kafka's definitions.

const uuidSize = 16

func walkProduce(in *reader, version int16) brokerList {
	const partitionSize = 4 + 2 + 8 + 8 + 8 // Index to LogStartOffset
	in.startBody(true)
	for range in.count(1) {
		skipTopic(in, version)
		for range in.count(partitionSize) {
			in.skip(partitionSize)
			for range in.count(4) { // RecordErrors
				in.skip(4)  // BatchIndex
				in.string() // BatchIndexErrorMessage
				in.skipTags()
			}
			in.string() // ErrorMessage
			in.skipTags()
		}
		in.skipTags()
	}
	in.skip(4) // ThrottleTimeMs
	return readTaggedLeaders(in)
}

func walkFetch(in *reader, version int16) brokerList {
	const partitionSize = 4 + 2 + 8 + 8 + 8 // PartitionIndex to LogStartOffset
	in.startBody(true)
	in.skip(4 + 2 + 4) // ThrottleTimeMs, ErrorCode, SessionId
	for range in.count(1) {
		skipTopic(in, version)
		for range in.count(partitionSize) {
			in.skip(partitionSize)
			in.skipStructs(8 + 8) // AbortedTransactions
			in.skip(4)            // PreferredReadReplica
			in.skipArray(1)       // Records
			in.skipTags()
		}
		in.skipTags()
	}
	return readTaggedLeaders(in)
}

// skipTopic skips a topic's name or id. Produce and Fetch both changed to ids in v13.
func skipTopic(in *reader, version int16) {
	if version >= 13 {
		in.skip(uuidSize)
	} else {
		in.string()
	}
}

func walkShareFetch(in *reader, version int16) brokerList {
	skipShareStart(in, version >= 1)
	for range in.count(uuidSize) {
		in.skip(uuidSize)
		for range in.count(1) {
			in.skip(4 + 2) // PartitionIndex, ErrorCode
			in.string()    // ErrorMessage
			in.skip(2)     // AcknowledgeErrorCode
			in.string()    // AcknowledgeErrorMessage
			skipCurrentLeader(in)
			in.skipArray(1)           // Records
			in.skipStructs(8 + 8 + 2) // AcquiredRecords
			in.skipTags()
		}
		in.skipTags()
	}
	list := readLeaders(in)
	in.skipTags()
	return list
}

func walkShareAcknowledge(in *reader, version int16) brokerList {
	skipShareStart(in, version >= 2)
	for range in.count(uuidSize) {
		in.skip(uuidSize)
		for range in.count(1) {
			in.skip(4 + 2) // PartitionIndex, ErrorCode
			in.string()    // ErrorMessage
			skipCurrentLeader(in)
			in.skipTags()
		}
		in.skipTags()
	}
	list := readLeaders(in)
	in.skipTags()
	return list
}

// skipShareStart skips all that precedes the topics of a ShareFetch or ShareAcknowledge reply.
func skipShareStart(in *reader, hasLockTimeout bool) {
	in.startBody(true)
	in.skip(4 + 2) // ThrottleTimeMs, ErrorCode
	in.string()    // ErrorMessage
	if hasLockTimeout {
		in.skip(4) // AcquisitionLockTimeoutMs
	}
}

func skipCurrentLeader(in *reader) {
	in.skip(4 + 4) // LeaderId, LeaderEpoch
	in.skipTags()
}
