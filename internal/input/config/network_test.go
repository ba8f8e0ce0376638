package config_test

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/spec"
)

func TestNetworkIsItsPresetWithWhatIsGiven(t *testing.T) {
	t.Chdir(t.TempDir())
	const (
		ms   = time.Millisecond
		near = 200 * time.Microsecond
	)
	cases := []struct {
		file, env string
		want      spec.Network
		wantText  string
	}{
		{file: "brokers: 3", wantText: "loopback"},
		{file: "network: {rtt: 5ms}", env: "KCTL_NETWORK=loopback", wantText: "loopback"},
		{
			file:     "network: Regions",
			want:     spec.Network{Preset: "regions", LocalRTT: near, RTT: 30 * ms, Bandwidth: 1e9, Fsync: ms, Seed: 1},
			wantText: "regions (round trip 30ms)",
		},
		{
			file:     "brokers: 3",
			env:      "KCTL_NETWORK=lan",
			want:     spec.Network{Preset: "lan", LocalRTT: near, RTT: near, Bandwidth: 10e9, Seed: 1},
			wantText: "lan (round trip 200µs)",
		},
		{
			file:     "network: {rtt: 0, fsync: 0}",
			want:     spec.Network{Preset: "zones", Bandwidth: 10e9, Seed: 1},
			wantText: "zones (round trip 0s)",
		},
		{
			file:     "network: {loss: 0.5 %, bandwidth: 100 Mbit/s, jitter: 1ms}",
			want:     spec.Network{Preset: "lan", LocalRTT: near, RTT: near, Jitter: ms, Loss: 0.005, Bandwidth: 1e8, Seed: 1},
			wantText: "lan (round trip 200µs)",
		},
	}
	for _, c := range cases {
		cfg, err := config.Load(input(t, "c.yaml", c.file, c.env))
		if err != nil {
			t.Errorf("%s %s: %v", c.file, c.env, err)
			continue
		}
		got := cfg.Networks()[0]
		if diff := cmp.Diff(c.want, got); diff != "" || got.String() != c.wantText {
			t.Errorf("%s %s: got %s, want %s\n%s", c.file, c.env, got, c.wantText, diff)
		}
	}
}

func TestNetworkThatCannotBeEmulatedIsRefused(t *testing.T) {
	t.Chdir(t.TempDir())
	const addressedNodes = "network: lan\nnodes: [{id: 1, roles: [controller], listen: 'localhost:9'}]"
	refusals := map[string]string{
		"network: zone": `did you mean "zones"`,
		"network: {preset: loopback, fsync: 1ms}": "network.fsync: has no effect on loopback",
		"network: {rtt: 30}":                      "write 30ms",
		"network: {rtt: [1ms, 2s]}":               "network.rtt: must be at most 1s",
		"network: {rtt: []}":                      "network.rtt: is empty",
		"network: {loss: 1}":                      "not a percentage",
		"network: {loss: 90%}":                    "at most 50%",
		"network: {bandwidth: 10MBps}":            "not a rate in bits",
		addressedNodes:                            "gives the nodes their addresses",
	}
	for file, want := range refusals {
		_, err := config.Load(input(t, "c.yaml", file, ""))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", file, err, want)
		}
	}
}
