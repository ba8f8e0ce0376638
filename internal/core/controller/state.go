package controller

// State is what the controller is doing. The values are Kafka's.
type State int32

// The states that have events.
const (
	Idle                       State = 0
	ControllerChange           State = 1
	BrokerChange               State = 2
	TopicChange                State = 3
	TopicDeletion              State = 4
	AlterPartitionReassignment State = 5
	AutoLeaderBalance          State = 6
	ManualLeaderBalance        State = 7
	ControlledShutdown         State = 8
	IsrChange                  State = 9
	ControllerShutdown         State = 12
	// MetadataRead is kctl's own, since in Kafka the brokers answer reads.
	MetadataRead State = 100
)

var stateNames = map[State]string{
	Idle:                       "Idle",
	ControllerChange:           "ControllerChange",
	BrokerChange:               "BrokerChange",
	TopicChange:                "TopicChange",
	TopicDeletion:              "TopicDeletion",
	AlterPartitionReassignment: "AlterPartitionReassignment",
	AutoLeaderBalance:          "AutoLeaderBalance",
	ManualLeaderBalance:        "ManualLeaderBalance",
	ControlledShutdown:         "ControlledShutdown",
	IsrChange:                  "IsrChange",
	ControllerShutdown:         "ControllerShutdown",
	MetadataRead:               "MetadataRead",
}

func (s State) String() string { return stateNames[s] }
