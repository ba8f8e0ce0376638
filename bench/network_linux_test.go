package bench_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/etcd"
	"github.com/kctl/kctl/bench"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/testing/kctltest"
	"github.com/kctl/kctl/internal/testing/need"
)

func TestFaultsOfTheNetworkAreTimedAndVerified(t *testing.T) {
	need.Slow(t)
	need.Emulation(t)
	for target, scenarios := range map[string]string{"raft": "isolate,link,zone", "etcd": "isolate,zone,stall", "zk:log": "zone"} {
		t.Run(target, func(t *testing.T) {
			need.Backend(t, target)
			t.Parallel()
			// Every packet and every fsync waits for the switch to be scheduled, which takes long on a busy machine.
			opts := options(t, "bench.scenarios="+scenarios, "bench.backends="+target, "network.preset=zones",
				"failure_timeout=4s", "bench.recovery_timeout=2m")
			for _, trial := range run(t, opts) {
				switch {
				case !trial.Verified || trial.Stuck() || trial.Phases.Recovery() <= 0:
					t.Errorf("it did not recover: %+v", trial)
				case trial.Network != "zones" || trial.RTTMS != 1 || trial.FsyncMS != 1 || trial.ControllerZone == "":
					t.Errorf("the network is not recorded: %+v", trial)
				case trial.Resources.Switch.Packets == 0 || trial.Resources.Switch.Fsyncs == 0:
					t.Errorf("the traffic or the fsyncs went past the emulation: %+v", trial)
				case trial.Scenario == "isolate" && (trial.EpochAfter <= trial.EpochBefore || trial.StepDownMS <= 0):
					t.Errorf("the controller was not replaced: %+v", trial)
				case trial.Scenario == "zone" && (trial.PartitionsLeaderless == 0 || trial.PartitionsChanged < 300):
					t.Errorf("the zone's broker kept its partitions: %+v", trial)
				}
			}
		})
	}
}

func TestNoRecoveryIsAResult(t *testing.T) {
	need.Emulation(t)
	t.Parallel()
	// With one controller, no election by chance can end the outage.
	trials := run(t, options(t, "bench.scenarios=stall", "bench.backends=raft", "quorum=1", "network.preset=lan", "bench.recovery_timeout=1s"))
	if trial := trials[0]; !trial.Verified || !trial.Stuck() || trial.TotalMS != 1000 || trial.Error != "" {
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
	if far := results.Manifest.Networks[1]; far.Name != "zones" || far.RTTMS != 40 || far.Measured.RTTMS < 40 || far.TCP["net.ipv4.tcp_congestion_control"] == "" {
		t.Errorf("the manifest has %+v", far)
	}
	if far := results.Trials[1]; far.RTTMS != 40 || far.Phases.Commit < 40 {
		t.Errorf("a commit cannot take less than a round trip: %+v", far)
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
	for want, settings := range map[string][]string{
		"add --network zones":              {"bench.scenarios=link"},
		"listen only on loopback":          {"network.preset=lan"},
		"cannot reach a store of your own": {"network.preset=lan", "etcd.endpoints=127.0.0.1:1"},
		"more than 250 hosts":              {"network.preset=lan", "brokers=300", "bench.broker_processes=300"},
	} {
		opts := options(t, append(settings, "bench.backends=etcd")...)
		opts.Drivers = []backend.Driver{loopbackOnly{etcd.Driver()}}
		_, _, err := bench.Run(t.Context(), opts)
		if _, usage := errors.AsType[*config.Error](err); !usage || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want a usage error with %q", settings, err, want)
		}
	}
}
