package config_test

import (
	"strings"
	"testing"

	"github.com/kctl/kctl/internal/input/config"
)

func TestWhatANewClusterWouldRefuseOrDropIsRefusedFirst(t *testing.T) {
	t.Chdir(t.TempDir())
	const listing, with = "Topic: t.1 Partition: 0 Leader: 0 Replicas: 0,1,2,3,4,9 Isr: 0\n", "topology: '-'\n"
	for text, want := range map[string]string{
		with + "topics: [{name: a, replicas: 6}, {name: b, assignment: '0:9'}]": "",
		with + "brokers: 6":                                "",
		"source: {tls: true}":                              "",
		with + "brokers: 5":                                "a.yaml: brokers: has no effect beside a topology",
		with + "racks: [a]":                                "a.yaml: racks: has no effect beside a topology",
		with + "topics: [{name: a, replicas: 7}]":          "topics[0]: 7 replicas need as many brokers, and there are 6",
		with + "topics: [{name: a, assignment: '5'}]":      "topics[0]: broker 5 is not registered",
		with + "topics: [{name: t_1}]":                     "topics[0]: the topology has a topic t.1 too",
		with + "scale: 3\ncontroller: {max_partitions: 2}": "controller.max_partitions: is 2, and the topics have 3",
		with + "nodes: [{id: 0, roles: [controller, broker], guests: [{id: 1}]}]": "nodes: has no broker 2",
		"scale: 2":                                                 "scale: multiplies the topics of a topology",
		"topics: [{name: a, replicas: 6}]":                         "topics[0]: 6 replicas need as many brokers, and there are 5",
		"topics: [{name: a, assignment: '1:6'}]":                   "broker 6 is not registered",
		"topics: [{name: a, assignment: '1:1'}]":                   "broker 1 is named twice",
		"topics: [{name: a, assignment: '1:2,3'}]":                 "every partition needs 2 replicas",
		"topics: [{name: a, partitions: 2m}]":                      "controller.max_partitions_per_request: is 1000000",
		"topics: [{name: a}]\nnodes: [{id: 1, roles: controller}]": "no broker is active",
	} {
		_, err := load(t, input(t, "a.yaml", text)).Listing(t.Context(), strings.NewReader(listing))
		if want != "" {
			refused(t, err, want)
		} else if err != nil {
			t.Errorf("%s: %v", text, err)
		}
	}

	in := input(t, "a.yaml", with, "KCTL_BROKERS=2", "KCTL_SOURCE_USER=me")
	l, err := load(t, in).Listing(t.Context(), strings.NewReader(listing))
	if err != nil || len(l.Warnings) != 1 || !strings.HasPrefix(l.Warnings[0], "KCTL_BROKERS: has no effect") {
		t.Errorf("exported variables gave %+v, %v", l, err)
	}
	in.Flags = map[string]config.Flag{"source.tls": {Name: "--source-tls", Value: "true"}}
	_, err = load(t, in).Listing(t.Context(), strings.NewReader(listing))
	refused(t, err, "--source-tls: has no effect without")
}
