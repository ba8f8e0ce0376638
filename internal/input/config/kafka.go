package config

import (
	"cmp"
	"time"

	"github.com/kctl/kctl/internal/input/serverprops"
)

// Kafka is about real Kafka as a bench target.
type Kafka struct {
	// Home is the Kafka installation to run, if not the one that kctl finds.
	Home string `key:"home,path"`
	// Heap is each Kafka server's heap, such as `4g`; by default it follows the size.
	Heap string `key:"heap"`
	// KRaftOn39 runs KRaft on Kafka 3.9, which is the release of the ZooKeeper side.
	KRaftOn39 bool `key:"kraft_on_3_9"`

	// Properties is your brokers' server.properties, for the timers and whatever else bears on a recovery.
	Properties string `key:"properties,path"`
	// KRaftProperties is the same for KRaft; by default the KRaft side takes what it can from `properties`.
	KRaftProperties string `key:"kraft_properties,path"`

	// WholePartitions is the size of the whole clusters in `kctl migration`; by default the largest that fits.
	WholePartitions int `key:"whole_partitions,optional"`

	// ProducerRate is how many messages a second each watched partition of a whole cluster gets: up to 1,000, or none.
	ProducerRate int `key:"producer_rate"`
	// Acks is the producers' `all` or `1`. With `1` they are not idempotent, and a fault can lose or double messages.
	Acks Acks `key:"acks"`
	// DeliveryTimeout is the producers' `delivery.timeout.ms`. Slower sends are counted, and not given up.
	DeliveryTimeout time.Duration `key:"delivery_timeout"`

	// OwnTimers says that Kafka's timers do not follow from the failure timeout: see [Stock].
	OwnTimers bool `key:"-"`
	// Files has each side's properties, once [Config.ReadProperties] has read them.
	Files map[serverprops.Side]serverprops.File `key:"-"`
}

// Acks says whose acknowledgement a producer waits for.
type Acks string

// The values of kafka.acks.
const (
	AcksAll    Acks = "all"
	AcksLeader Acks = "1"
)

const maxProducerRate = 1000

func (c *Config) checkKafka() error {
	check := rangeChecker{config: c}
	check.count("kafka.producer_rate", c.Kafka.ProducerRate, 0, maxProducerRate)
	check.duration("kafka.delivery_timeout", c.Kafka.DeliveryTimeout, time.Millisecond, maxDuration)
	if c.IsSet("kafka.whole_partitions") {
		check.count("kafka.whole_partitions", c.Kafka.WholePartitions, 1, maxCount)
	}
	if c.Kafka.Acks != AcksAll && c.Kafka.Acks != AcksLeader {
		check.refuse("kafka.acks", "must be all or 1, not %q", c.Kafka.Acks)
	}
	if c.Kafka.KRaftOn39 && c.Kafka.Home != "" {
		check.refuse("kafka.kraft_on_3_9", "runs the release that kctl fetches, so leave out kafka.home")
	}
	return check.err
}

// ReadProperties reads each file once, since it may be a pipe.
func (c *Config) ReadProperties() error {
	current, err := readProperties(c.Kafka.Properties)
	if err != nil {
		return c.Errorf("kafka.properties", "%v", err)
	}
	planned, err := readProperties(c.Kafka.KRaftProperties)
	if err != nil {
		return c.Errorf("kafka.kraft_properties", "%v", err)
	}

	c.Kafka.Files = map[serverprops.Side]serverprops.File{}
	if current != nil {
		c.Kafka.Files[serverprops.ZooKeeper] = current.For(serverprops.ZooKeeper)
	}
	if forKRaft := cmp.Or(planned, current); forKRaft != nil {
		c.Kafka.Files[serverprops.KRaft] = forKRaft.For(serverprops.KRaft)
	}
	return nil
}

// readProperties returns nil for an empty path.
func readProperties(path string) (*serverprops.File, error) {
	if path == "" {
		return nil, nil
	}
	return serverprops.Read(path)
}
