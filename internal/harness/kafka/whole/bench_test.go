package whole_test

import (
	"context"
	"testing"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/zk"
	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/job"
	"github.com/kctl/kctl/internal/harness/kafka/whole"
	"github.com/kctl/kctl/internal/harness/measure"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/input/serverprops"
	"github.com/kctl/kctl/internal/spec"
	"github.com/kctl/kctl/internal/stats"
	"github.com/kctl/kctl/internal/testing/need"
)

// BenchmarkProducers shows how far the producers move the time until leaders have moved.
// It plays shutdowns, since there no timeout hides that. Trials with and without producers take turns on one cluster.
func BenchmarkProducers(b *testing.B) {
	need.Kafka(b)
	need.ZooKeeper(b)
	for _, side := range []serverprops.Side{serverprops.ZooKeeper, serverprops.KRaft} {
		b.Run(string(side), func(b *testing.B) {
			cfg, err := config.Load(config.Input{Drivers: []backend.Driver{zk.Driver()}})
			must(b, err)
			cfg.Brokers = 4
			target := whole.Target{Side: side}
			timeout, _ := target.OwnTimeout(cfg)
			shape := job.GeneratedShape(cfg.WithOwnTimers(), harness.ChooseHosting(cfg), 2000)
			shape.Whole = true

			runner := job.Runner{Out: b.TempDir()}
			j := job.Job{Target: target, Shape: job.At(shape, spec.Network{}, timeout)}
			must(b, runner.Run(b.Context(), j, producersByTurns{b: b}))
		})
	}
}

// producersByTurns implements job.Task.
type producersByTurns struct{ b *testing.B }

func (p producersByTurns) Play(ctx context.Context, cluster *harness.TestCluster) error {
	shutdown, err := scenario.Find("shutdown")
	must(p.b, err)
	leadersMoved := func(rate int) float64 {
		cluster.Shape.Config.Kafka.ProducerRate = rate
		r, err := cluster.Trial(ctx, shutdown, 0)
		must(p.b, err)
		return clock.Milliseconds(measure.MarksOf(r)[measure.LeadersMoved])
	}

	// The first trial warms the cluster up.
	usual := config.Default().Kafka.ProducerRate
	leadersMoved(usual)

	var with, without []float64
	for p.b.Loop() {
		without = append(without, leadersMoved(0))
		with = append(with, leadersMoved(usual))
	}
	p.b.Logf("with producers %.0f ms, and without %.0f ms", with, without)
	p.b.ReportMetric(stats.Median(with), "ms-with")
	p.b.ReportMetric(stats.Median(without), "ms-without")
	p.b.ReportMetric(stats.Median(with)/stats.Median(without), "ratio")
	return nil
}

func (producersByTurns) Finish(_ context.Context, outcome job.Outcome) (job.Keep, error) {
	return job.KeepNothing, outcome.Err
}
