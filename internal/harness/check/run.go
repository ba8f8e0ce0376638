package check

import (
	"context"
	"errors"
	"syscall"
	"time"

	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/job"
	"github.com/kctl/kctl/internal/harness/own"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/trace"
	"github.com/kctl/kctl/internal/wait"
)

const pollInterval = 100 * time.Millisecond

// A run is one cluster, from its start to the verdict. It implements job.Task.
type run struct {
	job      job.Job
	opts     Options
	schedule []scenario.Episode

	// cluster plays the faults, and nodes is the same cluster as kctl's own clients see it.
	cluster *harness.TestCluster
	nodes   *own.Cluster
	// keptTopics counts those that a client has created, configured and read back. It shows that the cluster serves.
	keptTopics wait.Value[int]

	evidence evidence
	// result is nil until the cluster has been closed.
	result *Result
}

func newRun(j job.Job, opts Options) *run {
	faults := scenario.ProcessFaults
	if j.Shape.Hosting().CheckFaults() == nil {
		faults = scenario.AllFaults
	}
	return &run{job: j, opts: opts, schedule: scenario.Schedule(j.Seed, opts.Duration, j.Timeout(), faults)}
}

// hasStandby says whether a controller can be deposed.
func (r *run) hasStandby() bool { return r.job.Shape.Config.Quorum > 1 }

// callTimeout is long enough for a call that meets a failover.
func (r *run) callTimeout() time.Duration { return 3*time.Second + 2*r.job.Timeout() }

// Play disturbs the cluster, lets it settle, and gathers the evidence.
// Its error is no violation: it only says why the run proves less than it should.
func (r *run) Play(ctx context.Context, cluster *harness.TestCluster) error {
	r.cluster = cluster
	r.nodes = cluster.Subject.(*own.Cluster)

	doubt := r.fileFailure(r.exercise(ctx))
	timedOut := r.evidence.timeout != nil
	if timedOut && r.evidence.stored == nil {
		doubt = r.auditUnrecovered(ctx)
	}
	collectErr := r.collect()
	if timedOut {
		r.dumpStacks(ctx)
	}
	return errors.Join(doubt, collectErr)
}

// exercise has clients work through the schedule, then heals and audits the cluster, and then stops parts of it.
func (r *run) exercise(ctx context.Context) error {
	stopClients, err := r.startClients(ctx)
	if err != nil {
		return err
	}
	err = r.playSchedule(ctx)
	stopClients()
	if err != nil {
		return err
	}

	r.opts.Progress("healing and auditing")
	if err := r.withinLimit(ctx, r.converge); err != nil {
		return err
	}
	return r.stopOneOfEach(ctx)
}

// stopOneOfEach tests that each kind of process exits cleanly, since the schedule may have sent no SIGTERM.
func (r *run) stopOneOfEach(ctx context.Context) error {
	for _, who := range []scenario.Selector{scenario.AnyBroker, scenario.AnyController, scenario.StoreMember} {
		stop := scenario.Step{
			Do:    scenario.Stop,
			Who:   []scenario.Selector{who},
			Until: []scenario.Milestone{scenario.Exited},
		}
		if err := r.playStep(ctx, stop); err != nil {
			return err
		}
	}
	return nil
}

// collect reads the logs, and the trace from its start.
func (r *run) collect() error {
	fleet := r.cluster.Fleet
	r.evidence.injections = r.cluster.Injections()
	for _, name := range fleet.Names() {
		crash := checkLog(&host.Tail{Host: fleet.Host, Path: fleet.Dir.Log(name), Final: true})
		r.evidence.exit = errors.Join(r.evidence.exit, crash)
	}

	var err error
	r.evidence.events, err = trace.Read(&host.Tail{Host: fleet.Host, Path: fleet.Dir.Trace()})
	if err != nil {
		return err
	}
	r.evidence.clocks, err = fleet.SyncClocks(context.Background())
	return err
}

// dumpStacks has each process log where it is stuck, since a hang may never replay.
func (r *run) dumpStacks(ctx context.Context) {
	// A JVM lives on after SIGQUIT, so the wait for the exits may well fail.
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	fleet := r.cluster.Fleet
	_ = fleet.End(ctx, syscall.SIGQUIT, fleet.Names()...)
}

// Finish reaches the verdict, and keeps the evidence of a run that has not passed.
func (r *run) Finish(ctx context.Context, outcome job.Outcome) (job.Keep, error) {
	result := &Result{
		Format:     Format,
		Target:     r.job.Target.String(),
		Seed:       r.job.Seed,
		Network:    r.job.Shape.Hosting().About().Name,
		Verdict:    Passed,
		Violations: []Violation{},
		Doubts:     []string{},
		Replay:     r.opts.Replay,
	}
	r.result = result
	result.doubt(outcome.Err)
	if !r.hasStandby() {
		result.doubt(errors.New("a quorum of 1 has no standby to depose the controller; use 3"))
	}
	if outcome.Started && ctx.Err() == nil {
		r.opts.Progress("examining the history")
		r.evidence.examine(ctx, result)
		result.doubt(result.Operations.enough(r.opts.Duration, r.job.Timeout()))
	}

	if ctx.Err() != nil || result.Verdict == Passed {
		return job.KeepNothing, ctx.Err()
	}
	result.Evidence = string(outcome.Dir)
	return job.KeepDir, r.writeEvidence(result.Evidence)
}
