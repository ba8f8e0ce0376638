package config_test

import (
	"strings"
	"testing"

	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/input/topology"
)

// withTopology starts a file whose topology is the one that readListing supplies.
const withTopology = "topology: '-'\n"

// readListing loads the settings, with a listing of six brokers and one partition on standard input.
func readListing(t *testing.T, in config.Input) (*topology.Listing, error) {
	t.Helper()
	stdin := strings.NewReader("Topic: t.1 Partition: 0 Leader: 0 Replicas: 0,1,2,3,4,9 Isr: 0\n")
	return load(t, in).Listing(t.Context(), stdin)
}

func TestSettingsThatAgreeWithTheTopologyAreAccepted(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, text := range []string{
		withTopology + "topics: [{name: a, replicas: 6}, {name: b, assignment: '0:9'}]",
		withTopology + "brokers: 6",
		"source: {tls: true}",
	} {
		if _, err := readListing(t, input(t, "a.yaml", text)); err != nil {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestWhatANewClusterWouldRefuseOrDropIsRefusedFirst(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, file := range []badFile{
		{withTopology + "brokers: 5", "a.yaml: brokers: has no effect beside a topology"},
		{withTopology + "racks: [a]", "a.yaml: racks: has no effect beside a topology"},
		{withTopology + "topics: [{name: a, replicas: 7}]", "topics[0]: 7 replicas need as many brokers, and there are 6"},
		{withTopology + "topics: [{name: a, assignment: '5'}]", "topics[0]: broker 5 is not registered"},
		{withTopology + "topics: [{name: t_1}]", "topics[0]: the topology has a topic t.1 too"},
		{
			withTopology + "scale: 3\ncontroller: {max_partitions: 2}",
			"controller.max_partitions: is 2, and the topics have 3",
		},
		{withTopology + "nodes: [{id: 0, roles: [controller, broker], guests: [{id: 1}]}]", "nodes: has no broker 2"},

		{"scale: 2", "scale: multiplies the topics of a topology"},
		{"topics: [{name: a, replicas: 6}]", "topics[0]: 6 replicas need as many brokers, and there are 5"},
		{"topics: [{name: a, assignment: '1:6'}]", "broker 6 is not registered"},
		{"topics: [{name: a, assignment: '1:1'}]", "broker 1 is named twice"},
		{"topics: [{name: a, assignment: '1:2,3'}]", "every partition needs 2 replicas"},
		{"topics: [{name: a, partitions: 2m}]", "controller.max_partitions_per_request: is 1000000"},
		{"topics: [{name: a}]\nnodes: [{id: 1, roles: controller}]", "no broker is active"},
	} {
		_, err := readListing(t, input(t, "a.yaml", file.text))
		wantRefusal(t, err, file.want)
	}
}

func TestAVariableThatTheTopologyOverridesDrawsOnlyAWarning(t *testing.T) {
	t.Chdir(t.TempDir())
	listing, err := readListing(t, input(t, "a.yaml", withTopology, "KCTL_BROKERS=2", "KCTL_SOURCE_USER=me"))
	if err != nil {
		t.Fatal(err)
	}
	if len(listing.Warnings) != 1 || !strings.HasPrefix(listing.Warnings[0], "KCTL_BROKERS: has no effect") {
		t.Errorf("the warnings are %q", listing.Warnings)
	}
}

func TestAFlagForALiveClusterIsRefusedWithoutOne(t *testing.T) {
	t.Chdir(t.TempDir())
	in := input(t, "a.yaml", withTopology, "KCTL_BROKERS=2", "KCTL_SOURCE_USER=me")
	in.Flags = map[string]config.Flag{"source.tls": {Name: "--source-tls", Value: "true"}}
	_, err := readListing(t, in)
	wantRefusal(t, err, "--source-tls: has no effect without")
}
