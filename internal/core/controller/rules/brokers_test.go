package rules_test

import (
	"bytes"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/kctl/kctl/internal/core/controller/rules"
	"github.com/kctl/kctl/internal/core/metadata"
)

func TestPartitionWithFPlusOneReplicasKeepsALeaderThroughFLosses(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := rapid.IntRange(0, 4).Draw(t, "f")
		name := rapid.StringMatching("[a-z]{8}").Draw(t, "name")
		c := fiveBrokers(t, 0, 0)
		c.commit(c.create(name, 20, f+1))

		order := rapid.Permutation([]int32{1, 2, 3, 4, 5}).Draw(t, "order")
		for _, id := range order[:f] {
			losses := []rules.Rule{expire(id), c.shutDown(id), unregister(id)}
			c.commit(rapid.SampledFrom(losses).Draw(t, "loss"))

			for _, p := range c.img.Topic(name).Partitions() {
				if !c.img.Active(p.Leader()) {
					t.Fatalf("after losing broker %d: %+v", id, p)
				}
			}
		}
	})
}

// settle does what a new controller does.
func (c *cluster) settle() {
	for {
		batch := c.commit((*rules.Decision).Settle)
		if batch.Empty() {
			return
		}
	}
}

// KAFKA-14204. The simulation cuts small batches at every record. These are large enough to be cut into chunks.
func TestEveryPrefixOfASplitBatchIsValidAndIsFinishedOrAborted(t *testing.T) {
	empty := newCluster(t)
	empty.start(1, 2)

	created := empty.clone()
	creation := created.commit(created.create("big", 110_000, 2)).Chunks()
	t.Run("a creation is aborted", func(t *testing.T) { checkPrefixes(t, empty, creation, empty) })

	fenced := created.clone()
	fencing := fenced.commit(expire(1)).Chunks()
	t.Run("a fencing is finished", func(t *testing.T) { checkPrefixes(t, created, fencing, fenced) })
}

// checkPrefixes lands each proper prefix of the chunks on a copy of before, and settles it.
func checkPrefixes(t *testing.T, before *cluster, chunks [][]byte, want *cluster) {
	if len(chunks) < 2 {
		t.Fatal("the batch fits one chunk")
	}
	for n := 1; n < len(chunks); n++ {
		c := before.clone()
		c.t = t
		c.apply(chunks[:n])
		if b, _ := c.img.Broker(1); b.Fenced || !c.img.Unsettled() {
			t.Errorf("after %d chunks the broker is %+v, and unsettled is %t", n, b, c.img.Unsettled())
		}
		if c.img.Tally().Partitions != before.img.Tally().Partitions {
			t.Errorf("after %d chunks clients see %+v", n, c.img.Tally())
		}

		c.settle()
		if !bytes.Equal(c.img.Digest(), want.img.Digest()) {
			t.Errorf("%d chunks settled half way", n)
		}
	}
}

func TestAutomaticPassMakesAtMostAThousandChanges(t *testing.T) {
	// Broker 1 is the preferred replica of every partition, since broker 2 is fenced when they are placed.
	c := newCluster(t)
	c.start(1, 2)
	c.commit(expire(2))
	c.commit(c.create("orders", 1500, 2))
	c.commit(c.unfence(2))

	// Broker 2 is in sync everywhere, and leads in its place.
	orders := c.img.Topic("orders")
	b := metadata.NewBatch(c.img)
	for index := range orders.Count {
		b.SetLeadership(&orders.ID, index, &metadata.Leadership{ISR: metadata.FirstN(2), LeaderPlace: 1})
	}
	c.apply(b.Chunks())

	type pass struct {
		changed int
		more    bool
	}
	got := make([]pass, 3)
	for i := range got {
		batch := c.commit(func(d *rules.Decision) {
			got[i].more = d.Maintain(rules.Maintenance{Rebalance: true})
		})
		got[i].changed = batch.PartitionsChanged()
	}
	want := []pass{{changed: 1000, more: true}, {changed: 500}, {changed: 0}}
	if !slices.Equal(got, want) {
		t.Errorf("the passes are %+v, want %+v", got, want)
	}
}

func TestShutdownAllocatesNothingPerPartitionOrTopic(t *testing.T) {
	allocations := func(topics int) float64 {
		c := fiveBrokers(t, topics, 100)
		return testing.AllocsPerRun(3, func() {
			b := c.batch(c.shutDown(1))
			if b.PartitionsChanged() < topics*50 || len(b.Chunks()) != 1 {
				t.Fatalf("%d partitions changed, in %d chunks", b.PartitionsChanged(), len(b.Chunks()))
			}
		})
	}

	small := allocations(2)
	large := allocations(200)
	// The larger batch doubles its one buffer a few more times.
	if large > small+20 {
		t.Errorf("a shutdown makes %v allocations at 200 partitions, and %v at 20,000", small, large)
	}
}
