package wire

// The keys of the APIs that this package reads.
const (
	keyProduce          = 0
	keyFetch            = 1
	keyMetadata         = 3
	keyFindCoordinator  = 10
	keySaslHandshake    = 17
	keyAPIVersions      = 18
	keySaslAuthenticate = 36
	keyDescribeQuorum   = 55
	keyDescribeCluster  = 60
	keyShareFetch       = 78
	keyShareAcknowledge = 79
)

// hidden is the maximum version of an API that clients may not use at all.
const hidden = -1

// known has the name and the latest stable version of each API in Kafka 4.4.0, by key.
//
// It does not come from kmsg, because a program may be built with a newer kmsg, and a newer version may carry an
// address that Rewrite does not know. After a change here, run the test in integration/definitions.
var known = [...]struct {
	name string
	max  int16
}{
	0:  {"Produce", 13},
	1:  {"Fetch", 18},
	2:  {"ListOffsets", 11},
	3:  {"Metadata", 13},
	4:  {"LeaderAndIsr", hidden},       // Kafka 4 removed it.
	5:  {"StopReplica", hidden},        // Kafka 4 removed it.
	6:  {"UpdateMetadata", hidden},     // Kafka 4 removed it.
	7:  {"ControlledShutdown", hidden}, // Kafka 4 removed it.
	8:  {"OffsetCommit", 10},
	9:  {"OffsetFetch", 10},
	10: {"FindCoordinator", 6},
	11: {"JoinGroup", 9},
	12: {"Heartbeat", 4},
	13: {"LeaveGroup", 5},
	14: {"SyncGroup", 5},
	15: {"DescribeGroups", 6},
	16: {"ListGroups", 5},
	17: {"SaslHandshake", 1},
	18: {"ApiVersions", 5},
	19: {"CreateTopics", 7},
	20: {"DeleteTopics", 6},
	21: {"DeleteRecords", 2},
	22: {"InitProducerId", 5},
	23: {"OffsetForLeaderEpoch", 4},
	24: {"AddPartitionsToTxn", 5},
	25: {"AddOffsetsToTxn", 4},
	26: {"EndTxn", 5},
	27: {"WriteTxnMarkers", 2},
	28: {"TxnOffsetCommit", 6},
	29: {"DescribeAcls", 3},
	30: {"CreateAcls", 3},
	31: {"DeleteAcls", 3},
	32: {"DescribeConfigs", 4},
	33: {"AlterConfigs", 2},
	34: {"AlterReplicaLogDirs", 2},
	35: {"DescribeLogDirs", 5},
	36: {"SaslAuthenticate", 2},
	37: {"CreatePartitions", 3},
	38: {"CreateDelegationToken", 3},
	39: {"RenewDelegationToken", 2},
	40: {"ExpireDelegationToken", 2},
	41: {"DescribeDelegationToken", 3},
	42: {"DeleteGroups", 3},
	43: {"ElectLeaders", 2},
	44: {"IncrementalAlterConfigs", 1},
	45: {"AlterPartitionReassignments", 1},
	46: {"ListPartitionReassignments", 0},
	47: {"OffsetDelete", 0},
	48: {"DescribeClientQuotas", 1},
	49: {"AlterClientQuotas", 1},
	50: {"DescribeUserScramCredentials", 0},
	51: {"AlterUserScramCredentials", 0},
	52: {"Vote", hidden},             // Its reply names controllers.
	53: {"BeginQuorumEpoch", hidden}, // Its reply names controllers.
	54: {"EndQuorumEpoch", hidden},   // Its reply names controllers.
	55: {"DescribeQuorum", 2},
	56: {"AlterPartition", 3},
	57: {"UpdateFeatures", 2},
	58: {"Envelope", hidden},      // It wraps any other request and its reply.
	59: {"FetchSnapshot", hidden}, // Its reply names controllers.
	60: {"DescribeCluster", 2},
	61: {"DescribeProducers", 0},
	62: {"BrokerRegistration", 4},
	63: {"BrokerHeartbeat", 2},
	64: {"UnregisterBroker", 0},
	65: {"DescribeTransactions", 0},
	66: {"ListTransactions", 2},
	67: {"AllocateProducerIds", 0},
	68: {"ConsumerGroupHeartbeat", 1},
	69: {"ConsumerGroupDescribe", 1},
	70: {"ControllerRegistration", 0},
	71: {"GetTelemetrySubscriptions", 0},
	72: {"PushTelemetry", 0},
	73: {"AssignReplicasToDirs", 0},
	74: {"ListConfigResources", 1},
	75: {"DescribeTopicPartitions", 0},
	76: {"ShareGroupHeartbeat", 1},
	77: {"ShareGroupDescribe", 1},
	78: {"ShareFetch", 2},
	79: {"ShareAcknowledge", 2},
	80: {"AddRaftVoter", 1},
	81: {"RemoveRaftVoter", 0},
	82: {"UpdateRaftVoter", hidden}, // Its reply names controllers.
	83: {"InitializeShareGroupState", 0},
	84: {"ReadShareGroupState", 0},
	85: {"WriteShareGroupState", 1},
	86: {"DeleteShareGroupState", 0},
	87: {"ReadShareGroupStateSummary", 1},
	88: {"StreamsGroupHeartbeat", 1},
	89: {"StreamsGroupDescribe", 1},
	90: {"DescribeShareGroupOffsets", 1},
	91: {"AlterShareGroupOffsets", 0},
	92: {"DeleteShareGroupOffsets", 0},
	93: {"StreamsGroupTopologyDescriptionUpdate", 0},
	94: {"UnregisterController", 0},
}

func isKnown(key int16) bool { return key >= 0 && int(key) < len(known) }

// maxVersion returns hidden for a key that is not known.
func maxVersion(key int16) int16 {
	if !isKnown(key) {
		return hidden
	}
	return known[key].max
}
