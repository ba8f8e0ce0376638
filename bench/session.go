package bench

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/datadir"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/spec"
)

// A session is the life of one cluster.
type session struct {
	*runner
	cell
	shape  harness.Shape
	round  int
	random *rand.Rand
	dir    datadir.Dir
	failed bool
}

// makeDir makes the cluster's directory beside the results, since a temporary one may be in memory, where fsync costs nothing.
func (s *session) makeDir() error {
	dir, err := os.MkdirTemp(s.out, "cluster-")
	s.dir = datadir.Dir(dir)
	return err
}

// run works through an agenda until a trial fails, which leaves the cluster unfit for more.
func (s *session) run(ctx context.Context, todo *agenda) (err error) {
	if err := s.makeDir(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.cleanUp()) }()

	s.report("starting")
	rig, failure := harness.Start(ctx, s.target, s.shape, string(s.dir))
	if failure != nil {
		// Another start would most likely fail alike, so this one stands for all that is left.
		for ; len(todo.pending) > 0 && err == nil; todo.advance(0) {
			err = s.record(ctx, s.blank(todo.pending[0]), failure)
		}
		return err
	}
	defer func() { err = errors.Join(err, rig.Close()) }()
	report := rig.Subject.Report()
	s.about.revise(report, s.cfg.Quorum)
	for _, warning := range report.Warnings {
		s.warnLate(s.about.Name + ": " + warning)
	}

	for _, sc := range scenario.BuiltIn() {
		if sc.Name != s.warmUp {
			continue
		}
		s.report("warming up")
		if _, failure := s.trial(ctx, rig, sc); failure != nil {
			defer todo.advance(0)
			return s.record(ctx, s.blank(todo.pending[0]), fmt.Errorf("in the warm-up: %w", failure))
		}
	}
	for len(todo.pending) > 0 && !s.failed && err == nil {
		began := time.Now()
		s.report(todo.pending[0].Name)
		result, failure := s.trial(ctx, rig, todo.pending[0])
		if cut := todo.advance(time.Since(began)); cut > 0 {
			s.total -= cut
			s.warnLate(fmt.Sprintf("where trials were slow, bench.scenario_time (%s) left fewer than %d of them", s.cfg.Bench.ScenarioTime, s.cfg.Bench.Trials))
		}
		err = s.record(ctx, result, failure)
	}
	if weigher, ok := rig.Subject.(harness.Weigher); ok && err == nil && !s.failed {
		s.weigh(ctx, rig, weigher)
	}
	return err
}

func (s *session) weigh(ctx context.Context, rig *harness.TestCluster, weigher harness.Weigher) {
	err := rig.WithinLimit(ctx, func(ctx context.Context) error {
		live, err := weigher.LiveHeap(ctx)
		s.about.LiveHeapBytes = max(s.about.LiveHeapBytes, live)
		return err
	})
	if err != nil && ctx.Err() == nil {
		s.warnLate(fmt.Sprintf("%s: its live heap is not known: %v", s.about.Name, err))
	}
}

func (s *session) report(doing string) {
	s.opts.Progress(Progress{Done: len(s.results.Trials), Total: s.total, Doing: s.where(s.cell, s.shape) + ": " + doing})
}

func (s *session) blank(sc scenario.Scenario) Trial {
	network := s.cfg.Network.Preset
	if s.hosts != nil {
		network = spec.OnHosts
	}
	return Trial{
		Scenario: sc.Name, Backend: s.about.Backend, Mode: s.about.Mode, Round: s.round,
		Partitions: s.size.Partitions, Topics: s.size.Topics, Replicas: s.size.widest,
		Brokers: len(s.size.Brokers), BrokerProcesses: s.size.Processes, FailureTimeoutMS: clock.Milliseconds(s.timeout),
		Network: network, RTTMS: clock.Milliseconds(s.shape.Network.RTT), FsyncMS: clock.Milliseconds(s.shape.Network.Fsync),
		Recovered: new(false),
	}
}

func (s *session) trial(ctx context.Context, rig *harness.TestCluster, sc scenario.Scenario) (Trial, error) {
	// Every backend's heartbeat interval divides the failure timeout, so this lands anywhere in one.
	window := s.timeout
	if sc.Announced() {
		window /= 10
	}
	pause := time.Duration(s.random.Float64() * float64(window))
	t, unplanned, err := runTrial(ctx, rig, s.blank(sc), sc, pause)
	s.about.Unplanned.Elections += unplanned.Elections
	s.about.Unplanned.Expiries += unplanned.Expiries
	return t, err
}

// record saves a trial, unless it was the user who cut it short.
func (s *session) record(ctx context.Context, result Trial, failure error) error {
	if result.Verified = failure == nil; failure != nil {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		result.Error, s.violated = failure.Error(), s.violated || errors.Is(failure, ErrViolation)
		if !s.failed {
			s.opts.Warn(fmt.Sprintf("%s failed on %s: %v", result.Scenario, s.target, failure))
		}
		s.failed = true
	}
	s.results.Trials = append(s.results.Trials, result)
	s.report(result.Scenario)
	return s.save()
}

// cleanUp removes the cluster's files, but keeps its logs and its trace after a failure, and those from the user's hosts.
func (s *session) cleanUp() (err error) {
	if s.failed || s.hosts != nil && s.results != nil {
		name := fmt.Sprintf("%s-%d-%s", strings.ReplaceAll(s.target.String(), ":", "-"), s.size.Partitions, filepath.Base(string(s.dir)))
		kept := filepath.Join(s.out, "logs", name)
		err = errors.Join(s.dir.Prepare(), os.MkdirAll(filepath.Dir(kept), 0o755), os.Rename(s.dir.Logs(), kept))
		_ = os.Rename(s.dir.Trace(), datadir.Dir(kept).Trace()) // there is none before a node has started
	}
	return errors.Join(err, os.RemoveAll(string(s.dir)))
}
