package bench_test

import (
	"context"
	"errors"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/kctl/kctl/bench"
	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/testing/kctltest"
	"github.com/kctl/kctl/internal/testing/need"
	"github.com/kctl/kctl/internal/trace"
	"github.com/kctl/kctl/internal/wait"
)

func TestADisturbedTrialIsRunAgainAndKeptInsideItsReplacement(t *testing.T) {
	need.Slow(t)
	t.Parallel()
	ctx := kctltest.Context(t)
	file := filepath.Join(t.TempDir(), "mine.yaml")
	writeFile(t, file, `steps:
  - {do: pause, who: [victim], until: [fenced]}
  - {do: resume, who: [victim], after: 6s, until: [in-sync]}`)
	opts := options(t, "bench.scenarios="+file, "bench.backends=raft", "quorum=1", "bench.victim=1")

	var disturber sync.WaitGroup
	disturber.Go(func() {
		if err := disturbFirstTrial(ctx, opts.Set["bench.out"]); err != nil {
			t.Error(err)
		}
	})
	trials := run(t, opts)
	disturber.Wait()

	if len(trials) != 1 || !trials[0].Verified {
		t.Fatalf("the trials are %+v", trials)
	}
	if first := trials[0].Replaces; first == nil || !first.Verified || !first.Disturbed() {
		t.Errorf("the first attempt is %+v", first)
	}
}

// disturbFirstTrial waits until the bench has paused broker 1, and then has broker 2 expire too.
func disturbFirstTrial(ctx context.Context, out string) error {
	var fleet *harness.Fleet
	err := wait.Until(ctx, 20*time.Millisecond, func() error {
		results, err := bench.Read(out)
		if err != nil {
			return err
		}
		fleet = harness.NewFleet(filepath.Join(out, results.Pending.Cluster), &host.Loopback{})
		if fleet.Process("1").State() != host.Paused {
			return errors.New("the victim has not been paused")
		}
		return nil
	})
	if err != nil {
		return err
	}

	if _, err := fleet.Process("2").Signal(syscall.SIGSTOP); err != nil {
		return err
	}
	tail := host.Tail{Host: fleet.Host, Path: fleet.Dir.Trace()}
	since := clock.Now()
	waitErr := wait.Until(ctx, 20*time.Millisecond, func() error {
		events, err := trace.Read(&tail)
		for _, e := range events {
			if e.Commits(trace.Expire) && e.Broker == 2 && e.At > since {
				return nil
			}
		}
		return errors.Join(err, errors.New("broker 2 has not expired"))
	})
	_, resumeErr := fleet.Process("2").Signal(syscall.SIGCONT)
	return errors.Join(waitErr, resumeErr)
}
