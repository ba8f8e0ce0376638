package config_test

import (
	"testing"

	"github.com/kctl/kctl/internal/input/config"
)

func TestAnUnknownKeyIsRefusedWithAdvice(t *testing.T) {
	wantFilesRefused(t, "mine.yaml", []badFile{
		{"brokres: 3", `unknown key "brokres"; did you mean "brokers"?`},
		{"brokres:", `unknown key "brokres"`},
		{"trials: 3", `unknown key "trials"; did you mean "bench.trials"?`},
		{"bench.trials: 3", `unknown key "bench.trials"; write trials within the section bench`},
		{"bench: {brokers: 3}", `unknown key "bench.brokers"; it belongs at the top level`},
		{"zk: {pasword: hunter2}", `unknown key "zk.pasword"; did you mean "password"?`},
		{"nodes: [{id: 1, role: broker}]", `unknown key "nodes[0].role"; did you mean "roles"?`},
		{"local: {scratch: true}", `unknown key "local"`},
		{"saved_format: 2", "what a local cluster has saved"},
		{"controler: {}", `unknown key "controler"`},
	})
	wantFilesRefused(t, "mine.json", []badFile{
		{`{"bench": {"limit": {}}}`, `unknown key "bench.limit"`},
	})
	wantFilesRefused(t, "mine.toml", []badFile{
		{"[controler]", `unknown key "controler"`},
	})
}

func TestAnImpossibleValueIsRefusedByItsKey(t *testing.T) {
	wantFilesRefused(t, "mine.yaml", []badFile{
		{"backend: rfat", `backend: unknown backend "rfat"; did you mean "raft"?`},
		{"backend: zk:log", `backend: backend zk has no mode "log"; choose from batched, classic`},
		{"failure_timeout: 500", "failure_timeout: 500 has no unit; write 500ms or 500s"},
		{"failure_timeout: 1ms", "failure_timeout: must be at least 100ms"},
		{"zk: {tick: -1s}", "zk.tick: -1s is negative"},
		{"zk: {batch: -1}", "zk.batch: must be from 0 to"},
		{"brokers: many", `brokers: "many" is not a whole number`},
		{"brokers: 2.5", `brokers: "2.5" is not a whole number`},
		{"brokers: 1.000", `brokers: "1.000" could mean 1 or 1000`},
		{"brokers: [1, 2]", "brokers: expected a single value"},
		{"combined: maybe", `combined: "maybe" is neither true nor false`},
		{"quorum: 2", "quorum: must be 1, 3 or 5, not 2"},
		{"{combined: true, brokers: 2}", "brokers: with combined roles"},
		{"cluster_id: a/b", "cluster_id: "},
		{"bench: {victim: 5000m}", "bench.victim: 5000m is too large"},
		{"bench: {trials: 0}", "bench.trials: must be at least 1, not 0"},
		{"bench: {partitions: [1k, 0]}", "bench.partitions: must be at least 1, not 0"},
		{"bench: {partitions: '10,000'}", `bench.partitions: in "10,000" the commas separate values`},
		{"brokers: {}", "brokers: expected a single value"},
		{"bench: {limits: 'zk=1,ZK=2'}", `bench.limits: "zk" is given twice`},
		{"failure_timeout: 61m", "failure_timeout: must be at most 1h"},
		{"zk: {tick: 2562047h}", "zk.tick: 2562047h is more than the limit of 8760h"},
		{"zk: {batch: 9e18}", "zk.batch: must be from 0 to"},
		{"backend: raft\nzk: {batch: 2000m, prefix: /}", "zk.batch: is too many"},
		{"bench: {replicas: 65}", "bench.replicas: must be at most 64"},
		{"source: {ca_file: /dev/null}", "is not a file of at most 4 MiB"},
		{"tls: {ca_file: a}", "tls.cert_file: is missing"},
	})
}

func TestATopicThatNoClusterCouldCreateIsRefused(t *testing.T) {
	wantFilesRefused(t, "mine.yaml", []badFile{
		{"topics: [{name: a, partitions: 0}]", "topics[0].partitions: must be at least 1"},
		{"topics: [{name: a}, {name: a}]", "topics[0]: topic a is named twice"},
		{"topics: [{name: a.b}, {name: a_b}]", "topics[1]: topic name a_b collides with a.b"},
		{"topics: [{name: __cluster_metadata}]", "is reserved"},
		{
			"topics: [{name: a, configs: {log.retention.hours: 1}}]",
			`topics[0]: "log.retention.hours" is not one of Kafka's topic configs`,
		},
		{"topics: [{name: a, configs: {retention.ms: 1d}}]", "topics[0]: retention.ms must be a whole number"},
		{"topics: [{name: a, configs: {retention.ms: {}}}]", "topics[0].configs.retention.ms: expected a single value"},
		{"topics: [{name: a, assignment: '1:x'}]", `topics[0].assignment: partition 0: "x" is not a broker id`},
	})
}

func TestAnImpossibleListOfNodesIsRefused(t *testing.T) {
	wantFilesRefused(t, "mine.yaml", []badFile{
		{"nodes: [{roles: controller}]", "nodes[0]: has no id"},
		{"nodes: [{id: 1, roles: brokr}]", `nodes[0].roles: unknown role "brokr"; did you mean "broker"?`},
		{"nodes: [{id: 1, roles: broker}]", "nodes: 0 nodes have the role controller"},
		{"nodes: [{id: 9, roles: controller}, {id: 9, roles: broker}]", "nodes[1].id: two nodes have the id 9"},
		{"brokers: 4\nnodes: [{id: 9, roles: controller}]", "brokers: is 4, but nodes lists 0"},
		{"nodes: [{id: 9, roles: controller, listen: 7000}]", `nodes[0].listen: "7000" is not HOST:PORT`},
		{"nodes: [{id: 9, roles: controller, listen: ':7000'}]", "nodes[0].listen: :7000 is beyond loopback without TLS"},
		{"nodes: [{id: 9, roles: controller, advertise: '0.0.0.0:1'}]", "nodes[0].advertise: nobody can connect"},
		{
			"nodes: [{id: 9, roles: controller, listen: 'localhost:1', peer_listen: 'localhost:1'}]",
			"nodes[0].peer_listen: has the same address as nodes[0].listen",
		},
		{
			"nodes: [{id: 9, roles: controller, advertise: 'h:1'}, {id: 1, roles: broker, advertise: 'H:1'}]",
			"nodes[1].listen: has the same address",
		},
		{
			"tls: {ca_file: a, cert_file: b, key_file: c}\nnodes: [{id: 1, roles: broker, kafka_listen: ':1'}]",
			"nodes[0].kafka_listen: :1 is beyond loopback",
		},
	})
}

func TestARepeatedKeyIsRefused(t *testing.T) {
	wantFilesRefused(t, "mine.yaml", []badFile{
		{"brokers: 1\nbrokers: 2", `line 2: key "brokers" is given twice`},
		{"bench: {seed: 1, Seed: 2}", `key "bench.seed" is given twice`},
	})
	wantFilesRefused(t, "mine.json", []badFile{
		{`{"bench": {"seed": 1, "seed": 2}}`, `key "bench.seed" is given twice`},
	})
	wantFilesRefused(t, "mine.toml", []badFile{
		{"brokers = 1\nbrokers = 2", `line 2: key "brokers" is given twice`},
		{"[topics]\n[[topics]]", `line 2: key "topics" is given twice`},
		{"bench = {seed = 1}\nbench.trials = 2", `line 2: key "bench" is given twice`},
	})
}

func TestASyntaxErrorNamesItsLine(t *testing.T) {
	wantFilesRefused(t, "mine.toml", []badFile{
		{"quorum = 1\nracks = [\n'a',", "not valid TOML: line 3"},
		{"quorum = 1\ndir = 'a\nscale = 1", "not valid TOML: line 2"},
		{"quorum = 1\nbrokers", "not valid TOML: line 2"},
		{"brokers\u00a0= 1", "line 1 has a no-break space"},
	})
	wantFilesRefused(t, "mine.yaml", []badFile{
		{"backend: a: b", "not valid YAML: line 1"},
		{"quorum: 1\nbench:\n  seed: 1\n  trials: 1\n rounds: 1\nscale: 1", "not valid YAML: line 5"},
		{"quorum: 1\n\nracks: [a, b\nscale: 1", "not valid YAML: line 3"},
		{"quorum: 1\ndir: 'a\nscale: 1", "not valid YAML: line 2"},
		{"quorum: 1\nbrokers 3\nscale: 1", "not valid YAML: line 2"},
		{"quorum: 1\ndir: \x01\nscale: 1", "not valid YAML: line 2"},
		{"brokers: 1\n---\nbrokers: 2", "line 2: a second document"},
		{"bench:\n\ttrials: 1", "line 2: found character that cannot start any token; it is indented with a tab"},
		{"quorum:\u00a01\nscale: 1", "line 1 has a no-break space"},
	})
	wantFilesRefused(t, "mine.json", []badFile{
		{"{\n\"dir\": \"a\n}", "not valid JSON: line 2"},
		{"{\n\"quorum\": 1\n", "not valid JSON: line 2"},
		{"{\n\"brokers\": 1,\n}", "not valid JSON: line 3"},
	})
}

func TestAFileThatHasNoTextIsRefused(t *testing.T) {
	wantFilesRefused(t, "mine.yaml", []badFile{
		{"\n", "the file is empty"},
		{"\xff\xfd\xfc", "not UTF-8"},
	})
}

func TestASlipAroundASecretDoesNotShowIt(t *testing.T) {
	wantFilesRefused(t, "mine.yaml", []badFile{
		{"hunter2", "expected keys with values"},
		{"zk:\n  password:hunter2", "zk: expected keys with values"},
		{"zk: {password:hunter2}", `key "zk.password" is not followed by a colon and a space`},
		{"zk: {password: *hunter2}", "not valid YAML: line 1: a value starts with *"},
		{"zk:\n  password: !hunter2", "line 2: a value starts with *, !"},
		{"zk: {password: [hunter2]}", "zk.password: expected a single value"},
		{"zk:\n  password: {{hunter2}}", "a value starts with"},
		{"topology: kafka://me:hunter2@localhost:1", "topology: must not hold credentials"},
	})
	wantFilesRefused(t, "mine.toml", []badFile{
		{"[zk]\npassword = hunter2", "not valid TOML: line 2"},
	})
}

func TestAMissingFileIsRefusedByName(t *testing.T) {
	t.Chdir(t.TempDir())
	_, err := config.Load(config.Input{File: "absent.yaml"})
	wantRefusal(t, err, "absent.yaml: no such file")
}
