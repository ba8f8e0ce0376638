package controller

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/metadata"
)

// Collectors returns the manager's metrics.
func (m *EventManager) Collectors() []prometheus.Collector {
	return []prometheus.Collector{
		m.queueTime, m.stateTime,
		gauge("state", "What the controller is doing, by Kafka's numbers; 0 is idle.", func() int64 { return int64(m.State()) }),
		gauge("event_queue_size", "Events that wait in the queue.", func() int64 { return int64(m.Size()) }),
	}
}

// Collectors returns the controller's metrics. Those about metadata come from committed records.
func (c *Controller) Collectors() []prometheus.Collector {
	return append(c.events.Collectors(),
		gauge("active", "1 on the active controller, 0 on a standby.", func() int64 {
			if _, err := c.activeReign(); err != nil {
				return 0
			}
			return 1
		}),
		gauge("epoch", "The epoch of this node's present or last term.", func() int64 {
			now, _ := c.role.Get()
			return now.epoch
		}),
		gauge("applied_offset", "The sequence number of the last chunk applied.", func() int64 { return c.opts.State.Position().Seq }),
		counter("terms_total", "Times that this node became the active controller.", c.terms.Load),
		counter("stale_epoch_refusals_total", "Its commits and pushes that were refused for an old epoch.", c.refused.Load),
		c.imageGauge("topics", "Topics.", (*metadata.Image).TopicCount),
		c.imageGauge("partitions", "Partitions.", func(img *metadata.Image) int { return img.Tally().Partitions }),
		c.imageGauge("offline_partitions", "Partitions without a leader.", func(img *metadata.Image) int { return img.Tally().Offline }),
		c.imageGauge("under_replicated_partitions", "Partitions with a replica out of the ISR.", func(img *metadata.Image) int { return img.Tally().UnderReplicated }),
		c.imageGauge("imbalanced_partitions", "Partitions not led by their preferred replica.", func(img *metadata.Image) int { return img.Tally().Imbalanced }),
		c.imageGauge("active_brokers", "Brokers that are not fenced.", func(img *metadata.Image) int { return countBrokers(img, false) }),
		c.imageGauge("fenced_brokers", "Brokers that are fenced.", func(img *metadata.Image) int { return countBrokers(img, true) }),
	)
}

// imageGauge reads 0 on a standby that does not follow a log, whose image is out of date.
func (c *Controller) imageGauge(name, help string, count func(*metadata.Image) int) prometheus.Collector {
	return gauge(name, help, func() (n int64) {
		if _, err := c.activeReign(); err == nil || c.opts.Pull {
			c.opts.State.Read(func(img *metadata.Image, _ backend.Position) { n = int64(count(img)) })
		}
		return n
	})
}

func countBrokers(img *metadata.Image, fenced bool) (n int) {
	for _, b := range img.Brokers() {
		if b.Fenced == fenced {
			n++
		}
	}
	return n
}

func gauge(name, help string, value func() int64) prometheus.Collector {
	return prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "kctl_controller_" + name, Help: help}, func() float64 { return float64(value()) })
}

func counter(name, help string, value func() int64) prometheus.Collector {
	return prometheus.NewCounterFunc(prometheus.CounterOpts{Name: "kctl_controller_" + name, Help: help}, func() float64 { return float64(value()) })
}
