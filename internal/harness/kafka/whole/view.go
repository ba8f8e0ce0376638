package whole

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/trace"
)

// A view is what one broker process has last said in Metadata.
type view struct {
	// brokers has the ids that it lists as live.
	brokers []int32
	topics  map[string][]partition
}

// A partition's ISR is sorted, since its order means nothing.
type partition struct {
	leader   int32
	replicas []int32
	isr      []int32
}

func (p partition) equal(other partition) bool {
	return p.leader == other.leader && slices.Equal(p.replicas, other.replicas) && slices.Equal(p.isr, other.isr)
}

// merge takes in a reply about some topics, and says whether that was news.
func (v *view) merge(reply *kmsg.MetadataResponse) (news bool, changedISRs int) {
	var brokers []int32
	for _, b := range reply.Brokers {
		brokers = append(brokers, b.NodeID)
	}
	slices.Sort(brokers)
	news = !slices.Equal(brokers, v.brokers)
	v.brokers = brokers

	for _, topic := range reply.Topics {
		if topic.Topic == nil || len(topic.Partitions) == 0 {
			continue
		}
		before, now := v.topics[*topic.Topic], partitionsOf(topic)
		v.topics[*topic.Topic] = now
		news = news || !slices.EqualFunc(before, now, partition.equal)
		for i := range min(len(before), len(now)) {
			if !slices.Equal(before[i].isr, now[i].isr) {
				changedISRs++
			}
		}
	}
	return news, changedISRs
}

func partitionsOf(topic kmsg.MetadataResponseTopic) []partition {
	slices.SortFunc(topic.Partitions, func(a, b kmsg.MetadataResponseTopicPartition) int {
		return int(a.Partition - b.Partition)
	})
	partitions := make([]partition, len(topic.Partitions))
	for i, p := range topic.Partitions {
		slices.Sort(p.ISR)
		partitions[i] = partition{leader: p.Leader, replicas: p.Replicas, isr: p.ISR}
	}
	return partitions
}

// A trouble is a change that a partition waits for. The more urgent is the greater.
type trouble int

const (
	noTrouble trouble = iota
	wrongISR
	noLiveLeader
)

// trouble leaves out what only the return of a broker can mend.
func (p partition) trouble(running map[int32]bool) trouble {
	runs := func(broker int32) bool { return running[broker] }
	if !slices.ContainsFunc(p.isr, runs) {
		return noTrouble
	}
	if !running[p.leader] {
		return noLiveLeader
	}
	for _, replica := range p.replicas {
		if running[replica] != slices.Contains(p.isr, replica) {
			return wrongISR
		}
	}
	return noTrouble
}

func worstTrouble(partitions []partition, running map[int32]bool) trouble {
	worst := noTrouble
	for _, p := range partitions {
		worst = max(worst, p.trouble(running))
	}
	return worst
}

// A sight sums up a view at one moment.
type sight struct {
	node int32
	at   clock.Stamp
	// newProcess is set if the node has started again, and has not been asked yet.
	newProcess *host.ID

	// running has the brokers whose processes ran at that moment.
	running map[int32]bool
	// complete says that the view has every partition.
	complete bool
	brokers  []int32
	// led counts the partitions by their leader.
	led map[int32]int
	// awaitingLeader counts the partitions without a live leader that could have one.
	awaitingLeader  int
	underReplicated int
	// changedISRs counts those since the node's previous sight.
	changedISRs int
	// probed has the replicas of the probe's partition, in order.
	probed []int32
}

func (s sight) inSync() bool {
	return s.complete && s.underReplicated == 0 && s.led[trace.NoLeader] == 0
}

// sumUp leaves the probe's topic out of the counts.
func (v *view) sumUp(running map[int32]bool, partitions int) sight {
	s := sight{running: running, brokers: v.brokers, led: map[int32]int{}}
	known := 0
	for name, topic := range v.topics {
		if name == probeTopic {
			s.probed = topic[0].replicas
			continue
		}
		for _, p := range topic {
			known++
			s.led[p.leader]++
			if len(p.isr) < len(p.replicas) {
				s.underReplicated++
			}
			if p.trouble(running) == noLiveLeader {
				s.awaitingLeader++
			}
		}
	}
	s.complete = known == partitions
	return s
}

// hasReplaced says whether every partition of a broker's has another leader, or can have none.
func (s sight) hasReplaced(broker int32) bool {
	if !s.complete || s.awaitingLeader > 0 {
		return false
	}
	// A broker that runs is fenced if it has lost its links, or was too slow.
	return !s.running[broker] || s.led[broker] == 0
}
