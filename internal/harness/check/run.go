package check

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"syscall"
	"time"

	"github.com/kctl/kctl/internal/core/admin"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/own"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/spec"
	"github.com/kctl/kctl/internal/trace"
	"github.com/kctl/kctl/internal/wait"
)

const (
	contenders = 6
	// defaultBrokers leaves a partition of three replicas one broker to move to.
	defaultBrokers = 4
	pollInterval   = 100 * time.Millisecond
	unlimited      = 365 * 24 * time.Hour
)

// A run is one cluster, from its start to the verdict.
type run struct {
	Options
	dir      string
	network  spec.Network
	schedule []scenario.Episode
	evidence

	rig      *harness.TestCluster
	cluster  *own.Cluster
	progress wait.Value[int]
}

// execute starts the cluster, disturbs it, lets it settle and stops it. Its error is no violation.
func (r *run) execute(ctx context.Context) (err error) {
	cfg := *r.Config
	if !cfg.IsSet("brokers") {
		cfg.Brokers = defaultBrokers
	}
	// A broker that gave up waiting for leave would exit with an error, and a timeout would pass for a crash.
	cfg.ShutdownTimeout = unlimited
	shape := harness.Shape{
		Config: &cfg, Network: r.network, Hosts: r.Hosts, Brokers: cfg.Generated(), Processes: cfg.Brokers,
		Busy: true, WaitLimit: time.Minute + 10*cfg.FailureTimeout,
	}
	r.Progress("starting")
	if r.rig, err = harness.Start(ctx, r.Target, shape, r.dir); err != nil {
		return err
	}
	defer func() {
		err = errors.Join(err, r.collect())
		if r.timeout != nil {
			r.dumpStacks(ctx)
		}
		err = errors.Join(err, r.rig.Close())
	}()
	r.cluster = r.rig.Subject.(*own.Cluster)

	stopClients, err := r.startClients(ctx)
	if err != nil {
		return err
	}
	err = r.disturb(ctx)
	stopClients()
	if err == nil {
		r.Progress("healing and auditing")
		err = r.patiently(ctx, r.converge)
	}
	// The schedule may have sent no SIGTERM.
	for _, part := range []scenario.Selector{scenario.AnyBroker, scenario.AnyController, scenario.StoreMember} {
		if err == nil {
			err = r.play(ctx, scenario.Step{Do: scenario.Stop, Who: []scenario.Selector{part}, Until: []scenario.Milestone{scenario.Exited}})
		}
	}
	err = r.sortOut(err)
	if r.timeout != nil && r.stored == nil {
		return r.auditUnrecovered(ctx)
	}
	return err
}

// callTimeout is long enough for a call that meets a failover.
func (r *run) callTimeout() time.Duration { return 3*time.Second + 2*r.Config.FailureTimeout }

// collect reads the logs, and the trace from its start.
func (r *run) collect() (err error) {
	fleet := r.rig.Fleet
	r.blows = r.rig.Injections()
	for _, name := range fleet.Names() {
		r.exit = errors.Join(r.exit, checkLog(&host.Tail{Host: fleet.Host, Path: fleet.Dir.Log(name), Final: true}))
	}
	if r.events, err = trace.Read(&host.Tail{Host: fleet.Host, Path: fleet.Dir.Trace()}); err == nil {
		r.clocks, err = fleet.SyncClocks(context.Background())
	}
	return err
}

// dumpStacks has each process log where it is stuck, since a hang may never replay. A JVM lives on after that.
func (r *run) dumpStacks(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	_ = r.rig.Fleet.End(ctx, syscall.SIGQUIT, r.rig.Fleet.Names()...)
}

func (r *run) startClients(ctx context.Context) (stop func(), err error) {
	jobs := []func(*client, context.Context){
		func(c *client, ctx context.Context) { c.keep(ctx, &r.progress) }, (*client).stir, (*client).watchBrokers,
	}
	for range contenders {
		jobs = append(jobs, (*client).contend)
	}
	ctx, cancel := context.WithCancel(ctx)
	var wg sync.WaitGroup
	stop = func() { cancel(); wg.Wait() }
	for id, job := range jobs {
		c := &client{
			id: id, random: rand.New(rand.NewPCG(uint64(r.Seed), uint64(id)+1)), brokers: r.cluster.Spec.IDs(spec.RoleBroker),
			timeout: r.callTimeout(), history: &r.history, epochs: &r.epochs,
			ids: map[string]metadata.TopicID{}, known: map[string]topic{},
		}
		if c.admin, err = admin.New(r.cluster.Spec); err != nil {
			stop()
			return nil, err
		}
		c.admin.Once = id%2 == 1
		wg.Go(func() {
			defer c.admin.Close()
			job(c, ctx)
		})
	}
	return stop, nil
}

// disturb plays the schedule until the time is up.
func (r *run) disturb(ctx context.Context) error {
	const ample = 3 // of the kept topics, before the first fault and after the last
	if err := r.awaitProgress(ctx, ample); err != nil {
		return err
	}
	began := time.Now()
	for i := 0; i == 0 || i < len(r.schedule) && time.Since(began) < r.Duration; i++ {
		e := r.schedule[i]
		r.Progress(fmt.Sprintf("episode %d", i+1))
		if !e.Hasty {
			if err := r.awaitProgress(ctx, 1); err != nil {
				return err
			}
		}
		for _, step := range e.Steps(r.Config.FailureTimeout/4, r.rig.Shape.WaitLimit/4) {
			if err := r.play(ctx, step); err != nil && !errors.Is(err, harness.ErrNotFrozen) {
				return fmt.Errorf("play episode %d: %w", i+1, err)
			}
		}
		// An election that nobody planned can spoil the first episode, which no run may lack.
		if i == 0 && r.Config.Quorum > 1 && !r.awaitRefusal(ctx) && time.Since(began) < r.rig.Shape.WaitLimit {
			i--
		}
	}
	return r.awaitProgress(ctx, ample)
}

func (r *run) play(ctx context.Context, step scenario.Step) error {
	return r.patiently(ctx, func(ctx context.Context) error {
		_, err := r.rig.Play(ctx, step, func(ctx context.Context, _ harness.AimedStep, _ scenario.Milestone) error {
			if r.Config.Quorum > 1 {
				ctx, cancel := context.WithTimeout(ctx, r.rig.Shape.WaitLimit/2)
				defer cancel()
				_, _ = r.cluster.Leader(ctx, spec.RoleController) // without a successor a freeze is one more pause
			}
			return nil
		})
		return err
	})
}

// awaitRefusal says whether the store has answered a deposed controller's write.
func (r *run) awaitRefusal(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, r.callTimeout())
	defer cancel()
	return nil == wait.Until(ctx, pollInterval, func() error {
		events, err := r.cluster.Events(ctx)
		r.events = append(r.events, events...)
		return errors.Join(err, harness.FencingTested(r.events, r.rig.Injections()))
	})
}

func (r *run) awaitProgress(ctx context.Context, topics int) error {
	before, _ := r.progress.Get()
	return r.patiently(ctx, func(ctx context.Context) error {
		if _, err := r.progress.Await(ctx, func(now int) bool { return now >= before+topics }); err != nil {
			return fmt.Errorf("%w: every process is running, but a client cannot create, configure and read a topic%s", err, r.history.lastFailure())
		}
		return nil
	})
}
