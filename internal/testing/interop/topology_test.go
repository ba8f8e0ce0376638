package interop_test

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kctl/kctl/internal/harness/own"
	"github.com/kctl/kctl/internal/testing/testcert"
)

// partitionLine matches a partition in the topic tool's description, and captures its topic, number and replicas.
var partitionLine = regexp.MustCompile(`Topic: (\S+)\tPartition: (\d+)\t.*\tReplicas: (\S+)\tIsr`)

// assignmentIn returns a row for each partition in the topic tool's description.
func assignmentIn(listing string) []string {
	var rows []string
	for _, match := range partitionLine.FindAllStringSubmatch(listing, -1) {
		rows = append(rows, strings.Join(match[1:], " "))
	}
	slices.Sort(rows)
	return rows
}

// listingRoundTrip brings kctl up from Kafka's description of its topics, and wants the same description back.
func listingRoundTrip(t *testing.T, kafka *side) {
	partitions := len(kafka.settle(t)) + int(kafka.clock)
	listing := kafkaTool(t, topicsTool, kafka.addrs[1]).run(t, "--describe").succeeds().stdout
	want := assignmentIn(listing)
	if len(want) != partitions {
		t.Fatalf("Kafka has %d partitions, and %d were read from:\n%s", partitions, len(want), listing)
	}

	dir := t.TempDir()
	kctl := kctlProgram(t, "KCTL_DIR="+dir, "KCTL_QUORUM=1")
	defer func() { kctl.run(t, "cluster", "down", "--purge").succeeds() }()
	kctl.run(t, "cluster", "up", "--topology", writeFile(t, listing), "--failure-timeout", failureTimeout).succeeds()
	statusJSON := kctl.run(t, "cluster", "status", "--format", "json").succeeds().stdout
	var status own.Status
	must(t, json.Unmarshal([]byte(statusJSON), &status))

	got := assignmentIn(kafkaTool(t, topicsTool, status.Bootstrap).run(t, "--describe").succeeds().stdout)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the assignments differ (-Kafka +kctl):\n%s", diff)
	}
}

// An inspection is part of what `kctl topology inspect` prints.
type inspection struct {
	Topics, Partitions, Leaderless int
	Brokers                        []int32
	Warnings                       []string
}

func inspect(t *testing.T, password, addr string, flags ...string) result {
	args := []string{"topology", "inspect", "kafka://" + addr, "--format", "json"}
	return kctlProgram(t, "KCTL_SOURCE_PASSWORD="+password).run(t, append(args, flags...)...)
}

// requireInspected requires that an inspection has found every broker, topic and partition of a cluster.
func requireInspected(t *testing.T, s *side, r result) {
	t.Helper()
	resp, err := s.metadata(withTimeout(t), 1)
	must(t, err)
	want := inspection{Topics: len(resp.Topics), Brokers: []int32{1, 2, 3, 4}, Warnings: []string{}}
	for _, topic := range resp.Topics {
		want.Partitions += len(topic.Partitions)
	}

	var got inspection
	must(t, json.Unmarshal([]byte(r.succeeds().stdout), &got))
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", r.line, diff)
	}
}

func inspectLive(t *testing.T, both pair, saslAddr string, certs testcert.Files) {
	requireInspected(t, both.kctl, inspect(t, "", both.kctl.addrs[1]))
	requireInspected(t, both.kafka, inspect(t, "", both.kafka.addrs[1]))

	for _, mechanism := range []string{"plain", "scram-sha-256", "scram-sha-512"} {
		flags := []string{
			"--source-tls", "--source-ca-file", certs.CA,
			"--source-sasl", mechanism, "--source-user", saslUser,
		}
		requireInspected(t, both.kafka, inspect(t, saslPassword, saslAddr, flags...))
		inspect(t, "wrong", saslAddr, flags...).fails("check source.user and the password")
	}

	withoutCA := []string{"--source-tls", "--source-sasl", "plain", "--source-user", saslUser}
	inspect(t, saslPassword, saslAddr, withoutCA...).fails("source.ca_file")
}
