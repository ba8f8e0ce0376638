package config_test

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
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

// A fakeDriver has an option of every kind. Its store is external if it has servers.
type fakeDriver struct {
	name     string
	embedded bool
}

func (d fakeDriver) Describe() backend.Description {
	return backend.Description{
		Name: d.name, Embedded: d.embedded, PortsPerMember: 1, Modes: []backend.Mode{{Name: "batched"}, {Name: "classic"}},
		Options: []backend.Option{
			{Key: "prefix", Default: "/kctl"}, {Key: "password", Kind: backend.Secret}, {Key: "home", Kind: backend.Path},
			{Key: "servers", Kind: backend.List}, {Key: "batch", Kind: backend.Int},
			{Key: "sync", Kind: backend.Bool, Default: "true"}, {Key: "tick", Kind: backend.Duration},
		},
	}
}

func (fakeDriver) Configure(c backend.Config) (backend.Store, error) {
	if c.Options["prefix"] == "/" {
		return nil, &backend.OptionError{Key: "prefix", Problem: "is everything"}
	}
	if c.Options.Int("batch") > 1000 {
		return nil, &backend.OptionError{Key: "batch", Problem: "is too many"}
	}
	return fakeStore{config: c}, nil
}

type fakeStore struct {
	backend.Store
	config backend.Config
}

func (s fakeStore) Report() backend.Report {
	return backend.Report{External: s.config.Options["servers"] != ""}
}

// setVariables makes some NAME=VALUE pairs the only KCTL_* variables that are set.
func setVariables(t *testing.T, pairs ...string) {
	t.Helper()
	for _, pair := range os.Environ() {
		name, _, _ := strings.Cut(pair, "=")
		if strings.HasPrefix(name, "KCTL_") {
			t.Setenv(name, "") // so that the test's end restores it
			if err := os.Unsetenv(name); err != nil {
				t.Fatal(err)
			}
		}
	}
	for _, pair := range pairs {
		if name, value, found := strings.Cut(pair, "="); found {
			t.Setenv(name, value)
		}
	}
}

// input writes a file in the working directory, and sets the variables.
func input(t *testing.T, name, text string, env ...string) config.Input {
	t.Helper()
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	setVariables(t, env...)
	return config.Input{File: name, Drivers: []backend.Driver{fakeDriver{"zk", false}, fakeDriver{"raft", true}}}
}

func load(t *testing.T, in config.Input) *config.Config {
	t.Helper()
	c, err := config.Load(in)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func same(t *testing.T, what string, want, got *config.Config) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(config.Config{}), cmpopts.IgnoreFields(config.Config{}, "Drivers")); diff != "" {
		t.Errorf("%s: %s", what, diff)
	}
}

func refused(t *testing.T, err error, want string) {
	t.Helper()
	if _, ok := errors.AsType[*config.Error](err); !ok || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v\nwant a *config.Error with %q and no secret", err, want)
	}
}

const sample = `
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

func TestFilesAsPeopleSaveThemReadAlike(t *testing.T) {
	t.Chdir(t.TempDir())
	want := load(t, input(t, "a.yaml", sample))
	expected := config.Default()
	expected.Dir, _ = filepath.Abs(".kctl")
	expected.Backend, expected.FailureTimeout, expected.Quorum, expected.Brokers = "zk:classic", 1500*time.Millisecond, 1, 1
	expected.Nodes = []spec.Node{{Roles: []spec.Role{"controller", "broker"}, Rack: "01"}}
	expected.Topics = []spec.Topic{{Name: "Orders", Configs: map[string]string{"retention.ms": "1000", "min.cleanable.dirty.ratio": "0.5"}}}
	expected.Bench.Partitions, expected.Bench.Seed = []int{10_000, 1_500_000}, 9007199254740993
	expected.Bench.Limits = map[string]int{"zk:classic": 200_000}
	expected.Sections = map[string]backend.Options{
		"zk":   {"prefix": "/kctl", "password": "0123", "home": "", "servers": "a:1,b:2", "batch": "1000", "sync": "false", "tick": "2s"},
		"raft": {"prefix": "/kctl", "password": "", "home": "", "servers": "", "batch": "", "sync": "true", "tick": ""},
	}
	same(t, "YAML", &expected, want)

	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	json := `{"backend": "zk:classic", "failure_timeout": "1.5s", "brokers": null,
		"nodes": [{"id": 0, "roles": "controller, broker", "rack": "01"}],
		"topics": [{"name": "Orders", "configs": {"retention.ms": 1000, "min.cleanable.dirty.ratio": 0.5}}],
		"bench": {"partitions": [10000, 1.5e6], "seed": 9007199254740993, "limits": {"zk:classic": 200000}},
		"zk": {"servers": "a:1,b:2", "password": "0123", "sync": false, "tick": "2s", "batch": 1000}}`
	for name, text := range map[string]string{
		"windows.yml": "\ufeff" + strings.ReplaceAll(sample, "\n", "\r\n"),
		"utf16.yaml":  utf16,
		"case.YAML":   strings.NewReplacer("backend: zk:classic", "Backend: ZK:Classic", "roles: [controller", "ROLES: [Controller", "zk: {servers", "ZK: {Servers", "10k", "10K").Replace(sample),
		"marked.yaml": "---" + sample + "---\n",
		"merged.yaml": strings.Replace(sample, "bench:\n", "raft: &none {}\nbench:\n  <<: [*none, {seed: 2, trials: 6}]\n", 1),
		"a.json":      json,
		"unnamed":     json,
		"a.toml": `backend = "zk:classic"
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
			batch = 0x3e8`,
	} {
		same(t, name, want, load(t, input(t, name, text)))
	}
}

func TestBadFilesAreRefusedByFileAndKey(t *testing.T) {
	t.Chdir(t.TempDir())
	const one = "{id: 9, roles: controller"
	for _, tc := range [][3]string{
		{"yaml", "brokres: 3", `unknown key "brokres"; did you mean "brokers"?`},
		{"yaml", "brokres:", `unknown key "brokres"`},
		{"yaml", "trials: 3", `unknown key "trials"; did you mean "bench.trials"?`},
		{"yaml", "bench.trials: 3", `unknown key "bench.trials"; write trials within the section bench`},
		{"yaml", "bench: {brokers: 3}", `unknown key "bench.brokers"; it belongs at the top level`},
		{"yaml", "zk: {pasword: hunter2}", `unknown key "zk.pasword"; did you mean "password"?`},
		{"yaml", "nodes: [{id: 1, role: broker}]", `unknown key "nodes[0].role"; did you mean "roles"?`},
		{"yaml", "local: {scratch: true}", `unknown key "local"`},
		{"yaml", "saved_format: 2", "what a local cluster has saved"},
		{"yaml", "backend: rfat", `backend: unknown backend "rfat"; did you mean "raft"?`},
		{"yaml", "backend: zk:log", `backend: backend zk has no mode "log"; choose from batched, classic`},
		{"yaml", "failure_timeout: 500", "failure_timeout: 500 has no unit; write 500ms or 500s"},
		{"yaml", "failure_timeout: 1ms", "failure_timeout: must be at least 100ms"},
		{"yaml", "zk: {tick: -1s}", "zk.tick: -1s is negative"},
		{"yaml", "zk: {batch: -1}", "zk.batch: must be from 0 to"},
		{"yaml", "brokers: many", `brokers: "many" is not a whole number`},
		{"yaml", "brokers: 2.5", `brokers: "2.5" is not a whole number`},
		{"yaml", "brokers: 1.000", `brokers: "1.000" could mean 1 or 1000`},
		{"yaml", "brokers: [1, 2]", "brokers: expected a single value"},
		{"yaml", "combined: maybe", `combined: "maybe" is neither true nor false`},
		{"yaml", "quorum: 2", "quorum: must be 1, 3 or 5, not 2"},
		{"yaml", "{combined: true, brokers: 2}", "brokers: with combined roles"},
		{"yaml", "cluster_id: a/b", "cluster_id: "},
		{"yaml", "bench: {victim: 5000m}", "bench.victim: 5000m is too large"},
		{"yaml", "bench: {trials: 0}", "bench.trials: must be at least 1, not 0"},
		{"yaml", "bench: {partitions: [1k, 0]}", "bench.partitions: must be at least 1, not 0"},
		{"yaml", "bench: {partitions: '10,000'}", `bench.partitions: in "10,000" the commas separate values`},
		{"yaml", "topics: [{name: a, partitions: 0}]", "topics[0].partitions: must be at least 1"},
		{"yaml", "topics: [{name: a}, {name: a}]", "topics[0]: topic a is named twice"},
		{"yaml", "topics: [{name: a.b}, {name: a_b}]", "topics[1]: topic name a_b collides with a.b"},
		{"yaml", "topics: [{name: __cluster_metadata}]", "is reserved"},
		{"yaml", "topics: [{name: a, configs: {log.retention.hours: 1}}]", `topics[0]: "log.retention.hours" is not one of Kafka's topic configs`},
		{"yaml", "topics: [{name: a, configs: {retention.ms: 1d}}]", "topics[0]: retention.ms must be a whole number"},
		{"yaml", "topics: [{name: a, configs: {retention.ms: {}}}]", "topics[0].configs.retention.ms: expected a single value"},
		{"yaml", "controler: {}", `unknown key "controler"`},
		{"json", `{"bench": {"limit": {}}}`, `unknown key "bench.limit"`},
		{"toml", "[controler]", `unknown key "controler"`},
		{"yaml", "brokers: {}", "brokers: expected a single value"},
		{"yaml", "bench: {limits: 'zk=1,ZK=2'}", `bench.limits: "zk" is given twice`},
		{"yaml", "failure_timeout: 61m", "failure_timeout: must be at most 1h"},
		{"yaml", "zk: {tick: 2562047h}", "zk.tick: 2562047h is more than the limit of 8760h"},
		{"yaml", "zk: {batch: 9e18}", "zk.batch: must be from 0 to"},
		{"yaml", "backend: raft\nzk: {batch: 2000m, prefix: /}", "zk.batch: is too many"},
		{"yaml", "bench: {replicas: 65}", "bench.replicas: must be at most 64"},
		{"yaml", "source: {ca_file: /dev/null}", "is not a file of at most 4 MiB"},
		{"yaml", "topics: [{name: a, assignment: '1:x'}]", `topics[0].assignment: partition 0: "x" is not a broker id`},
		{"yaml", "tls: {ca_file: a}", "tls.cert_file: is missing"},
		{"yaml", "nodes: [{roles: controller}]", "nodes[0]: has no id"},
		{"yaml", "nodes: [{id: 1, roles: brokr}]", `nodes[0].roles: unknown role "brokr"; did you mean "broker"?`},
		{"yaml", "nodes: [{id: 1, roles: broker}]", "nodes: 0 nodes have the role controller"},
		{"yaml", "nodes: [" + one + "}, {id: 9, roles: broker}]", "nodes[1].id: two nodes have the id 9"},
		{"yaml", "brokers: 4\nnodes: [" + one + "}]", "brokers: is 4, but nodes lists 0"},
		{"yaml", "nodes: [" + one + ", listen: 7000}]", `nodes[0].listen: "7000" is not HOST:PORT`},
		{"yaml", "nodes: [" + one + ", listen: ':7000'}]", "nodes[0].listen: :7000 is beyond loopback without TLS"},
		{"yaml", "nodes: [" + one + ", advertise: '0.0.0.0:1'}]", "nodes[0].advertise: nobody can connect"},
		{"yaml", "nodes: [" + one + ", listen: 'localhost:1', peer_listen: 'localhost:1'}]", "nodes[0].peer_listen: has the same address as nodes[0].listen"},
		{"yaml", "nodes: [" + one + ", advertise: 'h:1'}, {id: 1, roles: broker, advertise: 'H:1'}]", "nodes[1].listen: has the same address"},
		{"yaml", "tls: {ca_file: a, cert_file: b, key_file: c}\nnodes: [{id: 1, roles: broker, kafka_listen: ':1'}]", "nodes[0].kafka_listen: :1 is beyond loopback"},
		{"yaml", "brokers: 1\nbrokers: 2", `line 2: key "brokers" is given twice`},
		{"yaml", "bench: {seed: 1, Seed: 2}", `key "bench.seed" is given twice`},
		{"json", `{"bench": {"seed": 1, "seed": 2}}`, `key "bench.seed" is given twice`},
		{"toml", "brokers = 1\nbrokers = 2", `line 2: key "brokers" is given twice`},
		{"toml", "[topics]\n[[topics]]", `line 2: key "topics" is given twice`},
		{"toml", "bench = {seed = 1}\nbench.trials = 2", `line 2: key "bench" is given twice`},
		{"toml", "quorum = 1\nracks = [\n'a',", "not valid TOML: line 3"},
		{"toml", "quorum = 1\ndir = 'a\nscale = 1", "not valid TOML: line 2"},
		{"toml", "quorum = 1\nbrokers", "not valid TOML: line 2"},
		{"yaml", "backend: a: b", "not valid YAML: line 1"},
		{"yaml", "quorum: 1\nbench:\n  seed: 1\n  trials: 1\n rounds: 1\nscale: 1", "not valid YAML: line 5"},
		{"yaml", "quorum: 1\n\nracks: [a, b\nscale: 1", "not valid YAML: line 3"},
		{"yaml", "quorum: 1\ndir: 'a\nscale: 1", "not valid YAML: line 2"},
		{"yaml", "quorum: 1\nbrokers 3\nscale: 1", "not valid YAML: line 2"},
		{"yaml", "quorum: 1\ndir: \x01\nscale: 1", "not valid YAML: line 2"},
		{"json", "{\n\"dir\": \"a\n}", "not valid JSON: line 2"},
		{"json", "{\n\"quorum\": 1\n", "not valid JSON: line 2"},
		{"yaml", "brokers: 1\n---\nbrokers: 2", "line 2: a second document"},
		{"yaml", "bench:\n\ttrials: 1", "line 2: found character that cannot start any token; it is indented with a tab"},
		{"toml", "brokers\u00a0= 1", "line 1 has a no-break space"},
		{"yaml", "quorum:\u00a01\nscale: 1", "line 1 has a no-break space"},
		{"json", "{\n\"brokers\": 1,\n}", "not valid JSON: line 3"},
		{"yaml", "\n", "the file is empty"},
		{"yaml", "\xff\xfd\xfc", "not UTF-8"},
		// Slips around a secret do not show it.
		{"yaml", "hunter2", "expected keys with values"},
		{"yaml", "zk:\n  password:hunter2", "zk: expected keys with values"},
		{"yaml", "zk: {password:hunter2}", `key "zk.password" is not followed by a colon and a space`},
		{"yaml", "zk: {password: *hunter2}", "not valid YAML: line 1: a value starts with *"},
		{"yaml", "zk:\n  password: !hunter2", "line 2: a value starts with *, !"},
		{"yaml", "zk: {password: [hunter2]}", "zk.password: expected a single value"},
		{"yaml", "zk:\n  password: {{hunter2}}", "a value starts with"},
		{"toml", "[zk]\npassword = hunter2", "not valid TOML: line 2"},
		{"yaml", "topology: kafka://me:hunter2@localhost:1", "topology: must not hold credentials"},
	} {
		name := "mine." + tc[0]
		_, err := config.Load(input(t, name, tc[1]))
		refused(t, err, name+": ")
		refused(t, err, tc[2])
	}
	_, err := config.Load(config.Input{File: "absent.yaml"})
	refused(t, err, "absent.yaml: no such file")
}

func TestFlagBeatsVariableBeatsFileBeatsDefault(t *testing.T) {
	t.Chdir(t.TempDir())
	in := input(t, "a.yaml", "bench: {trials: 1, rounds: 1, seed: 7}", "KCTL_BENCH_TRIALS=2", "KCTL_BENCH_ROUNDS=4", "KCTL_BENCH_SEED=")
	in.Flags = map[string]config.Flag{"bench.trials": {Name: "--trials", Value: "3"}}
	c := load(t, in)
	if got := []int{c.Bench.Trials, c.Bench.Rounds, int(c.Bench.Seed), c.Brokers}; !slices.Equal(got, []int{3, 4, 7, 5}) {
		t.Errorf("got %v", got)
	}
	if !c.IsSet("bench.seed") || c.IsSet("brokers") {
		t.Error("IsSet does not tell the file from a default")
	}
	for key, want := range map[string]string{"bench.trials": "--trials: no", "bench.rounds": "KCTL_BENCH_ROUNDS: no", "bench.seed": "a.yaml: bench.seed: no"} {
		if got := c.Errorf(key, "no").Error(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestPathsFollowTheFileExceptWhereOutputGoes(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.Mkdir("etc", 0o700); err != nil {
		t.Fatal(err)
	}
	c := load(t, input(t, "etc/a.yaml", "{dir: d, topology: t, zk: {home: h}, bench: {out: o}}", "KCTL_KAFKA_HOME=k"))
	for got, want := range map[string]string{c.Dir: "d", c.Topology: "etc/t", c.Sections["zk"]["home"]: "etc/h", c.Bench.Out: "o", c.Kafka.Home: "k"} {
		if want, _ := filepath.Abs(want); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestOnlyTheDirectoryMustBeRightToFindACluster(t *testing.T) {
	t.Chdir(t.TempDir())
	dir, err := config.Dir(input(t, "a.yaml", "{dir: mine, brokres: 3, quorum: 2}", "KCTL_BENCH_TRIALS=0"))
	if want, _ := filepath.Abs("mine"); dir != want || err != nil {
		t.Errorf("got %q and %v", dir, err)
	}
}

func TestRetuningChangesOnlyTheKeysThatAreGiven(t *testing.T) {
	t.Chdir(t.TempDir())
	first := load(t, input(t, "a.yaml", "controller: {unclean_election: true, auto_rebalance: false}"))
	saved := first.Describe(first.Chosen())
	tuned, changed := load(t, input(t, "b.yaml", "log_level: info", "KCTL_CONTROLLER_STORE_TIMEOUT=1m")).Retune(saved)
	want := saved.Tuning
	if want.Controller.StoreTimeout = time.Minute; tuned.Tuning != want || !slices.Equal(changed, []string{"controller.store_timeout"}) {
		t.Errorf("got %+v, having changed %v", tuned.Tuning, changed)
	}
}

func TestSavedDescriptionReadsBackAndKeepsSecretsWhereTheyWere(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("KCTL_RAFT_PASSWORD", "hunter2")
	c := load(t, input(t, "a.yaml", sample, "KCTL_RAFT_PASSWORD=hunter2", "KCTL_SOURCE_PASSWORD=hunter2"))
	raft, _ := c.Target("raft:classic")
	d := c.Describe(raft)
	d.Dir, d.Local = t.TempDir(), spec.Local{StorePorts: [][]int{{1, 2}, {3, 4}}, Keys: 9, Scratch: true}
	d.Nodes = append(d.Nodes, spec.Node{ID: 1, Roles: []spec.Role{spec.RoleBroker}, Guests: []spec.Guest{{ID: 2, Rack: "x"}}})
	if err := d.Save(); err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(d.Dir, "config.json")
	text, _ := os.ReadFile(path)
	if info, _ := os.Stat(path); info.Mode().Perm() != 0o600 || strings.Contains(string(text), "hunter2") || strings.Contains(string(text), "bench") {
		t.Errorf("mode %v:\n%s", info.Mode(), text)
	}
	read, err := spec.Read(d.Dir, c.Drivers)
	if err != nil || !reflect.DeepEqual(read, d) || read.Secrets["password"] != "hunter2" {
		t.Errorf("read %+v and %v, want %+v", read, err, d)
	}
	for _, s := range c.Settings() {
		if s.Value == "hunter2" || s.Value == "0123" {
			t.Errorf("%s is shown", s.Key)
		}
	}
}
