package rules_test

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/controller/rules"
	"github.com/kctl/kctl/internal/core/metadata"
)

func TestPlacementSpreadsOverRacksAndPrefersUnfencedBrokers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		brokers := []metadata.Broker{{ID: 0, Rack: "a"}}
		for id := range rapid.Int32Range(0, 11).Draw(t, "more brokers") {
			state := rapid.SampledFrom([]string{"active", "active", "fenced", "draining"}).Draw(t, "state")
			rack := rapid.SampledFrom([]string{"", "a", "b", "c"}).Draw(t, "rack")
			brokers = append(brokers, metadata.Broker{ID: id + 1, Rack: rack, Fenced: state == "fenced", Draining: state == "draining"})
		}
		usable := slices.DeleteFunc(slices.Clone(brokers), func(b metadata.Broker) bool { return b.Draining })
		racks := map[string]bool{}
		for _, b := range usable {
			racks[b.Rack] = true
		}
		placer, replicas := rules.NewPlacer(brokers), rapid.IntRange(1, len(usable)).Draw(t, "replicas")
		if placer.Check(replicas) != nil || placer.Check(len(usable)+1).GetCode() != api.InvalidReplicationFactor {
			t.Fatalf("%d brokers are usable, but the placer thinks otherwise", len(usable))
		}
		topic := metadata.TopicID(rapid.SliceOfN(rapid.Byte(), 16, 16).Draw(t, "id"))
		for _, list := range placer.Place(topic, 0, 30, replicas) {
			used := map[string]bool{}
			for place, id := range list {
				b := brokers[id]
				if used[b.Rack] = true; b.Draining || place == 0 && b.Fenced || slices.Contains(list[:place], id) {
					t.Fatalf("%v has %+v in place %d", list, b, place)
				}
				for _, other := range usable {
					if b.Fenced && other.Active() && other.Rack == b.Rack && !slices.Contains(list, other.ID) {
						t.Fatalf("%v has the fenced broker %d rather than %d", list, id, other.ID)
					}
				}
			}
			if len(list) != replicas || len(used) != min(replicas, len(racks)) {
				t.Fatalf("%v covers %d of %d racks", list, len(used), len(racks))
			}
		}
	})
}

// Which broker of a rack leads is even only on average, so the topic's id is fixed.
func TestPlacementOnEqualRacksIsEvenAndRepeatable(t *testing.T) {
	const rounds = 1000
	for shape := range 16 {
		racks, each := 1+shape/4, 1+shape%4
		var brokers []metadata.Broker
		for id := range racks * each {
			brokers = append(brokers, metadata.Broker{ID: int32(id), Rack: fmt.Sprint(id % racks)})
		}
		replicas, placer := min(3, len(brokers)), rules.NewPlacer(brokers)
		place := func() (all []int32) {
			for _, list := range placer.Place(metadata.TopicID{1}, 0, int32(rounds*len(brokers)), replicas) {
				all = append(all, list...)
			}
			return all
		}
		all, leads, holds := place(), map[int32]int{}, map[int32]int{}
		if !slices.Equal(all, place()) {
			t.Fatal("the same topic was placed in two ways")
		}
		for i, id := range all {
			if holds[id]++; i%replicas == 0 {
				leads[id]++
			}
		}
		for _, b := range brokers {
			if leads[b.ID] < rounds*8/10 || holds[b.ID] < rounds*replicas*9/10 {
				t.Fatalf("on %d racks the brokers lead %v and hold %v", racks, leads, holds)
			}
		}
	}
}

func TestPartitionWithFPlusOneReplicasKeepsALeaderThroughFLosses(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c, f := fiveBrokers(t, 0, 0), rapid.IntRange(0, 4).Draw(t, "f")
		c.commit(c.create(rapid.StringMatching("[a-z]{8}").Draw(t, "name"), 20, f+1))
		for _, id := range rapid.Permutation([]int32{1, 2, 3, 4, 5}).Draw(t, "order")[:f] {
			c.commit(rapid.SampledFrom([]func(*rules.Decision){
				expire(id), c.heartbeat(id, true), func(d *rules.Decision) { d.Unregister(id) },
			}).Draw(t, "loss"))
			for _, p := range c.img.TopicsByName()[0].Partitions() {
				if !c.img.Active(p.Leader()) {
					t.Fatalf("after losing broker %d: %+v", id, p)
				}
			}
		}
	})
}

func (c *cluster) settle() {
	for wrote := true; wrote; {
		wrote = !c.commit((*rules.Decision).Settle).Empty()
	}
}

// KAFKA-14204. The simulation cuts small batches at every record; these are cut where they must be.
func TestEveryPrefixOfASplitBatchIsValidAndIsFinishedOrAborted(t *testing.T) {
	base := newCluster(t)
	base.start(1, "")
	base.start(2, "")
	check := func(name string, rule func(*rules.Decision), finishes bool) {
		before, chunks := base.clone(), base.commit(rule).Chunks()
		if len(chunks) < 2 {
			t.Fatalf("%s fits one chunk", name)
		}
		want := before.img.Digest()
		if finishes {
			want = base.img.Digest()
		}
		for n := 1; n < len(chunks); n++ {
			c := before.clone()
			c.apply(chunks[:n])
			if b, _ := c.img.Broker(1); b.Fenced || !c.img.Unsettled() || c.img.Tally().Partitions != before.img.Tally().Partitions {
				t.Errorf("%s: after %d chunks the broker is %+v, and clients see %+v", name, n, b, c.img.Tally())
			}
			if c.settle(); !bytes.Equal(c.img.Digest(), want) {
				t.Errorf("%s: %d chunks settled half way", name, n)
			}
		}
	}
	check("creating", base.create("big", 110_000, 2), false)
	check("fencing", expire(1), true)
}

func TestAutomaticPassMakesAtMostAThousandChanges(t *testing.T) {
	c := newCluster(t)
	c.start(1, "")
	c.start(2, "")
	c.commit(expire(2))
	c.commit(c.create("orders", 1500, 2))
	c.commit(c.heartbeat(2, false))
	// Broker 2 is in sync everywhere, and leads in place of the preferred replica.
	orders, b := c.img.Topic("orders"), metadata.NewBatch(c.img)
	for index := range orders.Count {
		b.SetLeadership(&orders.ID, index, &metadata.Leadership{ISR: 3, LeaderPlace: 1})
	}
	c.apply(b.Chunks())

	got := map[int]bool{}
	for range 3 {
		var more bool
		changed := c.commit(func(d *rules.Decision) { more = d.Maintain(true) }).PartitionsChanged()
		got[changed] = more
	}
	if want := map[int]bool{1000: true, 500: false, 0: false}; !maps.Equal(got, want) {
		t.Errorf("the passes, by their changes, asked for more: %v", got)
	}
}

func TestShutdownAllocatesNothingPerPartitionOrTopic(t *testing.T) {
	allocations := func(topics int) float64 {
		c := fiveBrokers(t, topics, 100)
		return testing.AllocsPerRun(3, func() {
			if b := c.batch(c.heartbeat(1, true)); b.PartitionsChanged() < topics*50 || len(b.Chunks()) != 1 {
				t.Fatalf("%d partitions changed, in %d chunks", b.PartitionsChanged(), len(b.Chunks()))
			}
		})
	}
	// The one buffer doubles a few more times.
	if small, large := allocations(2), allocations(200); large > small+20 {
		t.Errorf("a shutdown makes %v allocations at 200 partitions, and %v at 20,000", small, large)
	}
}
