package config_test

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/kctl/kctl/internal/input/config"
)

// setting returns a key's value as text, and its source.
func setting(t *testing.T, c *config.Config, key string) (text, source string) {
	t.Helper()
	for _, s := range c.Settings() {
		if s.Key == key {
			return s.Text(), s.Source
		}
	}
	t.Fatalf("there is no key %s", key)
	return "", ""
}

func TestFlagBeatsVariableBeatsFileBeatsDefault(t *testing.T) {
	t.Chdir(t.TempDir())
	in := input(t, "a.yaml", "bench: {trials: 1, rounds: 1, seed: 7}",
		"KCTL_BENCH_TRIALS=2", "KCTL_BENCH_ROUNDS=4", "KCTL_BENCH_SEED=")
	in.Flags = map[string]config.Flag{"bench.trials": {Name: "--trials", Value: "3"}}
	c := load(t, in)

	got := []int{c.Bench.Trials, c.Bench.Rounds, int(c.Bench.Seed), c.Brokers}
	if !slices.Equal(got, []int{3, 4, 7, 5}) {
		t.Errorf("the trials, rounds, seed and brokers are %v", got)
	}
	if !c.IsSet("bench.seed") || c.IsSet("brokers") {
		t.Error("IsSet does not tell the file from a default")
	}

	errorsByKey := map[string]string{
		"bench.trials": "--trials: no",
		"bench.rounds": "KCTL_BENCH_ROUNDS: no",
		"bench.seed":   "a.yaml: bench.seed: no",
	}
	for key, want := range errorsByKey {
		if got := c.Errorf(key, "no").Error(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

// Viper chooses the value and kctl names its source, so the two must agree in every combination of layers.
func TestTheSourceThatIsNamedIsTheOneThatGaveTheValue(t *testing.T) {
	t.Chdir(t.TempDir())
	const (
		file  = "network: lan"
		empty = "network:"
		short = "KCTL_NETWORK=zones"
		full  = "KCTL_NETWORK_PRESET=regions"
	)
	for _, tc := range []struct {
		file string
		env  []string
		flag string
		want string
		from string
	}{
		{file: empty, want: "loopback"},
		{file: empty, env: []string{"KCTL_NETWORK=", "KCTL_NETWORK_PRESET="}, want: "loopback"},
		{file: file, want: "lan", from: "a.yaml"},
		{file: "Network: {PRESET: lan}", want: "lan", from: "a.yaml"},
		{file: file, env: []string{"KCTL_NETWORK="}, want: "lan", from: "a.yaml"},
		{file: file, env: []string{short}, want: "zones", from: "KCTL_NETWORK"},
		{file: file, env: []string{short, "KCTL_NETWORK_PRESET="}, want: "zones", from: "KCTL_NETWORK"},
		{file: file, env: []string{short, full}, want: "regions", from: "KCTL_NETWORK_PRESET"},
		{file: file, flag: "zones", want: "zones", from: "--network"},
		{file: file, env: []string{short, full}, flag: "loopback", want: "loopback", from: "--network"},
	} {
		in := input(t, "a.yaml", tc.file, tc.env...)
		if tc.flag != "" {
			in.Flags = map[string]config.Flag{"network.preset": {Name: "--network", Value: tc.flag}}
		}
		got, from := setting(t, load(t, in), "network.preset")
		if got != tc.want || from != tc.from {
			t.Errorf("%+v: got %s from %q", tc, got, from)
		}
	}
}

func TestASectionsVariableLeavesTheFilesOtherKeysInIt(t *testing.T) {
	t.Chdir(t.TempDir())
	c := load(t, input(t, "a.yaml", "network: {preset: lan, rtt: 7ms}", "KCTL_NETWORK=zones"))
	if c.Network.Preset != "zones" || !slices.Equal(c.Network.RTT, []time.Duration{7 * time.Millisecond}) {
		t.Errorf("got %+v", c.Network)
	}
}

func TestFlagsAreReadAsTheFilesValuesAre(t *testing.T) {
	t.Chdir(t.TempDir())
	in := input(t, "a.yaml", "racks: [a, b]")
	in.Flags = map[string]config.Flag{
		"bench.probe": {Name: "--probe", Value: "yes"},
		"brokers":     {Name: "--brokers", Value: "1k"},
		"racks":       {Name: "--racks", Value: ""},
	}
	c := load(t, in)
	if !c.Bench.Probe || c.Brokers != 1000 || len(c.Racks) != 0 {
		t.Errorf("got probe %v, %d brokers and racks %v", c.Bench.Probe, c.Brokers, c.Racks)
	}

	in.Flags = map[string]config.Flag{"bench.probe": {Name: "--probe", Value: "maybe"}}
	_, err := config.Load(in)
	wantRefusal(t, err, `--probe: "maybe" is neither true nor false`)

	in.Flags = map[string]config.Flag{"bench.trails": {Value: "1"}}
	_, err = config.Load(in)
	wantRefusal(t, err, `unknown key "bench.trails"; did you mean "bench.trials"?`)
}

func TestAMalformedValueInTheFileIsRefusedThoughItIsOverridden(t *testing.T) {
	t.Chdir(t.TempDir())
	_, err := config.Load(input(t, "a.yaml", "brokers: many", "KCTL_BROKERS=3"))
	wantRefusal(t, err, `a.yaml: brokers: "many" is not a whole number`)
}

func TestAMapFromAVariableReplacesTheFilesWhole(t *testing.T) {
	t.Chdir(t.TempDir())
	c := load(t, input(t, "a.yaml", "bench: {limits: {zk: 1, raft: 2}}", "KCTL_BENCH_LIMITS=zk=3"))
	if !maps.Equal(c.Bench.Limits, map[string]int{"zk": 3}) {
		t.Errorf("got %v", c.Bench.Limits)
	}
}

func TestAMistakeInAListIsBlamedOnTheLayerThatGaveTheList(t *testing.T) {
	t.Chdir(t.TempDir())
	c := load(t, input(t, "a.yaml", "hosts: [{address: a, zone: x}]", "KCTL_HOSTS=b"))
	wantRefusal(t, c.Errorf("hosts[0].zone", "no"), "KCTL_HOSTS: no")
}
