package own_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/datadir"
	"github.com/kctl/kctl/internal/harness/own"
	"github.com/kctl/kctl/internal/spec"
	"github.com/kctl/kctl/internal/testing/kctltest"
	"github.com/kctl/kctl/internal/testing/need"
)

func TestDirectoriesOfEveryReleasedFormatOpenWhole(t *testing.T) {
	archives, _ := filepath.Glob("testdata/format*/*.tar.gz")
	if len(archives) < len(drivers()) {
		t.Fatalf("found only %v", archives)
	}
	for _, archive := range archives {
		t.Run(strings.TrimPrefix(archive, "testdata/"), func(t *testing.T) {
			need.Backend(t, targetOf(archive))
			t.Parallel()
			dir := unpack(t, archive)

			c := kctltest.Up(t, drivers(), map[string]string{"dir": dir})
			audit, stored, err := c.AuditWhen(kctltest.Context(t), own.InSync)
			must(t, err)
			must(t, audit.Check(c.Live()))
			wantArchivedSettings(t, c.Spec)
			wantArchivedMetadata(t, stored)

			saved, err := spec.Read(dir, drivers())
			must(t, err)
			if fmt.Sprint(saved) != fmt.Sprint(c.Spec) {
				t.Errorf("the cluster ran with %+v, and saved %+v", c.Spec, saved)
			}
		})
	}
}

// targetOf reads the name of an archive, such as zk.tar.gz or zk-log.tar.gz.
func targetOf(archive string) string {
	name := strings.TrimSuffix(filepath.Base(archive), ".tar.gz")
	return strings.Replace(name, "-", ":", 1)
}

func unpack(t *testing.T, archive string) string {
	t.Helper()
	dir := t.TempDir()
	if out, err := exec.Command("tar", "-xzf", archive, "-C", dir).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	moveToFreePorts(t, datadir.Dir(dir).Config())
	return dir
}

// moveToFreePorts changes the only thing that ties a stored cluster to the machine it was made on.
func moveToFreePorts(t *testing.T, configFile string) {
	pool := kctltest.Host(t)
	freePort := func(string) string {
		free, err := pool.Ports(1)
		must(t, err)
		return strconv.Itoa(free[0])
	}
	partWithPorts := regexp.MustCompile(`127\.0\.0\.1:\d+|(?s)"store_ports":[^}]*`)
	port := regexp.MustCompile(`\b\d{5}\b`)

	text, err := os.ReadFile(configFile)
	must(t, err)
	moved := partWithPorts.ReplaceAllStringFunc(string(text), func(part string) string {
		return port.ReplaceAllStringFunc(part, freePort)
	})
	must(t, os.WriteFile(configFile, []byte(moved), 0o600))
}

func wantArchivedSettings(t *testing.T, got *spec.Cluster) {
	t.Helper()
	if got.FailureTimeout != 2*time.Second || got.Controller.StoreTimeout != 10*time.Minute {
		t.Errorf("the timeouts are %+v", got.Tuning)
	}
	if got.Options["snapshot_bytes"] != "16384" {
		t.Errorf("the backend's options are %v", got.Options)
	}
	if got.Nodes[1].Rack != "b" {
		t.Errorf("the nodes are %+v", got.Nodes)
	}
}

func wantArchivedMetadata(t *testing.T, stored *metadata.Image) {
	t.Helper()
	var topics []string
	for _, topic := range stored.TopicsByName() {
		line := fmt.Sprintf("%s %v", topic.Name, topic.Configs)
		for _, p := range topic.Partitions() {
			line += fmt.Sprintf(" %v", p.Replicas)
		}
		topics = append(topics, line)
	}
	want := []string{"clicks map[] [3 2 1] [1 3 2]", "orders map[retention.ms:1000] [1 2] [2 3] [3 1]"}
	if diff := cmp.Diff(want, topics); diff != "" {
		t.Error(diff)
	}

	// A deletion left one tombstone. Every other change adds a pair, so the count is odd unless that one is lost.
	if tombstones := stored.LastTombstone(); tombstones%2 != 1 {
		t.Errorf("there have been %d tombstones", tombstones)
	}
	if runs := stored.Cluster().LastBrokerEpoch; runs != 6 {
		t.Errorf("brokers have registered %d times, want 6", runs)
	}
}
