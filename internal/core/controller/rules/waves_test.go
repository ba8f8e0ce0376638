package rules_test

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/kctl/kctl/internal/core/controller/rules"
)

// A wave counts the partitions that one commit reads and writes.
type wave struct{ reads, writes int }

// commitInWaves commits a rule as the controller of a mode with waves does.
func (c *cluster) commitInWaves(rule rules.Rule) []wave {
	d := rules.DecideInWaves(c.img, c.policy, rule)
	waves := []wave{{reads: len(d.Rereads()), writes: d.Batch().PartitionsChanged()}}
	c.apply(d.Batch().Chunks())
	if d.Unfinished() {
		waves = append(waves, c.commitInWaves((*rules.Decision).Settle)...)
	}
	return waves
}

func TestWavesReachTheSameImageAsAPlainDecision(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		plain := fiveBrokers(t, 0, 0)
		for replicas := 1; replicas <= 3; replicas++ {
			plain.commit(plain.create(fmt.Sprint("topic-", replicas), 10, replicas))
		}
		inWaves := plain.clone()

		for range rapid.IntRange(1, 8).Draw(t, "steps") {
			id := rapid.Int32Range(1, 5).Draw(t, "broker")
			events := []rules.Rule{expire(id), plain.shutDown(id), plain.unfence(id), unregister(id)}
			rule := rapid.SampledFrom(events).Draw(t, "rule")

			plain.commit(rule)
			inWaves.commitInWaves(rule)
			if !bytes.Equal(inWaves.img.Digest(), plain.img.Digest()) {
				t.Fatalf("the images differ")
			}
		}
	})
}

// The counts are those of Kafka 3.9's controller, as ZooKeeper sees them.
func TestWavesReadAndWriteAsKafkaDoesOnZooKeeper(t *testing.T) {
	c := fiveBrokers(t, 1, 100)
	load := c.img.Loads()[1]
	led := load.Leaderships
	held := load.Replicas
	followed := held - led
	check := func(what string, got []wave, want ...wave) {
		t.Helper()
		if !slices.Equal(got, want) {
			t.Errorf("%s takes %+v, want %+v", what, got, want)
		}
	}

	check("a crash", c.clone().commitInWaves(expire(1)),
		wave{reads: led, writes: led},
		wave{reads: held, writes: followed})
	check("a shutdown", c.commitInWaves(c.shutDown(1)),
		wave{reads: led, writes: led},
		wave{reads: followed, writes: followed})
	check("its release", c.commitInWaves(c.release(1)), wave{})
	check("the end of its session", c.commitInWaves(expire(1)), wave{reads: held})
	check("a creation", c.commitInWaves(c.create("new", 5, 3)), wave{writes: 5})
}
