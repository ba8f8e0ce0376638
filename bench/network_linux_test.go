package bench_test

import (
	"strings"
	"testing"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/etcd"
	"github.com/kctl/kctl/bench"
	"github.com/kctl/kctl/internal/testing/kctltest"
	"github.com/kctl/kctl/internal/testing/need"
)

func TestFaultsOfTheNetworkAreTimedAndVerified(t *testing.T) {
	need.Slow(t)
	need.Emulation(t)
	scenariosByTarget := map[string]string{
		"raft":   "isolate,partial,link,zone,stall",
		"etcd":   "isolate,partial,zone,stall",
		"zk:log": "zone",
	}
	for target, scenarios := range scenariosByTarget {
		t.Run(target, func(t *testing.T) {
			need.Backend(t, target)
			t.Parallel()
			// Every packet and every fsync waits for the switch to be scheduled, which takes long on a busy machine.
			opts := options(t, "bench.scenarios="+scenarios, "bench.backends="+target, "network.preset=zones",
				"failure_timeout=4s", "bench.recovery_timeout=2m")
			for _, trial := range run(t, opts) {
				if problem := implausibleOnZones(trial); problem != "" {
					t.Errorf("%s: %+v", problem, trial)
				}
			}
		})
	}
}

// implausibleOnZones says what is wrong with a trial of 300 partitions on the network "zones".
func implausibleOnZones(trial bench.Trial) string {
	switch {
	case !trial.Verified || trial.Stuck() || trial.Phases.Recovery() <= 0:
		return "the cluster did not recover"
	case trial.Network != "zones" || trial.RTTMS != 1 || trial.FsyncMS != 1 || trial.ControllerZone == "":
		return "the network is not recorded"
	case trial.Resources.Switch.Packets == 0 || trial.Resources.Switch.Fsyncs == 0:
		return "the traffic or the fsyncs went past the emulation"
	case trial.Scenario == "isolate" && (trial.EpochAfter <= trial.EpochBefore || trial.StepDownMS <= 0):
		return "the controller was not replaced"
	case trial.Scenario == "partial" && (trial.EpochAfter <= trial.EpochBefore || trial.PartitionsChanged > 0):
		return "the controller did not hand over, or fenced brokers first"
	case trial.Scenario == "zone" && (trial.PartitionsLeaderless == 0 || trial.PartitionsChanged < 300):
		return "the zone's broker kept its partitions"
	}
	return ""
}

func TestNoRecoveryIsAResult(t *testing.T) {
	need.Emulation(t)
	t.Parallel()
	// With one controller, no election by chance can end the outage.
	opts := options(t, "bench.scenarios=stall", "bench.backends=raft", "quorum=1", "network.preset=lan",
		"bench.recovery_timeout=1s")
	trial := run(t, opts)[0]
	if !trial.Verified || !trial.Stuck() || trial.TotalMS != 1000 || trial.Error != "" {
		t.Errorf("got %+v", trial)
	}
}

func TestRoundTripIsAnAxisThatIsMeasuredAndFelt(t *testing.T) {
	need.Emulation(t)
	t.Parallel()
	opts := options(t, "bench.scenarios=shutdown", "bench.backends=raft", "network.rtt=40ms,0", "network.fsync=0")
	results, _, err := bench.Run(kctltest.Context(t), opts)
	if err != nil || len(results.Trials) != 2 || len(results.Manifest.Networks) != 2 {
		t.Fatalf("%v, with %+v", err, results)
	}

	network := results.Manifest.Networks[1]
	hasSysctls := network.TCP["net.ipv4.tcp_congestion_control"] != ""
	if network.Name != "zones" || network.RTTMS != 40 || network.Measured.RTTMS < 40 || !hasSysctls {
		t.Errorf("the manifest has %+v", network)
	}
	trial := results.Trials[1]
	if trial.RTTMS != 40 || trial.Phases.Commit < 40 {
		t.Errorf("a commit cannot take less than a round trip: %+v", trial)
	}
	if !strings.Contains(results.Manifest.Command, "--network zones --rtt 0s,40ms --fsync 0s") {
		t.Errorf("the command is %s", results.Manifest.Command)
	}
}

func TestBrokersThatShareAProcessKeepTheirLeasesAtADistance(t *testing.T) {
	need.Slow(t)
	need.Emulation(t)
	t.Parallel()
	// Five leases are more than one stream renews. The crash keeps the cluster running for a whole lease.
	opts := options(t, "bench.scenarios=crash", "bench.backends=etcd:log", "network.preset=regions",
		"network.rtt=100ms", "failure_timeout=10s", "brokers=16", "bench.broker_processes=4")
	results, _, err := bench.Run(kctltest.Context(t), opts)
	if err != nil {
		t.Fatalf("%v, with %+v", err, results)
	}
	// This covers the cluster's whole life, where a trial's flags would miss an expiry during the start.
	if expiries := results.Manifest.Targets[0].Unplanned.Expiries; expiries > 0 {
		t.Errorf("%d leases expired", expiries)
	}
}

// loopbackOnly is a backend written before members had hosts.
type loopbackOnly struct{ backend.Driver }

func (d loopbackOnly) Describe() backend.Description {
	about := d.Driver.Describe()
	about.AnyHost = false
	return about
}

func TestWhatCannotBeEmulatedIsRefused(t *testing.T) {
	refusals := map[string][]string{
		"add --network zones":              {"bench.scenarios=link"},
		"listen only on loopback":          {"network.preset=lan"},
		"cannot reach a store of your own": {"network.preset=lan", "etcd.endpoints=127.0.0.1:1"},
		"more than 250 hosts":              {"network.preset=lan", "brokers=300", "bench.broker_processes=300"},
	}
	for want, settings := range refusals {
		opts := options(t, append(settings, "bench.backends=etcd")...)
		opts.Drivers = []backend.Driver{loopbackOnly{etcd.Driver()}}
		wantRefusal(t, opts, want)
	}
}
