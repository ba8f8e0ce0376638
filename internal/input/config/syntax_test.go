package config_test

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/text/encoding/unicode"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/spec"
)

// The three samples say the same, each in the ways that its format allows.

const sampleYAML = `
backend: zk:classic
failure_timeout: 1500ms
quorum: 1
nodes:
  - {id: 0, roles: [controller, broker], rack: 01}
topics:
  - name: Orders
    configs: {retention.ms: 1000, min.cleanable.dirty.ratio: 0.5}
bench:
  partitions: [10k, 1.5m]
  seed: 9007199254740993
  limits: {"zk:classic": 200k}
zk: {servers: ["a:1", "b:2"], password: 0123, sync: false, tick: 2s, batch: 1k}
`

const sampleJSON = `{"backend": "zk:classic", "failure_timeout": "1.5s", "brokers": null,
	"nodes": [{"id": 0, "roles": "controller, broker", "rack": "01"}],
	"topics": [{"name": "Orders", "configs": {"retention.ms": 1000, "min.cleanable.dirty.ratio": 0.5}}],
	"bench": {"partitions": [10000, 1.5e6], "seed": 9007199254740993, "limits": {"zk:classic": 200000}},
	"zk": {"servers": "a:1,b:2", "password": "0123", "sync": false, "tick": "2s", "batch": 1000}}`

const sampleTOML = `backend = "zk:classic"
failure_timeout = "1500ms"
[[nodes]]
id = 0
roles = ["controller", "broker"]
rack = "01"
[[topics]]
name = "Orders"
configs = {retention.ms = 1_000, "min.cleanable.dirty.ratio" = 0.5}
[bench]
partitions = [10_000, 1.5e6]
seed = 9007199254740993
limits = {"zk:classic" = "200k"}
[zk]
servers = ["a:1", "b:2"]
password = "0123"
sync = false
tick = "2s"
batch = 0x3e8`

// sampleConfig returns what the samples mean.
func sampleConfig(t *testing.T) *config.Config {
	t.Helper()
	c := config.Default()
	c.Dir = absolute(t, ".kctl")
	c.Backend = "zk:classic"
	c.FailureTimeout = 1500 * time.Millisecond
	c.Quorum = 1
	c.Brokers = 1
	c.Nodes = []spec.Node{{Roles: []spec.Role{"controller", "broker"}, Rack: "01"}}
	c.Topics = []spec.Topic{{
		Name:    "Orders",
		Configs: map[string]string{"retention.ms": "1000", "min.cleanable.dirty.ratio": "0.5"},
	}}
	c.Bench.Partitions = []int{10_000, 1_500_000}
	c.Bench.Seed = 9007199254740993
	c.Bench.Limits = map[string]int{"zk:classic": 200_000}
	c.Sections = map[string]backend.Options{
		"zk": {
			"prefix": "/kctl", "password": "0123", "home": "",
			"servers": "a:1,b:2", "batch": "1000", "sync": "false", "tick": "2s",
		},
		"raft": {
			"prefix": "/kctl", "password": "", "home": "",
			"servers": "", "batch": "", "sync": "true", "tick": "",
		},
	}
	return &c
}

func TestFilesAsPeopleSaveThemReadAlike(t *testing.T) {
	t.Chdir(t.TempDir())
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sampleYAML)
	if err != nil {
		t.Fatal(err)
	}
	changeCase := strings.NewReplacer(
		"backend: zk:classic", "Backend: ZK:Classic",
		"roles: [controller", "ROLES: [Controller",
		"zk: {servers", "ZK: {Servers",
		"10k", "10K",
	)
	const benchWithMergeKey = "raft: &none {}\nbench:\n  <<: [*none, {seed: 2, trials: 3}]\n"
	files := map[string]string{
		"a.yaml":      sampleYAML,
		"windows.yml": "\ufeff" + strings.ReplaceAll(sampleYAML, "\n", "\r\n"),
		"utf16.yaml":  utf16,
		"case.YAML":   changeCase.Replace(sampleYAML),
		"marked.yaml": "---" + sampleYAML + "---\n",
		"merged.yaml": strings.Replace(sampleYAML, "bench:\n", benchWithMergeKey, 1),
		"a.json":      sampleJSON,
		"unnamed":     sampleJSON,
		"a.toml":      sampleTOML,
	}

	want := sampleConfig(t)
	onlySettings := cmp.Options{
		cmpopts.IgnoreUnexported(config.Config{}),
		cmpopts.IgnoreFields(config.Config{}, "Drivers"),
	}
	for name, text := range files {
		got := load(t, input(t, name, text))
		if diff := cmp.Diff(want, got, onlySettings); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}
