package report

import (
	"cmp"
	"strings"

	"github.com/kctl/kctl/bench"
)

// A shape is the size and layout of the cluster that a trial ran on.
type shape struct {
	Partitions int `json:"partitions"`
	Topics     int `json:"topics"`
	Replicas   int `json:"replicas"`
	Brokers    int `json:"brokers"`
	// SharedProcesses is the number of processes that the brokers shared, or 0 if each had its own.
	SharedProcesses int `json:"broker_processes,omitempty"`
}

func shapeOf(t bench.Trial) shape {
	s := shape{Partitions: t.Partitions, Topics: t.Topics, Replicas: t.Replicas, Brokers: t.Brokers}
	if t.BrokerProcesses < t.Brokers {
		s.SharedProcesses = t.BrokerProcesses
	}
	return s
}

// compare puts smaller clusters first.
func (s shape) compare(other shape) int {
	return cmp.Or(
		cmp.Compare(s.Partitions, other.Partitions),
		cmp.Compare(s.Brokers, other.Brokers),
		cmp.Compare(s.Topics, other.Topics),
		cmp.Compare(s.Replicas, other.Replicas),
		cmp.Compare(s.SharedProcesses, other.SharedProcesses),
	)
}

// layout describes the brokers and the replicas, as far as they were recorded.
func (s shape) layout() string {
	var parts []string
	switch {
	case s.SharedProcesses > 0:
		parts = append(parts, plural(s.Brokers, "broker")+" packed into "+plural(s.SharedProcesses, "process"))
	case s.Brokers > 0:
		parts = append(parts, plural(s.Brokers, "broker"))
	}
	if s.Replicas > 0 {
		parts = append(parts, plural(s.Replicas, "replica"))
	}
	return strings.Join(parts, ", ")
}

func (s shape) String() string {
	size := plural(s.Partitions, "partition")
	if s.Topics > 0 {
		size += " in " + plural(s.Topics, "topic")
	}
	return commaList(size, s.layout())
}
