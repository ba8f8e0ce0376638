package topicconfig

import "math"

// UncleanElection is the only config with an effect. The others are about messages, and are kept for Kafka's tools.
const UncleanElection = "unclean.leader.election.enable"

const (
	minCompactionLag = "min.compaction.lag.ms"
	maxCompactionLag = "max.compaction.lag.ms"
	maxLong          = "9223372036854775807"
)

// definitions is what Kafka 4.4.0 has, sorted by name, and never changes.
// The interop suite compares it with real Kafka.
var definitions = []Config{
	{Name: "cleanup.policy", Default: "delete", Synonym: "log.cleanup.policy", takes: cleanupPolicies()},
	{Name: "compression.gzip.level", Default: "-1", Synonym: "compression.gzip.level", takes: gzipLevels()},
	{Name: "compression.lz4.level", Default: "9", Synonym: "compression.lz4.level", takes: ints(1, 17)},
	{
		Name:    "compression.type",
		Default: "producer",
		Synonym: "compression.type",
		takes:   oneOf("producer", "uncompressed", "gzip", "snappy", "lz4", "zstd"),
	},
	{Name: "compression.zstd.level", Default: "3", Synonym: "compression.zstd.level", takes: ints(-131072, 22)},
	{
		Name:    "delete.retention.ms",
		Default: "86400000",
		Synonym: "log.cleaner.delete.retention.ms",
		takes:   longsFrom(0),
	},
	{Name: "errors.deadletterqueue.group.enable", Default: "false", takes: booleans()},
	{Name: "file.delete.delay.ms", Default: "60000", Synonym: "log.segment.delete.delay.ms", takes: longsFrom(0)},
	{Name: "flush.messages", Default: maxLong, Synonym: "log.flush.interval.messages", takes: longsFrom(1)},
	{Name: "flush.ms", Default: maxLong, takes: longsFrom(0)},
	{Name: "follower.replication.throttled.replicas", takes: throttledReplicas()},
	{Name: "index.interval.bytes", Default: "4096", Synonym: "log.index.interval.bytes", takes: intsFrom(0)},
	{Name: "internal.segment.bytes", Internal: true, takes: intsFrom(math.MinInt32)},
	{Name: "leader.replication.throttled.replicas", takes: throttledReplicas()},
	{Name: "local.retention.bytes", Default: "-2", Synonym: "log.local.retention.bytes", takes: longsFrom(-2)},
	{Name: "local.retention.ms", Default: "-2", Synonym: "log.local.retention.ms", takes: longsFrom(-2)},
	{Name: maxCompactionLag, Default: maxLong, Synonym: "log.cleaner.max.compaction.lag.ms", takes: longsFrom(1)},
	{
		Name:    "max.decompressed.message.bytes",
		Default: "2147483639",
		Synonym: "max.decompressed.message.bytes",
		takes:   ints(1, 2147483639),
	},
	{Name: "max.message.bytes", Default: "1048588", Synonym: "message.max.bytes", takes: intsFrom(0)},
	{
		Name:    "message.timestamp.after.max.ms",
		Default: "3600000",
		Synonym: "log.message.timestamp.after.max.ms",
		takes:   longsFrom(0),
	},
	{
		Name:    "message.timestamp.before.max.ms",
		Default: maxLong,
		Synonym: "log.message.timestamp.before.max.ms",
		takes:   longsFrom(0),
	},
	{
		Name:    "message.timestamp.type",
		Default: "CreateTime",
		Synonym: "log.message.timestamp.type",
		takes:   oneOf("CreateTime", "LogAppendTime"),
	},
	{Name: "min.cleanable.dirty.ratio", Default: "0.5", Synonym: "log.cleaner.min.cleanable.ratio", takes: ratios()},
	{Name: minCompactionLag, Default: "0", Synonym: "log.cleaner.min.compaction.lag.ms", takes: longsFrom(0)},
	{Name: "min.insync.replicas", Default: "1", Synonym: "min.insync.replicas", takes: intsFrom(1)},
	{Name: "preallocate", Default: "false", Synonym: "log.preallocate", takes: booleans()},
	{Name: "remote.copy.lag.bytes", Default: "-1", Synonym: "log.remote.copy.lag.bytes", takes: longsFrom(-1)},
	{Name: "remote.copy.lag.ms", Default: "0", Synonym: "log.remote.copy.lag.ms", takes: longsFrom(-1)},
	{Name: "remote.log.copy.disable", Default: "false", takes: booleans()},
	{Name: "remote.log.delete.on.disable", Default: "false", takes: booleans()},
	{Name: "remote.storage.enable", Default: "false", takes: booleans()},
	{Name: "retention.bytes", Default: "-1", Synonym: "log.retention.bytes", takes: longsFrom(math.MinInt64)},
	{Name: "retention.ms", Default: "604800000", takes: longsFrom(-1)},
	{Name: "segment.bytes", Default: "1073741824", Synonym: "log.segment.bytes", takes: intsFrom(1 << 20)},
	{Name: "segment.index.bytes", Default: "10485760", Synonym: "log.index.size.max.bytes", takes: intsFrom(4)},
	{Name: "segment.jitter.ms", Default: "0", takes: longsFrom(0)},
	{Name: "segment.ms", Default: "604800000", takes: longsFrom(1)},
	{Name: UncleanElection, Default: "false", Synonym: UncleanElection, takes: booleans()},
}
