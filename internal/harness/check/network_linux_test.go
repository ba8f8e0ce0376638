package check_test

import (
	"strings"
	"testing"

	"github.com/kctl/kctl/internal/harness/check"
	"github.com/kctl/kctl/internal/testing/need"
)

func TestSoundBackendsPassThroughFaultsOfTheNetwork(t *testing.T) {
	need.Slow(t)
	need.Emulation(t)
	for _, target := range []string{"raft", "kraft", "etcd:log"} {
		t.Run(target, func(t *testing.T) {
			t.Parallel()
			// Beside other tests, an emulated etcd may get too little of the processors to renew a lease of 1 s.
			cmd := startSeed(t, target, "12s", "--network", "zones", "--failure-timeout", "2s")
			result := cmd.awaitResult(t, exitPassed)
			if result.Verdict != check.Passed || result.Network != "zones" {
				t.Errorf("got %+v", result)
			}
			if !strings.Contains(result.Replay, "--network zones") {
				t.Errorf("the command to replay it is %q", result.Replay)
			}
			cmd.wantNothingLeft(t)
		})
	}
}

func TestSignalLeavesNoProcessOfAnEmulatedNetwork(t *testing.T) {
	need.Emulation(t)
	t.Parallel()
	wantNoProcessAfterSignal(t, "lan")
}
