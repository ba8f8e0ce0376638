package harness

import (
	"errors"
	"iter"
	"strings"
	"testing"

	"github.com/kctl/kctl/internal/input/topology"
)

// wantError wants no error for the empty text.
func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if text == "" && err != nil {
		t.Errorf("got %v", err)
	}
	if text != "" && (err == nil || !strings.Contains(err.Error(), text)) {
		t.Errorf("got %v, want %q", err, text)
	}
}

func onePartition(p *Partition) map[string]iter.Seq2[int32, Partition] {
	partitions := func(yield func(int32, Partition) bool) { yield(0, *p) }
	return map[string]iter.Seq2[int32, Partition]{"t": partitions}
}

func oneTopic(replicas ...int32) *topology.Topology {
	t := topology.Topic{Name: "t"}
	t.Assignment.Append(replicas...)
	return &topology.Topology{Topics: []topology.Topic{t}}
}

// An audited cluster is all that the verifier is given.
type audited struct {
	audit        *Audit
	partition    *Partition
	topology     *topology.Topology
	acknowledged acknowledged
}

// soundCluster has lost broker 1, and broker 2 has taken over its one partition. Broker 3 shares the process of 2.
func soundCluster() *audited {
	partition := &Partition{Leader: 2, Replicas: []int32{1, 2, 3}, ISR: []int32{2, 3}, Epoch: 1}
	return &audited{
		audit: &Audit{
			Epoch:   4,
			Write:   7,
			Active:  map[int32]bool{1: false, 2: true, 3: true},
			Topics:  onePartition(partition),
			Digest:  "d",
			Digests: map[string]string{"2": "d"},
		},
		partition:    partition,
		topology:     oneTopic(1, 2, 3),
		acknowledged: acknowledged{epoch: 4, write: 7, partitionWrites: 2},
	}
}

func TestEveryRuleOfTheVerifierCatchesItsFault(t *testing.T) {
	faults := map[string]func(*audited){
		"":          func(*audited) {},
		"half done": func(c *audited) { c.audit.HalfDone = true },
		"broker 1, which is not alive": func(c *audited) {
			c.partition.Leader = 1
			c.partition.ISR = []int32{1}
		},
		"broker 2, which is not alive":      func(c *audited) { c.audit.Active[2] = false },
		"not in its ISR":                    func(c *audited) { c.partition.ISR = []int32{3} },
		"although broker 2 is alive":        func(c *audited) { c.partition.Leader = -1 },
		"still has broker 1, which is gone": func(c *audited) { c.partition.ISR = c.partition.Replicas },
		"1 is gone, but has not been":       func(c *audited) { c.audit.Active[1] = true },
		"image of broker 2 differs":         func(c *audited) { c.audit.Digests["2"] = "stale" },
		"broker 2 differs from the store's": func(c *audited) { clear(c.audit.Digests) },
		"has lost topic t":                  func(c *audited) { clear(c.audit.Topics) },
		"has 2 topics, not 1":               func(c *audited) { c.audit.Topics["zombie"] = c.audit.Topics["t"] },
		"has 1 partitions, not 2":           func(c *audited) { c.topology.Topics[0].Assignment.Append(1) },
		"has the replicas [2 1 3]":          func(c *audited) { c.partition.Replicas = []int32{2, 1, 3} },
		"epoch is 4, and must be at least":  func(c *audited) { c.acknowledged.epoch++ },
		"lost 1 of 2 acknowledged changes":  func(c *audited) { c.partition.Epoch-- },
		"just before the fault":             func(c *audited) { c.audit.Write-- },
	}
	live := []Member{{Name: "2", IDs: []int32{2, 3}}}
	for want, plant := range faults {
		c := soundCluster()
		plant(c)
		wantError(t, errors.Join(c.acknowledged.check(c.audit, c.topology), c.audit.Check(live)), want)
	}
}

func TestLastMemberOfAnISRStaysInIt(t *testing.T) {
	a := &Audit{Topics: onePartition(&Partition{Leader: -1, Replicas: []int32{1, 2}, ISR: []int32{1}})}
	wantError(t, a.Check([]Member{{Name: "2", IDs: []int32{2}}}), "")
}

func TestPartitionOfALiveBrokerThatWasFencedMayBeLeaderless(t *testing.T) {
	a := &Audit{
		Active: map[int32]bool{1: false},
		Topics: onePartition(&Partition{Leader: -1, Replicas: []int32{1}, ISR: []int32{1}}),
	}
	wantError(t, a.Check([]Member{{Name: "1", IDs: []int32{1}}}), "")
}
