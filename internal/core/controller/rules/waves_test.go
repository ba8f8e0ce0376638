package rules_test

import (
	"bytes"
	"fmt"
	"testing"

	"pgregory.net/rapid"

	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/controller/rules"
)

// waves commits a rule as the leader does, and returns the reads and writes of partitions in each wave.
func (c *cluster) waves(rule func(*rules.Decision)) (work [][2]int) {
	for more := true; more; rule = (*rules.Decision).Settle {
		b := c.commit(func(d *rules.Decision) { rule(d); more = d.Unfinished() })
		work = append(work, [2]int{len(b.Rereads()), b.PartitionsChanged()})
	}
	return work
}

func TestWavesEndWhereOneDecisionDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		plain := fiveBrokers(t, 0, 0)
		for replicas := 1; replicas <= 3; replicas++ {
			plain.commit(plain.create(fmt.Sprint("topic-", replicas), 10, replicas))
		}
		waved := plain.clone()
		waved.policy.Waves = true
		for range rapid.IntRange(1, 8).Draw(t, "steps") {
			id := rapid.Int32Range(1, 5).Draw(t, "broker")
			rule := rapid.SampledFrom([]func(*rules.Decision){
				expire(id), plain.heartbeat(id, true), plain.heartbeat(id, false), func(d *rules.Decision) { d.Unregister(id) },
			}).Draw(t, "rule")
			if reads := plain.commit(rule).Rereads(); reads != nil {
				t.Fatalf("a mode without waves rereads %v", reads)
			}
			if waved.waves(rule); !bytes.Equal(waved.img.Digest(), plain.img.Digest()) {
				t.Fatalf("the images differ")
			}
		}
	})
}

// The counts are those of Kafka 3.9's controller, as ZooKeeper sees them.
func TestWavesReadAndWriteAsKafkaDoesOnZooKeeper(t *testing.T) {
	c := fiveBrokers(t, 1, 100)
	c.policy.Waves = true
	led, held := 0, 0
	for _, p := range c.img.Topic("topic-0").Partitions() {
		if p.Place(1) >= 0 {
			held++
		}
		if p.Leader() == 1 {
			led++
		}
	}
	check := func(what string, got [][2]int, want ...[2]int) {
		if fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("%s reads and writes %v, want %v", what, got, want)
		}
	}
	crashed := c.clone()
	check("a crash", crashed.waves(expire(1)), [2]int{led, led}, [2]int{held, held - led})
	check("a shutdown", c.waves(c.heartbeat(1, true)), [2]int{led, led}, [2]int{held - led, held - led})
	b, _ := c.img.Broker(1)
	c.commit(func(d *rules.Decision) {
		d.Heartbeat(&api.HeartbeatRequest{Broker: 1, BrokerEpoch: b.Epoch, WantShutdown: true}, rules.Contact{Alive: true, DrainSeen: true})
	})
	check("the end of its session", c.waves(expire(1)), [2]int{held, 0})
}
