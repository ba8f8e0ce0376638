// Package api holds the messages that nodes and commands exchange, and their error codes.
package api

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
)

// Kafka's error codes, as far as the controller uses them.
const (
	NoError                     = 0
	UnknownTopicOrPartition     = 3
	InvalidTopic                = 17
	TopicAlreadyExists          = 36
	InvalidPartitions           = 37
	InvalidReplicationFactor    = 38
	InvalidReplicaAssignment    = 39
	InvalidConfig               = 40
	NotController               = 41
	InvalidRequest              = 42
	PolicyViolation             = 44
	ReassignmentInProgress      = 60
	FencedLeaderEpoch           = 74
	StaleBrokerEpoch            = 77
	PreferredLeaderNotAvailable = 80
	EligibleLeadersNotAvailable = 83
	ElectionNotNeeded           = 84
	NoReassignmentInProgress    = 85
	InvalidUpdateVersion        = 95
	UnknownTopicID              = 100
	DuplicateBrokerRegistration = 101
	BrokerIDNotRegistered       = 102
	InconsistentClusterID       = 104
	IneligibleReplica           = 107
	NewLeaderElected            = 108
)

// Refuse returns a result with a code and its reason. A nil *Result is success.
func Refuse(code int32, format string, args ...any) *Result {
	return &Result{Code: code, Message: fmt.Sprintf(format, args...)}
}

// CodeName returns Kafka's name for a code.
func CodeName(code int32) string {
	if code == NoError {
		return "NONE"
	}
	return kerr.TypedErrorForCode(int16(code)).Message
}

// A Refusal is a failed Result as an error.
type Refusal struct {
	Code    int32
	Message string
}

func (r *Refusal) Error() string { return fmt.Sprintf("%s (%s)", r.Message, CodeName(r.Code)) }

// Err returns nil for success, and otherwise a *Refusal.
func (r *Result) Err() error {
	if r.GetCode() == NoError {
		return nil
	}
	return &Refusal{Code: r.Code, Message: r.Message}
}

// Err returns the first refusal among the results, or nil.
func (r *Results) Err() error {
	for _, result := range r.GetResults() {
		if err := result.Err(); err != nil {
			return err
		}
	}
	return nil
}
