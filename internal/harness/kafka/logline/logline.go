// Package logline knows the lines of Kafka's logs that mark the steps of a recovery, on ZooKeeper and on KRaft.
package logline

import (
	"regexp"
	"strconv"
	"strings"
)

// A Kind is what a line says.
type Kind int

// What a controller says of its term. The number is its epoch, where the line has one.
const (
	Elected Kind = iota + 1
	// Loaded is ZooKeeper's alone. Its line lists the live brokers.
	Loaded
	Active
	Resigned
	// Snapshot is the beginning of one.
	Snapshot
)

// What a controller says as it takes up a change. The number is the broker.
const (
	Draining Kind = iota + 100
	Fencing
	Unfencing
)

// What a broker says of itself.
const (
	Registered Kind = iota + 200
	Released
	LogsLoaded
)

// A Mark is one thing that a line says.
type Mark struct {
	Kind    Kind
	Numbers []int32
}

type pattern struct {
	kind Kind
	text *regexp.Regexp
}

func newPattern(kind Kind, text string) pattern { return pattern{kind, regexp.MustCompile(text)} }

// patterns capture a number, or a list of them with commas.
var patterns = []pattern{
	// On ZooKeeper.
	newPattern(Elected, `successfully elected as the controller\. Epoch incremented to (\d+)`),
	newPattern(Loaded, `\] Currently active brokers in the cluster: \w*\(([\d, ]*)`),
	newPattern(Active, `\] Ready to serve as the new controller with epoch (\d+)`),
	newPattern(Resigned, `\] Resigned()$`),
	newPattern(Draining, `\] Shutting down broker (\d+)`),
	// A broker that has bounced is gone and back.
	newPattern(Fencing, `, deleted brokers: ([\d,]+), bounced`),
	newPattern(Fencing, `, bounced brokers: ([\d,]+),`),
	newPattern(Unfencing, `, bounced brokers: ([\d,]+),`),
	newPattern(Unfencing, `Newly added brokers: ([\d,]+), deleted`),
	newPattern(Registered, `Registered broker (\d+) at path`),
	newPattern(Released, `Controlled shutdown request returned successfully()`),
	// A broker that is the last in an ISR is never let go, and stops all the same.
	newPattern(Released, `Proceeding to do an unclean shutdown()`),

	// On KRaft.
	newPattern(Elected, `Completed transition to Leader\(.*?epoch=(\d+)`),
	newPattern(Active, `Becoming the active controller at epoch (\d+),`),
	newPattern(Resigned, `We were the leader at epoch (\d+),`),
	newPattern(Resigned, `Completed transition to ResignedState\(.*?epoch=(\d+)`),
	newPattern(Snapshot, `Creating new KRaft snapshot file()`),
	newPattern(Draining, `Unfenced broker (\d+) has requested and been granted`),
	newPattern(Fencing, `Fencing broker (\d+) `),
	newPattern(Unfencing, `The request from broker (\d+) to unfence has been granted`),
	newPattern(Registered, `Successfully registered broker (\d+) `),
	newPattern(Released, `asked us to exit controlled shutdown()`),

	// On both.
	newPattern(LogsLoaded, `Loaded (\d+) logs in`),
}

// Loggers returns those that log the lines. Some have another name in each release.
func Loggers() []string {
	return []string{
		"kafka.controller.KafkaController",
		"kafka.zk.KafkaZkClient",
		"org.apache.kafka.raft.QuorumState",
		"org.apache.kafka.controller.QuorumController",
		"org.apache.kafka.controller.BrokerHeartbeatManager",
		"org.apache.kafka.controller.ReplicationControlManager",
		"org.apache.kafka.image.publisher.SnapshotGenerator",
		"kafka.server.BrokerLifecycleManager",
		"org.apache.kafka.server.BrokerLifecycleManager",
		"kafka.log.LogManager",
		"org.apache.kafka.storage.internals.log.LogManager",
	}
}

// Parse returns what a line says, which for most lines is nothing.
func Parse(line string) []Mark {
	var marks []Mark
	for _, p := range patterns {
		if match := p.text.FindStringSubmatch(line); match != nil {
			marks = append(marks, Mark{Kind: p.kind, Numbers: numbersIn(match[1])})
		}
	}
	return marks
}

func numbersIn(list string) []int32 {
	var numbers []int32
	for field := range strings.SplitSeq(list, ",") {
		if number, err := strconv.ParseInt(strings.TrimSpace(field), 10, 32); err == nil {
			numbers = append(numbers, int32(number))
		}
	}
	return numbers
}
