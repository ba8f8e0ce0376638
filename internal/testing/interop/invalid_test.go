package interop_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func (p pair) invalidRequests(t *testing.T) {
	for name, what := range invalidSteps() {
		codes := p.answerAlike(t, name, what)
		if len(codes) == 0 {
			t.Errorf("%s: Kafka's answer has no code to compare", name)
		}
	}

	for _, name := range []string{"missing", "bad name", "with_dot"} {
		for i, what := range describeRequests(name) {
			p.answerAlike(t, fmt.Sprintf("read %d of %q", i, name), what)
		}
	}

	for key, values := range configValues() {
		var topics []newTopic
		for i, value := range values {
			topics = append(topics, configured(counted(fmt.Sprint("config-", i), 1, 1), key, &value))
		}
		p.answerAlike(t, fmt.Sprintf("%s from %.20q", key, values), validate(topics...))
	}
	p.answerAlike(t, "each of Kafka's configs, at its default", validate(topicForEachConfig(t, p.kafka)...))

	p.agree(t, "nothing has changed", elect(preferred, "wide", 0),
		"wide/0 leader=1")
}

func topicForEachConfig(t *testing.T, kafka *side) []newTopic {
	resources, err := kadm.NewClient(kafka.live[1]).DescribeTopicConfigs(withTimeout(t), "wide")
	must(t, err)
	var topics []newTopic
	for _, c := range resources[0].Configs {
		topics = append(topics, configured(counted(c.Key, 1, 1), c.Key, c.Value))
	}
	return topics
}

// configValues returns values to try for each config, some valid and some not.
func configValues() map[string][]string {
	numbers := []string{
		"-3", "-2", "-1", "0", "1", "3", "4", "13", "23", "1048575", "1048576", "2147483648",
		" 5 ", "", "1.5", "x",
	}
	values := map[string][]string{
		uncleanKey:    {"true", "TRUE", " false ", "yes", ""},
		"preallocate": {"true", "1"},
		"cleanup.policy": {
			"compact", "compact, delete", "delete,delete", "", "shred", "delete compact", "delete,",
		},
		"compression.type":          {"zstd", "ZSTD", "none"},
		"message.timestamp.type":    {"LogAppendTime", "now"},
		"min.cleanable.dirty.ratio": {"0", "0.5", "1", "1.1", "-1", "x"},
		throttledKey:                {"*", "", "0:1,1:2", "0:1, 1:2", "0", "0:1:2", "*,0:1", "x"},
		"internal.segment.bytes":    {"1", "-1", "x"},
		"message.format.version":    {"3.0"},
		"no.such.config":            {"1"},
	}

	numericKeys := []string{
		"min.insync.replicas",
		"segment.ms", "segment.bytes", "segment.index.bytes", "segment.jitter.ms",
		"flush.messages", "flush.ms",
		"max.compaction.lag.ms", "min.compaction.lag.ms",
		"delete.retention.ms", "file.delete.delay.ms",
		"index.interval.bytes", "max.message.bytes",
		"message.timestamp.before.max.ms", "message.timestamp.after.max.ms",
		"retention.ms", "retention.bytes", "local.retention.ms", "local.retention.bytes",
		"compression.gzip.level", "compression.lz4.level", "compression.zstd.level",
		"remote.copy.lag.ms", "remote.copy.lag.bytes",
		"max.decompressed.message.bytes",
	}
	for _, key := range numericKeys {
		values[key] = numbers
	}
	values["max.decompressed.message.bytes"] = append([]string{"2147483639", "2147483640"}, numbers...)
	return values
}

// invalidSteps returns, by name, requests that change nothing, most of them because a cluster must refuse them.
func invalidSteps() map[string]step {
	steps := invalidCreations()
	maps.Copy(steps, invalidGrowths())
	maps.Copy(steps, invalidDeletions())
	maps.Copy(steps, invalidClusterRequests())
	maps.Copy(steps, invalidElections())
	maps.Copy(steps, invalidReassignments())
	maps.Copy(steps, invalidConfigChanges())
	return steps
}

func invalidCreations() map[string]step {
	withCounts := topic("both", "1:2")
	withCounts.NumPartitions = 1
	withCounts.ReplicationFactor = 2

	return map[string]step{
		"create with bad names": create(
			counted("", 1, 1),
			counted(".", 1, 1),
			counted("..", 1, 1),
			counted("a b", 1, 1),
			counted("é", 1, 1),
			counted(strings.Repeat("x", 250), 1, 1),
			counted("__cluster_metadata", 1, 1),
		),
		"create what exists or collides": create(counted("wide", 1, 1), counted("with_dot", 1, 1)),
		"create one name twice":          create(counted("twice", 1, 1), counted("twice", 2, 1)),
		"create with bad counts": create(
			counted("p0", 0, 1),
			counted("p-2", -2, 1),
			counted("r0", 1, 0),
			counted("r-2", 1, -2),
			counted("r5", 1, 5),
			counted("both0", 0, 0),
			counted("p0r5", 0, 5),
		),
		"create with two mistakes": create(
			counted("pairs", 0, 0),
			counted("a b", 0, 0),
			configured(counted("single", 1, 1), "no.such", new("1")),
			configured(counted("r0", 1, 0), "no.such", new("1")),
			configured(topic("unknown", "99"), "no.such", new("1")),
		),
		"create with bad assignments": create(
			topic("unknown", "1:99"),
			topic("negative", "1:-1"),
			topic("repeated", "1:1"),
			topic("uneven", "1:2,1"),
			topic("empty", ""),
			numbered(topic("gap", "1,2"), 0, 2),
			numbered(topic("from1", "1"), 1),
			numbered(topic("again", "1,2"), 0, 0),
			withCounts,
		),
		"create with a null config":  create(configured(counted("null", 1, 1), "retention.ms", nil)),
		"create too many partitions": create(counted("huge", 2_000_000_000, 1), counted("a b", 1, 1)),
		"validate only": validate(
			counted("fine", -1, -1),
			counted(strings.Repeat("x", 249), 2, 4),
			counted("wide", 1, 1),
		),
	}
}

func invalidGrowths() map[string]step {
	return map[string]step{
		"grow to no more": growAll(
			growth("wide", 6),
			growth("pairs", 1),
			growth("single", -1),
			growth("missing", 2),
			growth("a b", 2),
		),
		"grow one topic twice": growAll(growth("wide", 7), growth("wide", 8)),
		"grow with bad assignments": growAll(
			growth("wide", 8, brokers("1:2:3")),
			growth("pairs", 4, brokers("1")),
			growth("single", 4, brokers("99")),
			growth("lossy", 3, brokers("1:1")),
		),
		"grow, validating only": validateGrowth(growth("wide", 7)),
	}
}

func invalidDeletions() map[string]step {
	return map[string]step{
		"delete what is missing": remove("missing", "a b", "", "with_dot"),
		"delete one name twice":  remove("wide", "wide"),
		"delete an unknown id":   removeAll(kmsg.DeleteTopicsRequestTopic{TopicID: [16]byte{7}}),
		"delete by name and id":  removeAll(kmsg.DeleteTopicsRequestTopic{Topic: new("wide"), TopicID: [16]byte{7}}),
		"delete by neither":      removeAll(kmsg.DeleteTopicsRequestTopic{}),
	}
}

func invalidClusterRequests() map[string]step {
	byID := kmsg.NewPtrMetadataRequest()
	byID.Topics = []kmsg.MetadataRequestTopic{{TopicID: [16]byte{7}}}

	const controllerEndpoints = 2
	controllers := kmsg.NewPtrDescribeClusterRequest()
	controllers.EndpointType = controllerEndpoints

	strayCursor := kmsg.NewPtrDescribeTopicPartitionsRequest()
	strayCursor.Topics = []kmsg.DescribeTopicPartitionsRequestTopic{{Topic: "wide"}}
	strayCursor.Cursor = &kmsg.DescribeTopicPartitionsRequestCursor{Topic: "pairs"}

	return map[string]step{
		"describe an unknown id":   send(byID),
		"page from a stray cursor": send(strayCursor),
		"describe the controllers": send(controllers),
		"unregister a stranger":    unregister(99),
	}
}

func invalidElections() map[string]step {
	return map[string]step{
		"elect needlessly":         elect(preferred, "wide", 0, 6, -1),
		"elect uncleanly for none": elect(unclean, "wide", 0, 99),
		"elect in a missing topic": elect(preferred, "missing", 0),
	}
}

func invalidReassignments() map[string]step {
	return map[string]step{
		"reassign badly": reassign("wide",
			targets{0: "", 1: "1:1", 2: "1:99", 3: "-1", 4: "cancel", 99: "1", -1: "1"}),
		"reassign a missing topic": reassign("missing", targets{0: "1", 1: "cancel"}),
		"reassign to the same":     reassign("wide", targets{0: "1:2:3"}),
		"change a kept factor": reassignKeepingFactor("wide",
			targets{0: "1:2", 1: "1:2:3:4", 2: "", 3: "cancel", 4: "1:99"}),
	}
}

func invalidConfigChanges() map[string]step {
	return map[string]step{
		"configure a missing topic":   configure("missing", set("retention.ms", "1")),
		"configure a bad name":        configure("a b", set("retention.ms", "1")),
		"set an unknown config":       configure("wide", set("no.such", "1")),
		"set a bad value":             configure("wide", set("retention.ms", "soon")),
		"set a config twice":          configure("wide", set("retention.ms", "1"), set("retention.ms", "2")),
		"set null":                    configure("wide", edit{Name: "retention.ms"}),
		"unset an unknown config":     configure("wide", unset("no.such")),
		"append to a number":          configure("wide", appendTo("retention.ms", "1")),
		"append a bad policy":         configure("wide", appendTo("cleanup.policy", "shred")),
		"append two words":            configure("wide", appendTo("cleanup.policy", "delete compact")),
		"append to an unknown config": configure("wide", appendTo("no.such", "1")),
		"cross the compaction lags": configure("wide",
			set("min.compaction.lag.ms", "9"), set("max.compaction.lag.ms", "5")),
		"describe a broker by a word": send(configsRequest(kmsg.ConfigResourceTypeBroker, "first")),
		"replace with a bad value":    replaceConfig("wide", "retention.ms", new("soon")),
		"replace with null":           replaceConfig("wide", "retention.ms", nil),
		"replace in a missing one":    replaceConfig("missing", "retention.ms", new("1")),
	}
}
