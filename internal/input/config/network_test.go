package config_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kctl/kctl/internal/input/config"
)

func TestNetworkIsItsPresetWithWhatIsGiven(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, c := range []struct{ file, env, want string }{
		{"brokers: 3", "", "loopback {0s 0s 0s 0 0 0s 0}"},
		{"network: Regions", "", "regions (round trip 30ms) {200µs 30ms 0s 0 1000000000 1ms 1}"},
		{"brokers: 3", "KCTL_NETWORK=lan", "lan (round trip 200µs) {200µs 200µs 0s 0 10000000000 0s 1}"},
		{"network: {rtt: 0, fsync: 0}", "", "zones (round trip 0s) {0s 0s 0s 0 10000000000 0s 1}"},
		{"network: {loss: 0.5 %, bandwidth: 100 Mbit/s, jitter: 1ms}", "", "lan (round trip 200µs) {200µs 200µs 1ms 0.005 100000000 0s 1}"},
		{"network: {rtt: 5ms}", "KCTL_NETWORK=loopback", "loopback {0s 0s 0s 0 0 0s 0}"},

		{"network: zone", "", `did you mean "zones"`},
		{"network: {preset: loopback, fsync: 1ms}", "", "network.fsync: has no effect on loopback"},
		{"network: {rtt: 30}", "", "write 30ms"},
		{"network: {rtt: [1ms, 2s]}", "", "network.rtt: must be at most 1s"},
		{"network: {rtt: []}", "", "network.rtt: is empty"},
		{"network: {loss: 1}", "", "not a percentage"},
		{"network: {loss: 90%}", "", "at most 50%"},
		{"network: {bandwidth: 10MBps}", "", "not a rate in bits"},
		{"network: lan\nnodes: [{id: 1, roles: [controller], listen: 'localhost:9'}]", "", "gives the nodes their addresses"},
	} {
		cfg, err := config.Load(input(t, "c.yaml", c.file, c.env))
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(cfg.Networks()[0], " ", cfg.Networks()[0].Settings)
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s %s: got %s, want %s", c.file, c.env, got, c.want)
		}
	}
}
