package kafkaport

import "github.com/twmb/franz-go/pkg/kmsg"

// layoutOf describes the body of each request that has a route, in the versions of that route.
// The comments give Kafka's names for the fields.
func layoutOf(key kmsg.Key) field {
	// Only the size of a number matters here.
	var (
		i8         = fixed(1) // also stands for a boolean
		i16        = fixed(2)
		i32        = fixed(4)
		i64        = fixed(8)
		uuid       = fixed(16)
		partitions = list(i32)
	)

	switch key {
	case kmsg.ApiVersions:
		return record(
			since(3, str), // ClientSoftwareName
			since(3, str), // ClientSoftwareVersion
		)
	case kmsg.Metadata:
		return record(
			records(since(10, uuid), str), // Topics: TopicId, Name
			since(4, i8),                  // AllowAutoTopicCreation
			between(8, 10, i8),            // IncludeClusterAuthorizedOperations
			since(8, i8),                  // IncludeTopicAuthorizedOperations
		)
	case kmsg.DescribeCluster:
		return record(
			i8,           // IncludeClusterAuthorizedOperations
			since(1, i8), // EndpointType
			since(2, i8), // IncludeFencedBrokers
		)
	case kmsg.DescribeTopicPartitions:
		return record(
			records(str),               // Topics: Name
			i32,                        // ResponsePartitionLimit
			nullable(record(str, i32)), // Cursor: TopicName, PartitionIndex
		)
	case kmsg.DescribeConfigs:
		return record(
			records(i8, str, list(str)), // Resources: ResourceType, ResourceName, ConfigurationKeys
			since(1, i8),                // IncludeSynonyms
			since(3, i8),                // IncludeDocumentation
		)
	case kmsg.ListPartitionReassignments:
		return record(
			i32,                      // TimeoutMs
			records(str, partitions), // Topics: Name, PartitionIndexes
		)
	case kmsg.DescribeQuorum:
		return record(
			records(str, records(i32)), // Topics: TopicName, Partitions
		)
	case kmsg.CreateTopics:
		assignments := records(i32, replicas) // PartitionIndex, BrokerIds
		configs := records(str, str)          // Name, Value
		return record(
			records(str, i32, i16, assignments, configs), // Topics: Name, NumPartitions, ReplicationFactor, ...
			i32,          // TimeoutMs
			since(1, i8), // ValidateOnly
		)
	case kmsg.DeleteTopics:
		return record(
			between(0, 5, list(str)),     // TopicNames
			since(6, records(str, uuid)), // Topics: Name, TopicId
			i32,                          // TimeoutMs
		)
	case kmsg.CreatePartitions:
		return record(
			records(str, i32, records(replicas)), // Topics: Name, Count, Assignments
			i32,                                  // TimeoutMs
			i8,                                   // ValidateOnly
		)
	case kmsg.AlterConfigs:
		configs := records(str, str) // Name, Value
		return record(
			records(i8, str, configs), // Resources: ResourceType, ResourceName, Configs
			i8,                        // ValidateOnly
		)
	case kmsg.IncrementalAlterConfigs:
		configs := records(str, i8, str) // Name, ConfigOperation, Value
		return record(
			records(i8, str, configs), // Resources: ResourceType, ResourceName, Configs
			i8,                        // ValidateOnly
		)
	case kmsg.ElectLeaders:
		return record(
			since(1, i8),             // ElectionType
			records(str, partitions), // TopicPartitions: Topic, Partitions
			i32,                      // TimeoutMs
		)
	case kmsg.AlterPartitionAssignments:
		moves := records(i32, replicas) // PartitionIndex, Replicas
		return record(
			i32,                 // TimeoutMs
			since(1, i8),        // AllowReplicationFactorChange
			records(str, moves), // Topics: Name, Partitions
		)
	case kmsg.UnregisterBroker:
		return record(
			i32, // BrokerId
		)
	case kmsg.Produce:
		data := records(i32, blob) // Index, Records
		return record(
			since(3, str),      // TransactionalId
			i16,                // Acks
			i32,                // TimeoutMs
			records(str, data), // TopicData: Name, PartitionData
		)
	case kmsg.Fetch:
		fetched := records(
			i32,            // Partition
			since(9, i32),  // CurrentLeaderEpoch
			i64,            // FetchOffset
			since(12, i32), // LastFetchedEpoch
			since(5, i64),  // LogStartOffset
			i32,            // PartitionMaxBytes
		)
		return record(
			i32,                                // ReplicaId
			i32,                                // MaxWaitMs
			i32,                                // MinBytes
			since(3, i32),                      // MaxBytes
			since(4, i8),                       // IsolationLevel
			since(7, i32),                      // SessionId
			since(7, i32),                      // SessionEpoch
			records(str, fetched),              // Topics: Topic, Partitions
			since(7, records(str, partitions)), // ForgottenTopicsData: Topic, Partitions
			since(11, str),                     // RackId
		)
	case kmsg.ListOffsets:
		listed := records(
			i32,                // PartitionIndex
			since(4, i32),      // CurrentLeaderEpoch
			i64,                // Timestamp
			between(0, 0, i32), // MaxNumOffsets
		)
		return record(
			i32,                  // ReplicaId
			since(2, i8),         // IsolationLevel
			records(str, listed), // Topics: Name, Partitions
			since(10, i32),       // TimeoutMs
		)
	case kmsg.FindCoordinator:
		return record(
			between(0, 3, str),  // Key
			since(1, i8),        // KeyType
			since(4, list(str)), // CoordinatorKeys
		)
	case kmsg.InitProducerID:
		return record(
			str,           // TransactionalId
			i32,           // TransactionTimeoutMs
			since(3, i64), // ProducerId
			since(3, i16), // ProducerEpoch
		)
	case kmsg.DescribeLogDirs:
		return record(
			records(str, partitions), // Topics: Topic, Partitions
		)
	}
	return nil
}
