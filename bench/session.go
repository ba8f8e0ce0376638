package bench

import (
	"context"
	"fmt"
	"time"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/job"
	"github.com/kctl/kctl/internal/harness/scenario"
)

// A session is the life of one cluster in a bench. It implements job.Task.
type session struct {
	runner *runner
	// about is the job's entry in the manifest.
	about *Target
	// todo has the job, and passes to the next session if this one fails.
	todo *agenda
	// failed says that a trial has failed, which leaves the cluster unfit for more.
	failed bool

	// started says that the cluster has warmed up, and startTime how long that took. The first trial saves that time.
	began     time.Time
	started   bool
	startTime time.Duration
	// inTrials is the part of the session's time that its trials took.
	inTrials time.Duration
}

// Play works through the agenda until a trial fails. It returns an error only if the whole run must end.
func (s *session) Play(ctx context.Context, cluster *harness.TestCluster) error {
	report := cluster.Subject.Report()
	s.about.revise(report, s.todo.job.Shape.Config.Quorum)
	for _, warning := range report.Warnings {
		s.runner.warn("%s: %s", s.about.Name, warning)
	}

	if failure := s.warmUp(ctx, cluster); failure != nil {
		return s.failNext(ctx, fmt.Errorf("in the warm-up: %w", failure))
	}
	s.started = true
	s.startTime = time.Since(s.began)

	for !s.todo.done() {
		if err := s.playNext(ctx, cluster); err != nil {
			return err
		}
		if s.failed {
			return nil
		}
	}
	if weigher, ok := cluster.Subject.(harness.Weigher); ok {
		s.measureHeap(ctx, cluster, weigher)
	}
	return nil
}

// Finish keeps the logs after a failure. It also keeps those that came from other machines, which keep nothing.
func (s *session) Finish(ctx context.Context, outcome job.Outcome) (job.Keep, error) {
	err := outcome.Err
	if !outcome.Started {
		// Another start would most likely fail alike, so this one stands for every trial that is left.
		err = s.failRest(ctx, outcome.Err)
	}
	if s.failed || !s.todo.job.Shape.Hosting().About().SharesFiles {
		return job.KeepLogs, err
	}
	return job.KeepNothing, err
}

// warmUp plays the trial that is discarded, if the target wants one.
func (s *session) warmUp(ctx context.Context, cluster *harness.TestCluster) error {
	if s.todo.job.WarmUp == "" {
		return nil
	}
	sc, err := scenario.Find(s.todo.job.WarmUp)
	if err != nil {
		return err
	}
	s.report("warming up")
	_, err = s.trial(ctx, cluster, sc, 0)
	return err
}

// playNext runs a trial, and once more if it was disturbed. The first attempt is saved meanwhile.
func (s *session) playNext(ctx context.Context, cluster *harness.TestCluster) error {
	sc := s.todo.next()
	pause := s.todo.pause()
	s.report(sc.Name)
	result, failure := s.trial(ctx, cluster, sc, pause)
	result.StartMS = clock.Milliseconds(s.startTime)
	s.startTime = 0

	if failure == nil && result.Disturbed() {
		first := result
		if err := s.saveForNow(first); err != nil {
			return err
		}
		s.report(sc.Name + ", again after a disturbance")
		result, failure = s.trial(ctx, cluster, sc, pause)
		if failure != nil && ctx.Err() != nil {
			return ctx.Err()
		}
		result.StartMS = first.StartMS
		result.Replaces = s.takeBackLast()
	}

	s.advance(sc, result, failure)
	return s.record(ctx, result, failure)
}

// saveForNow saves a disturbed trial, which stands if the run is cut short before it has been run again.
func (s *session) saveForNow(disturbed Trial) error {
	disturbed.Verified = true
	s.runner.results.add(disturbed)
	return s.runner.save()
}

func (s *session) takeBackLast() *Trial {
	results := s.runner.results
	last := results.Trials[len(results.Trials)-1]
	results.Trials = results.Trials[:len(results.Trials)-1]
	return &last
}

// advance takes a trial that has been played off the agenda.
func (s *session) advance(sc scenario.Scenario, result Trial, failure error) {
	s.inTrials += result.withFirstAttempt()
	if failure == nil {
		s.runner.forecast.learnTrial(s.todo.job, sc, milliseconds(result.ElapsedMS))
	}
	if dropped := s.todo.advance(result.withFirstAttempt()); dropped > 0 {
		s.runner.warn("where trials were slow, bench.scenario_time (%s) left fewer than %d of them",
			s.todo.job.Shape.Config.Bench.ScenarioTime, s.runner.plan.askedTrials())
	}
}

// trial plays a scenario once, and counts in the manifest what happened unplanned.
func (s *session) trial(
	ctx context.Context, cluster *harness.TestCluster, sc scenario.Scenario, pause time.Duration,
) (Trial, error) {
	began := time.Now()
	result, unplanned, err := runTrial(ctx, cluster, blankTrial(s.todo.job, *s.about, sc), sc, pause)
	result.ElapsedMS = clock.Milliseconds(time.Since(began))
	s.about.Unplanned.Elections += unplanned.Elections
	s.about.Unplanned.Expiries += unplanned.Expiries
	return result, err
}

// blankTrial says what is run, and has no figures yet.
func blankTrial(j job.Job, about Target, sc scenario.Scenario) Trial {
	return Trial{
		Scenario:         sc.Name,
		Backend:          about.Backend,
		Mode:             about.Mode,
		Partitions:       j.Shape.Partitions,
		Topics:           j.Shape.Topics,
		Replicas:         j.Shape.MaxReplicas,
		Brokers:          len(j.Shape.Brokers),
		BrokerProcesses:  j.Shape.Processes,
		Round:            j.Round,
		FailureTimeoutMS: clock.Milliseconds(j.Timeout()),
		OwnTimers:        about.OwnTimers,
		Network:          j.Shape.Hosting().About().Name,
		RTTMS:            clock.Milliseconds(j.Network().RTT),
		FsyncMS:          clock.Milliseconds(j.Network().Fsync),
		Recovered:        new(false),
	}
}

// failNext records the next trial as failed, without playing it.
func (s *session) failNext(ctx context.Context, failure error) error {
	blank := blankTrial(s.todo.job, *s.about, s.todo.next())
	s.todo.advance(0)
	return s.record(ctx, blank, failure)
}

func (s *session) failRest(ctx context.Context, failure error) error {
	for !s.todo.done() {
		if err := s.failNext(ctx, failure); err != nil {
			return err
		}
	}
	return nil
}

// record saves a trial, unless it was the user who cut it short.
func (s *session) record(ctx context.Context, result Trial, failure error) error {
	result.Verified = failure == nil
	if failure != nil {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		result.Error = failure.Error()
		s.noteFailure(result.Scenario, failure)
	}
	s.runner.results.add(result)
	if err := s.runner.save(); err != nil {
		return err
	}
	s.report(result.Scenario)
	return nil
}

// noteFailure warns only of a cluster's first failure, since any others have the same cause.
func (s *session) noteFailure(scenarioName string, failure error) {
	if !s.failed {
		s.runner.opts.Warn(fmt.Sprintf("%s failed on %s: %v", scenarioName, s.todo.job.Target, failure))
	}
	s.failed = true
}

// measureHeap stalls the active controller, so it comes after the last trial.
func (s *session) measureHeap(ctx context.Context, cluster *harness.TestCluster, weigher harness.Weigher) {
	err := cluster.WithinLimit(ctx, func(ctx context.Context) error {
		live, err := weigher.LiveHeap(ctx)
		s.about.LiveHeapBytes = max(s.about.LiveHeapBytes, live)
		return err
	})
	if err != nil && ctx.Err() == nil {
		s.runner.warn("%s: its live heap is not known: %v", s.about.Name, err)
	}
}
