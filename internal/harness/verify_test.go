package harness

import (
	"errors"
	"iter"
	"strings"
	"testing"

	"github.com/kctl/kctl/internal/input/topology"
)

// wantError wants none for the empty text.
func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if (err == nil) != (text == "") || err != nil && !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %q", err, text)
	}
}

func onePartition(p *Partition) map[string]iter.Seq2[int32, Partition] {
	return map[string]iter.Seq2[int32, Partition]{"t": func(yield func(int32, Partition) bool) { yield(0, *p) }}
}

func oneTopic(replicas ...int32) *topology.Topology {
	t := topology.Topic{Name: "t"}
	t.Assignment.Append(replicas...)
	return &topology.Topology{Topics: []topology.Topic{t}}
}

func TestEveryRuleOfTheVerifierCatchesItsFault(t *testing.T) {
	// Broker 1 is gone, and broker 2 has taken over its one partition. Broker 3 shares the process of 2.
	for want, plant := range map[string]func(*Audit, *Partition, *promises){
		"":                                  func(*Audit, *Partition, *promises) {},
		"half done":                         func(a *Audit, _ *Partition, _ *promises) { a.HalfDone = true },
		"broker 1, which is not alive":      func(_ *Audit, p *Partition, _ *promises) { p.Leader, p.ISR = 1, []int32{1} },
		"broker 2, which is not alive":      func(a *Audit, _ *Partition, _ *promises) { a.Active[2] = false },
		"not in its ISR":                    func(_ *Audit, p *Partition, _ *promises) { p.ISR = []int32{3} },
		"although broker 2 is alive":        func(_ *Audit, p *Partition, _ *promises) { p.Leader = -1 },
		"still has broker 1, which is gone": func(_ *Audit, p *Partition, _ *promises) { p.ISR = p.Replicas },
		"1 is gone, but has not been":       func(a *Audit, _ *Partition, _ *promises) { a.Active[1] = true },
		"image of broker 2 differs":         func(a *Audit, _ *Partition, _ *promises) { a.Digests["2"] = "stale" },
		"broker 2 differs from the store's": func(a *Audit, _ *Partition, _ *promises) { clear(a.Digests) },
		"has lost topic t":                  func(a *Audit, _ *Partition, _ *promises) { clear(a.Topics) },
		"has 2 topics, not 1":               func(a *Audit, _ *Partition, _ *promises) { a.Topics["zombie"] = a.Topics["t"] },
		"has 1 partitions, not 2":           func(_ *Audit, _ *Partition, p *promises) { p.topology.Topics[0].Assignment.Append(1) },
		"has the replicas [2 1 3]":          func(_ *Audit, p *Partition, _ *promises) { p.Replicas = []int32{2, 1, 3} },
		"epoch is 4, and must be at least":  func(_ *Audit, _ *Partition, p *promises) { p.epoch++ },
		"lost 1 of 2 acknowledged changes":  func(_ *Audit, p *Partition, _ *promises) { p.Epoch-- },
		"just before the fault":             func(a *Audit, _ *Partition, _ *promises) { a.Write-- },
	} {
		p := &Partition{Leader: 2, Replicas: []int32{1, 2, 3}, ISR: []int32{2, 3}, Epoch: 1}
		a := &Audit{
			Epoch: 4, Write: 7, Active: map[int32]bool{1: false, 2: true, 3: true}, Topics: onePartition(p),
			Digest: "d", Digests: map[string]string{"2": "d"},
		}
		promised := &promises{topology: oneTopic(1, 2, 3), epoch: 4, write: 7, partitionWrites: 2}
		plant(a, p, promised)
		wantError(t, errors.Join(promised.check(a), a.Check([]Member{{Name: "2", IDs: []int32{2, 3}}})), want)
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
