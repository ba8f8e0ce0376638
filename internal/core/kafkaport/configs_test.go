package kafkaport

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/controller/rules"
)

const throttledKey = "leader.replication.throttled.replicas"

func editRequest(edits ...edit) *kmsg.IncrementalAlterConfigsRequest {
	topic := kmsg.IncrementalAlterConfigsRequestResource{
		ResourceType: kmsg.ConfigResourceTypeTopic,
		ResourceName: "a",
		Configs:      edits,
	}
	return &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{topic}}
}

func describeRequest(keys ...string) *kmsg.DescribeConfigsRequest {
	topic := kmsg.DescribeConfigsRequestResource{
		ResourceType: kmsg.ConfigResourceTypeTopic,
		ResourceName: "a",
		ConfigNames:  keys,
	}
	return &kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{topic}, IncludeSynonyms: true}
}

// A slowController takes a second to receive a config change, so that two of them overlap.
type slowController struct{ *fakeController }

func (c slowController) ConfigureTopics(ctx context.Context, req *api.ConfigureTopicsRequest) (*api.Results, error) {
	time.Sleep(time.Second)
	return c.fakeController.ConfigureTopics(ctx, req)
}

func TestConcurrentEditsOfAListAreAllKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, c := newServer("a:1", Options{})
		s.opts.Controller = slowController{c}
		c.create(t, "a", 1)
		c.decide(func(d *rules.Decision) {
			change := &api.ConfigChange{Topic: &api.TopicRef{Name: "a"}, Set: map[string]string{throttledKey: "0:1"}}
			d.ConfigureTopics(&api.ConfigureTopicsRequest{Topics: []*api.ConfigChange{change}})
		})

		var wg sync.WaitGroup
		for _, e := range []edit{
			{Name: throttledKey, Op: kmsg.IncrementalAlterConfigOpAppend, Value: new("0:2")},
			{Name: throttledKey, Op: kmsg.IncrementalAlterConfigOpAppend, Value: new("0:3")},
			{Name: throttledKey, Op: kmsg.IncrementalAlterConfigOpSubtract, Value: new("0:1")},
		} {
			wg.Go(func() {
				resp := s.incrementalAlterConfigs(t.Context(), editRequest(e))
				equal(t, fmt.Sprint(resp.Resources[0].ErrorCode), "0")
			})
		}
		wg.Wait()

		described := s.describeConfigs(t.Context(), describeRequest(throttledKey))
		list := *described.Resources[0].Configs[0].Value
		equal(t, fmt.Sprint(slices.Sorted(strings.SplitSeq(list, ","))), "[0:2 0:3]")
	})
}

func TestEachConfigIsDescribedAsKafkaDoes(t *testing.T) {
	f := serve(t, Options{UncleanElection: true})
	f.controller.create(t, "a", 1)
	conn := f.dial(t)
	set := editRequest(
		edit{Name: "cleanup.policy", Value: new("compact, delete")},
		edit{Name: "min.cleanable.dirty.ratio", Value: new(".00010")},
		edit{Name: "preallocate", Value: new(" TRUE")},
	)
	altered := ask[*kmsg.IncrementalAlterConfigsResponse](t, conn, set, 1)
	must(t, kerr.ErrorForCode(altered.Resources[0].ErrorCode))

	for key, want := range map[string]string{
		"retention.ms":   "604800000 DEFAULT_CONFIG LONG",
		"segment.bytes":  "1073741824 DEFAULT_CONFIG INT log.segment.bytes=1073741824",
		"cleanup.policy": "compact,delete DYNAMIC_TOPIC_CONFIG LIST cleanup.policy=compact,delete log.cleanup.policy=delete",
		"preallocate":    "true DYNAMIC_TOPIC_CONFIG BOOLEAN preallocate=true log.preallocate=false",
		"min.cleanable.dirty.ratio": "1.0E-4 DYNAMIC_TOPIC_CONFIG DOUBLE " +
			"min.cleanable.dirty.ratio=1.0E-4 log.cleaner.min.cleanable.ratio=0.5",
		"unclean.leader.election.enable": "true STATIC_BROKER_CONFIG BOOLEAN " +
			"unclean.leader.election.enable=true unclean.leader.election.enable=false",
		"internal.segment.bytes": "",
		"no.such":                "",
	} {
		var got string
		for _, c := range ask[*kmsg.DescribeConfigsResponse](t, conn, describeRequest(key), 4).Resources[0].Configs {
			got += fmt.Sprintf("%s %s %s", *c.Value, c.Source, c.ConfigType)
			for _, synonym := range c.ConfigSynonyms {
				got += fmt.Sprintf(" %s=%s", synonym.Name, *synonym.Value)
			}
		}
		equal(t, got, want)
	}
}

func TestEveryConfigIsListedAndTakesItsDefault(t *testing.T) {
	conn := serve(t, Options{}).dial(t)
	created := ask[*kmsg.CreateTopicsResponse](t, conn, createRequest(longTimeout, "a"), 7).Topics[0].Configs
	described := ask[*kmsg.DescribeConfigsResponse](t, conn, describeRequest(), 4).Resources[0].Configs
	equal(t, fmt.Sprint(len(created), len(described)), "37 37")

	var edits []edit
	for _, c := range described {
		edits = append(edits, edit{Name: c.Name, Value: c.Value})
	}
	resp := ask[*kmsg.IncrementalAlterConfigsResponse](t, conn, editRequest(edits...), 1)
	must(t, kerr.ErrorForCode(resp.Resources[0].ErrorCode))
}

func TestAHugeCreationIsAnsweredWithoutDefaults(t *testing.T) {
	req := createRequest(longTimeout)
	req.ValidateOnly = true
	for i := range maxTopicsWithDefaults + 1 {
		req.Topics = append(req.Topics, createRequest(longTimeout, fmt.Sprint("t", i)).Topics...)
	}
	req.Topics[0].Configs = []kmsg.CreateTopicsRequestTopicConfig{{Name: "retention.ms", Value: new("5")}}
	topics := ask[*kmsg.CreateTopicsResponse](t, serve(t, Options{}).dial(t), req, 7).Topics
	equal(t, fmt.Sprint(len(topics[0].Configs), len(topics[1].Configs), topics[1].ErrorCode), "1 0 0")
}
