package controller

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/metadata"
)

// Collectors returns the manager's metrics.
func (m *EventManager) Collectors() []prometheus.Collector {
	return []prometheus.Collector{
		m.queueTime,
		m.stateTime,
		gauge("state", "What the controller is doing, by Kafka's numbers; 0 is idle.",
			func() int64 { return int64(m.State()) }),
		gauge("event_queue_size", "Events that wait in the queue.",
			func() int64 { return int64(m.Size()) }),
	}
}

// Collectors returns the controller's metrics. Those about metadata come from committed records.
func (c *Controller) Collectors() []prometheus.Collector {
	return append(c.events.Collectors(),
		gauge("active", "1 on the active controller, 0 on a standby.", c.activeMetric),
		gauge("epoch", "The epoch of this node's present or last term.", c.epochMetric),
		gauge("applied_offset", "The sequence number of the last chunk applied.",
			func() int64 { return c.state.Position().Seq }),
		counter("terms_total", "Times that this node became the active controller.", c.terms.Load),
		counter("stale_epoch_refusals_total", "Its commits and pushes that were refused for an old epoch.", c.refused.Load),
		c.commitWaitGauge(),

		c.imageGauge("topics", "Topics.", (*metadata.Image).TopicCount),
		c.imageGauge("partitions", "Partitions.",
			func(img *metadata.Image) int { return img.Tally().Partitions }),
		c.imageGauge("offline_partitions", "Partitions without a leader.",
			func(img *metadata.Image) int { return img.Tally().Offline }),
		c.imageGauge("under_replicated_partitions", "Partitions with a replica out of the ISR.",
			func(img *metadata.Image) int { return img.Tally().UnderReplicated }),
		c.imageGauge("imbalanced_partitions", "Partitions not led by their preferred replica.",
			func(img *metadata.Image) int { return img.Tally().Imbalanced }),
		c.imageGauge("active_brokers", "Brokers that are not fenced.", unfencedBrokers),
		c.imageGauge("fenced_brokers", "Brokers that are fenced.", fencedBrokers),
	)
}

func (c *Controller) commitWaitGauge() prometheus.Collector {
	opts := prometheus.GaugeOpts{
		Name: "kctl_controller_commit_wait_seconds",
		Help: "How long the present commit has made no progress; 0 between commits.",
	}
	return prometheus.NewGaugeFunc(opts, func() float64 { return c.opts.Core.commits.waited().Seconds() })
}

func (c *Controller) isActive() bool {
	now, _ := c.role.Get()
	return now.term != nil
}

func (c *Controller) activeMetric() int64 {
	if c.isActive() {
		return 1
	}
	return 0
}

func (c *Controller) epochMetric() int64 {
	now, _ := c.role.Get()
	return now.epoch
}

// imageGauge returns a gauge of something that is counted in the image.
func (c *Controller) imageGauge(name, help string, count func(*metadata.Image) int) prometheus.Collector {
	return gauge(name, help, func() int64 {
		// The image of a standby is out of date, unless the standby follows a log.
		if !c.isActive() && !c.opts.Pull {
			return 0
		}
		var n int
		c.state.Read(func(img *metadata.Image, _ backend.Position) {
			n = count(img)
		})
		return int64(n)
	})
}

func fencedBrokers(img *metadata.Image) int {
	n := 0
	for _, b := range img.Brokers() {
		if b.Fenced {
			n++
		}
	}
	return n
}

func unfencedBrokers(img *metadata.Image) int { return len(img.Brokers()) - fencedBrokers(img) }

func gauge(name, help string, value func() int64) prometheus.Collector {
	opts := prometheus.GaugeOpts{Name: "kctl_controller_" + name, Help: help}
	return prometheus.NewGaugeFunc(opts, func() float64 { return float64(value()) })
}

func counter(name, help string, value func() int64) prometheus.Collector {
	opts := prometheus.CounterOpts{Name: "kctl_controller_" + name, Help: help}
	return prometheus.NewCounterFunc(opts, func() float64 { return float64(value()) })
}
