package interop_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const throttledKey = "leader.replication.throttled.replicas"

func configsRequest(kind kmsg.ConfigResourceType, name string, keys ...string) *kmsg.DescribeConfigsRequest {
	req := kmsg.NewPtrDescribeConfigsRequest()
	req.Resources = []kmsg.DescribeConfigsRequestResource{{ResourceType: kind, ResourceName: name, ConfigNames: keys}}
	req.IncludeSynonyms = true
	return req
}

// atKafkasDefault is false for the one default that startKafka overrides, to have smaller indexes.
func atKafkasDefault(key string) bool { return key != "segment.index.bytes" }

// configs returns a line for each of a topic's configs, with all that the cluster says about that config.
func (s *side) configs(t *testing.T, name string, keys ...string) []string {
	t.Helper()
	req := configsRequest(kmsg.ConfigResourceTypeTopic, name, keys...)
	resp, err := req.RequestWith(withTimeout(t), s.broker(1))
	must(t, err)
	must(t, kerr.ErrorForCode(resp.Resources[0].ErrorCode))

	var lines []string
	for _, c := range resp.Resources[0].Configs {
		line := fmt.Sprintf("%s %s read-only=%t sensitive=%t", c.Name, c.ConfigType, c.ReadOnly, c.IsSensitive)
		if atKafkasDefault(c.Name) {
			line += fmt.Sprintf(" %q %s", *c.Value, c.Source)
		}
		for _, synonym := range c.ConfigSynonyms {
			if atKafkasDefault(c.Name) || synonym.Source == kmsg.ConfigSourceDefaultConfig {
				line += fmt.Sprintf(", %s %q %s", synonym.Name, *synonym.Value, synonym.Source)
			}
		}
		lines = append(lines, line)
	}
	slices.Sort(lines)
	return lines
}

// createdConfigs returns a line for each config in the reply to a creation.
func (s *side) createdConfigs(t *testing.T, topic newTopic) []string {
	t.Helper()
	req := kmsg.NewPtrCreateTopicsRequest()
	req.Topics = []newTopic{topic}
	resp, err := req.RequestWith(withTimeout(t), s.broker(1))
	must(t, err)
	must(t, kerr.ErrorForCode(resp.Topics[0].ErrorCode))

	var lines []string
	for _, c := range resp.Topics[0].Configs {
		if atKafkasDefault(c.Name) {
			lines = append(lines, fmt.Sprintf("%s %q source=%d read-only=%t", c.Name, *c.Value, c.Source, c.ReadOnly))
		}
	}
	slices.Sort(lines)
	return lines
}

func (p pair) configsAreListedAlike(t *testing.T) {
	const name = "configured"
	requireAlike := func(when string, lines func(*side) []string) {
		t.Helper()
		want := lines(p.kafka)
		if len(want) == 0 {
			t.Errorf("%s: Kafka lists nothing", when)
		}
		if diff := cmp.Diff(want, lines(p.kctl)); diff != "" {
			t.Errorf("%s: the configs differ (-Kafka +kctl):\n%s", when, diff)
		}
	}

	created := configured(topic(name, "1"), "flush.ms", new(" 07"))
	requireAlike("in the reply to a creation", func(s *side) []string { return s.createdConfigs(t, created) })

	editRounds := [][]edit{
		{set("flush.ms", "8")},
		{
			set("retention.ms", " +05 "), set("preallocate", "TRUE"), set("compression.type", " gzip "),
			set("min.cleanable.dirty.ratio", "1"), set("internal.segment.bytes", "2000"),
		},
		{appendTo("cleanup.policy", "compact"), appendTo(throttledKey, "0:1,1:2,0:3")},
		{subtractFrom("cleanup.policy", "delete"), subtractFrom(throttledKey, "1:2,9:9")},
		{set("cleanup.policy", "compact, delete,compact"), set("min.cleanable.dirty.ratio", "0.00025")},
	}
	for _, edits := range editRounds {
		var keys []string
		for _, e := range edits {
			keys = append(keys, e.Name)
		}
		requireAlike("after edits of "+strings.Join(keys, ", "), func(s *side) []string {
			s.do(t, configure(name, edits...))
			return s.configs(t, name)
		})
	}

	requireAlike("with keys", func(s *side) []string {
		return s.configs(t, name, "segment.ms", "no.such", "retention.ms")
	})
	p.agree(t, "delete the topic", remove(name))
}
