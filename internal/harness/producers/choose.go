package producers

import (
	"slices"

	"github.com/kctl/kctl/internal/input/topology"
)

// A Role is what a broker is to a partition.
type Role string

// The roles.
const (
	Leads     Role = "led"
	Follows   Role = "followed"
	Untouched Role = "untouched"
)

// RoleOf returns the closest role that any of some brokers has in a settled cluster.
func (p Partition) RoleOf(brokers ...int32) Role {
	among := func(replica int32) bool { return slices.Contains(brokers, replica) }
	switch {
	case among(p.Replicas[0]):
		return Leads
	case slices.ContainsFunc(p.Replicas, among):
		return Follows
	default:
		return Untouched
	}
}

// perRole is how many partitions are chosen for each role. Every further one costs the brokers CPU time.
const perRole = 2

// Choose picks partitions by the victim's role, since every n-th one would fall into step with the placement.
// It adds one that each other broker leads, for the faults that hit another.
//
// It passes over partitions that cannot take a write while a broker is down, unless there are no others.
// Their gap would only show how long the bench leaves the broker down.
func Choose(t *topology.Topology, victim int32, minISR func(topology.Topic) int) []Partition {
	isFragile := func(topic topology.Topic) bool { return int(topic.Assignment.Sizes[0]) <= minISR(topic) }
	all := Writable(slices.DeleteFunc(slices.Clone(t.Topics), isFragile))
	if len(all) == 0 {
		all = Writable(t.Topics)
	}

	var chosen []Partition
	for _, role := range []Role{Leads, Follows, Untouched} {
		chosen = append(chosen, firstAndLast(all, func(p Partition) bool { return p.RoleOf(victim) == role })...)
	}
	for _, broker := range t.Brokers {
		ledByIt := func(p Partition) bool { return p.RoleOf(broker.ID) == Leads }
		first := slices.IndexFunc(all, ledByIt)
		if first >= 0 && !slices.ContainsFunc(chosen, ledByIt) {
			chosen = append(chosen, all[first])
		}
	}
	return chosen
}

// firstAndLast returns the two that match and lie farthest apart, since a controller goes through them in order.
func firstAndLast(all []Partition, matches func(Partition) bool) []Partition {
	matching := slices.DeleteFunc(slices.Clone(all), func(p Partition) bool { return !matches(p) })
	if len(matching) <= perRole {
		return matching
	}
	return []Partition{matching[0], matching[len(matching)-1]}
}

// internalTopics take no message from a client.
var internalTopics = []string{"__consumer_offsets", "__transaction_state", "__share_group_state"}

// Writable lists the partitions of some topics that a client may write to.
func Writable(topics []topology.Topic) []Partition {
	var all []Partition
	for _, topic := range topics {
		if slices.Contains(internalTopics, topic.Name) {
			continue
		}
		for index, replicas := range topic.Assignment.All() {
			all = append(all, Partition{Topic: topic.Name, Index: index, Replicas: replicas})
		}
	}
	return all
}
