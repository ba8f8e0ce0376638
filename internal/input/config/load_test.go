package config_test

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/spec"
)

func TestPathsFollowTheFileExceptWhereOutputGoes(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.Mkdir("etc", 0o700); err != nil {
		t.Fatal(err)
	}
	c := load(t, input(t, "etc/a.yaml", "{dir: d, topology: t, zk: {home: h}, bench: {out: o}}", "KCTL_KAFKA_HOME=k"))

	for _, path := range []struct{ got, want string }{
		{got: c.Topology, want: "etc/t"},
		{got: c.Sections["zk"]["home"], want: "etc/h"},
		{got: c.Dir, want: "d"},
		{got: c.Bench.Out, want: "o"},
		{got: c.Kafka.Home, want: "k"},
	} {
		if path.got != absolute(t, path.want) {
			t.Errorf("got %s, want %s below the working directory", path.got, path.want)
		}
	}
}

func TestOnlyTheDirectoryMustBeRightToFindACluster(t *testing.T) {
	t.Chdir(t.TempDir())
	dir, err := config.Dir(input(t, "a.yaml", "{dir: mine, brokres: 3, quorum: 2}", "KCTL_BENCH_TRIALS=0"))
	if dir != absolute(t, "mine") || err != nil {
		t.Errorf("got %q and %v", dir, err)
	}
}

func TestANamedDirectoryNeedsNoFile(t *testing.T) {
	t.Chdir(t.TempDir())
	dir, err := config.Dir(input(t, "a.yaml", "dir: [", "KCTL_DIR=/mine"))
	if dir != "/mine" || err != nil {
		t.Errorf("got %q and %v", dir, err)
	}
}

func TestASlipInNamingTheDirectoryDoesNotChooseAnother(t *testing.T) {
	t.Chdir(t.TempDir())
	for text, want := range map[string]string{
		"dirr: mine":                  `a.yaml: unknown key "dirr"; did you mean "dir"?`,
		"{brokers: many, dirr: mine}": `a.yaml: unknown key "dirr"`,
		"bench:\n  dir: mine":         `a.yaml: unknown key "bench.dir"; it belongs at the top level`,
		`dir: ""`:                     "a.yaml: dir: is empty",
	} {
		_, err := config.Dir(input(t, "a.yaml", text))
		wantRefusal(t, err, want)
	}

	_, err := config.Dir(input(t, "a.yaml", "dir: mine", "KCTL_DIR= "))
	wantRefusal(t, err, "KCTL_DIR: is empty")
}

func TestABadValueOfAKnownKeyLeavesTheDefaultDirectory(t *testing.T) {
	t.Chdir(t.TempDir())
	dir, err := config.Dir(input(t, "a.yaml", "brokers: many"))
	if filepath.Base(dir) != ".kctl" || err != nil {
		t.Errorf("got %q and %v", dir, err)
	}
}

func TestRetuningChangesOnlyTheKeysThatAreGiven(t *testing.T) {
	t.Chdir(t.TempDir())
	first := load(t, input(t, "a.yaml", "controller: {unclean_election: true, auto_rebalance: false}"))
	saved := first.Describe(first.Chosen())

	second := load(t, input(t, "b.yaml", "log_level: info", "KCTL_CONTROLLER_STORE_TIMEOUT=1m"))
	tuned, changed := second.Retune(saved)

	want := saved.Tuning
	want.Controller.StoreTimeout = time.Minute
	if tuned.Tuning != want {
		t.Errorf("got %+v, want %+v", tuned.Tuning, want)
	}
	if !slices.Equal(changed, []string{"controller.store_timeout"}) {
		t.Errorf("the changed keys are %v", changed)
	}
}

// loadWithSecrets loads the sample, which has one password, with two more from variables.
func loadWithSecrets(t *testing.T) *config.Config {
	t.Helper()
	t.Chdir(t.TempDir())
	return load(t, input(t, "a.yaml", sampleYAML, "KCTL_RAFT_PASSWORD="+secret, "KCTL_SOURCE_PASSWORD="+secret))
}

func TestSavedDescriptionReadsBackAndKeepsSecretsWhereTheyWere(t *testing.T) {
	c := loadWithSecrets(t)
	raft, err := c.Target("raft:classic")
	if err != nil {
		t.Fatal(err)
	}
	cluster := c.Describe(raft)
	cluster.Dir = t.TempDir()
	cluster.Local = spec.Local{StorePorts: [][]int{{1, 2}, {3, 4}}, Keys: 9, Scratch: true}
	broker := spec.Node{ID: 1, Roles: []spec.Role{spec.RoleBroker}, Guests: []spec.Guest{{ID: 2, Rack: "x"}}}
	cluster.Nodes = append(cluster.Nodes, broker)
	if err := cluster.Save(); err != nil {
		t.Fatal(err)
	}

	path := filepath.Join(cluster.Dir, "config.json")
	info, err := os.Stat(path)
	if err != nil {
		t.Fatal(err)
	}
	if info.Mode().Perm() != 0o600 {
		t.Errorf("the saved file has the mode %v", info.Mode())
	}
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for _, unwanted := range []string{secret, "bench"} {
		if strings.Contains(string(text), unwanted) {
			t.Errorf("the saved file has %q:\n%s", unwanted, text)
		}
	}

	read, err := spec.Read(cluster.Dir, c.Drivers)
	if err != nil {
		t.Fatal(err)
	}
	cluster.Saved = true
	if !reflect.DeepEqual(read, cluster) || read.Secrets["password"] != secret {
		t.Errorf("read %+v, want %+v", read, cluster)
	}
}

func TestSettingsShowNoSecret(t *testing.T) {
	const secretOfSample = "0123"
	for _, s := range loadWithSecrets(t).Settings() {
		if s.Value == secret || s.Value == secretOfSample {
			t.Errorf("%s is shown", s.Key)
		}
	}
}
