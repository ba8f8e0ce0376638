package bench_test

import (
	"context"
	"math/rand/v2"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/kctl/kctl/bench"
	"github.com/kctl/kctl/bench/report"
	"github.com/kctl/kctl/internal/stats"
	"github.com/kctl/kctl/internal/wait"
)

// comeAndGo keeps every core busy for spells of 2 to 20 s, with as much rest between them, until ctx ends.
func comeAndGo(ctx context.Context) {
	random := rand.New(rand.NewPCG(1, 2))
	spell := func() time.Duration { return 2*time.Second + time.Duration(random.Int64N(int64(18*time.Second))) }

	for wait.For(ctx, spell()) {
		end := time.Now().Add(spell())
		var cores sync.WaitGroup
		for range runtime.NumCPU() {
			cores.Go(func() {
				for time.Now().Before(end) && ctx.Err() == nil {
					runtime.Gosched()
				}
			})
		}
		cores.Wait()
	}
}

func runForGate(b *testing.B, set map[string]string) *bench.Results {
	b.Helper()
	set["bench.backends"] = "etcd"
	set["bench.rounds"] = "4"
	set["bench.out"] = b.TempDir()
	results, _, err := bench.Run(b.Context(), bench.Options{Drivers: drivers(), Set: set})
	if err != nil {
		b.Fatal(err)
	}
	return results
}

// gateFails counts a gate that cannot tell as one that fails.
func gateFails(before, after *bench.Results) float64 {
	slower, unjudged := report.Compare(before, after).Slower(0.2)
	if len(slower) > 0 || len(unjudged) > 0 {
		return 1
	}
	return 0
}

// BenchmarkGate runs one target against itself, beside a load that comes and goes.
// Each repetition gates two like runs in both directions. It also gates each against a run with three times
// the partitions, which takes about three times as long to recover, and is made to pass for the same test.
func BenchmarkGate(b *testing.B) {
	ctx, stop := context.WithCancel(b.Context())
	var load sync.WaitGroup
	load.Go(func() { comeAndGo(ctx) })
	defer load.Wait()
	defer stop()

	var gates, falseAlarms, caught float64
	var usual, slow []float64
	for b.Loop() {
		first := runForGate(b, map[string]string{})
		second := runForGate(b, map[string]string{})
		tripled := runForGate(b, map[string]string{"bench.partitions": "30k"})
		for i := range tripled.Trials {
			tripled.Trials[i].Partitions = first.Trials[0].Partitions
			tripled.Trials[i].Topics = first.Trials[0].Topics
		}

		usual = append(usual, recoveries(first, second)...)
		slow = append(slow, recoveries(tripled)...)

		gates += 2
		falseAlarms += gateFails(first, second) + gateFails(second, first)
		for _, before := range []*bench.Results{first, second} {
			if slower, _ := report.Compare(before, tripled).Slower(0.2); len(slower) > 0 {
				caught++
			}
		}
	}
	b.ReportMetric(100*falseAlarms/gates, "%-false-alarms")
	b.ReportMetric(100*caught/gates, "%-triplings-caught")
	b.ReportMetric(stats.Median(slow)/stats.Median(usual), "x-real-slowdown")
}

// recoveries returns those from a shutdown, which grow most with the partitions.
func recoveries(runs ...*bench.Results) []float64 {
	var times []float64
	for _, run := range runs {
		for _, trial := range run.Trials {
			if trial.Scenario == "shutdown" {
				times = append(times, trial.Phases.Recovery())
			}
		}
	}
	return times
}

// BenchmarkForecast divides the time that a run takes by what was forecast before it, and after its first round.
func BenchmarkForecast(b *testing.B) {
	runs := map[string]map[string]string{
		"default": {},
		"zones":   {"bench.scenarios": "all", "network.preset": "zones"},
		"kafka":   {"bench.backends": "kafka:zk,kafka"},
	}
	for name, set := range runs {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				measureForecast(b, set)
			}
		})
	}
}

func measureForecast(b *testing.B, set map[string]string) {
	set["bench.out"] = b.TempDir()
	opts := bench.Options{Drivers: drivers()[:4], Set: set}
	plan, err := bench.DryRun(b.Context(), opts)
	if err != nil {
		b.Fatal(err)
	}

	began := time.Now()
	var afterFirstRound time.Duration
	opts.Progress = func(now bench.Progress) {
		if now.RoundEnded && now.Round == 1 {
			afterFirstRound = time.Since(began) + now.Left
		}
	}
	if _, _, err := bench.Run(b.Context(), opts); err != nil {
		b.Fatal(err)
	}
	took := time.Since(began).Seconds()
	b.ReportMetric(took/plan.EstimateS, "x-dry-run")
	b.ReportMetric(took/afterFirstRound.Seconds(), "x-first-round")
}
