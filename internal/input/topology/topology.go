// Package topology describes which brokers hold which partitions, and reads that from Kafka's tools.
//
// Users paste what a tool printed, along with prompts, colours and lines of logs. Such input goes through four steps:
//
//  1. lines.go cleans the text and cuts it into lines, within the limits on its size.
//  2. scan.go offers each line to the reader of each format: describe.go, kcat.go, table_reader.go and json.go.
//  3. The readers put the partitions that they find into a collection, which checks each of them.
//  4. listing.go makes the collection into a [Listing], and warns of what it had to mend.
//
// A live cluster's metadata (live.go) joins at the third step.
package topology

import "iter"

// A Topology is the brokers and topics that a cluster is built with.
type Topology struct {
	Brokers []Broker // by rising id
	Topics  []Topic  // by name
}

// A Broker is a broker's id, and its rack if it has one.
type Broker struct {
	ID   int32
	Rack string
}

// A Topic is a name and the replicas of partitions 0 to n-1.
type Topic struct {
	Name       string
	Assignment Assignment
	// MinISR is its min.insync.replicas, or 0 if the source does not say.
	MinISR int
}

// An Assignment holds the ordered replica lists of consecutive partitions, end to end,
// so that millions of them cost no allocation each.
type Assignment struct {
	Sizes    []int32 // the length of each partition's list
	Replicas []int32
}

// Append adds the next partition.
func (a *Assignment) Append(replicas ...int32) {
	a.Sizes = append(a.Sizes, int32(len(replicas)))
	a.Replicas = append(a.Replicas, replicas...)
}

// Len returns the number of partitions.
func (a Assignment) Len() int { return len(a.Sizes) }

// All yields each partition's number and replicas.
func (a Assignment) All() iter.Seq2[int32, []int32] {
	return func(yield func(int32, []int32) bool) {
		rest := a.Replicas
		for partition, size := range a.Sizes {
			if !yield(int32(partition), rest[:size:size]) {
				return
			}
			rest = rest[size:]
		}
	}
}

// Partitions returns the number of partitions in all topics.
func (t *Topology) Partitions() int {
	n := 0
	for _, topic := range t.Topics {
		n += topic.Assignment.Len()
	}
	return n
}

// PreferredLeaders counts the partitions that each broker leads in a healthy cluster. It omits one that leads none.
func (t *Topology) PreferredLeaders() map[int32]int {
	led := map[int32]int{}
	for _, topic := range t.Topics {
		for _, replicas := range topic.Assignment.All() {
			led[replicas[0]]++
		}
	}
	return led
}

// Holdings counts the topic's partitions that a broker leads in a healthy cluster, where each first replica leads.
// Of those, sole counts the partitions that have no other replica.
func (t Topic) Holdings(broker int32) (led, sole int) {
	for _, replicas := range t.Assignment.All() {
		if replicas[0] != broker {
			continue
		}
		led++
		if len(replicas) == 1 {
			sole++
		}
	}
	return led, sole
}
