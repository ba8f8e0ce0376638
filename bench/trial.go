package bench

import (
	"context"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/kctl/kctl/internal/admin"
	"github.com/kctl/kctl/internal/cluster"
	"github.com/kctl/kctl/internal/config"
	"github.com/kctl/kctl/internal/proc"
	"github.com/kctl/kctl/internal/trace"
	"github.com/kctl/kctl/internal/wait"
)

// A trial is one scenario being run on kctl's own nodes.
type trial struct {
	*ownSubject
	timeline
	result *Trial

	// How the cluster was before the fault. storeLeader is empty unless the store is local.
	controller  admin.Controller
	storeLeader string

	events []trace.Event // since then
	// expiries lists the brokers that the scenario kills, and down those that it leaves stopped.
	expiries, down []int32
}

func (s *ownSubject) trial(ctx context.Context, sc scenario, pause time.Duration, result *Trial) error {
	t := &trial{ownSubject: s, result: result, timeline: timeline{phases: &result.Phases}}
	if err := t.prepare(ctx, sc); err != nil {
		return fmt.Errorf("before the fault: %w", err)
	}
	defer func(began time.Time) { s.lastTrial = time.Since(began) }(time.Now())
	before := s.meter.sample(s.cluster)
	wait.For(ctx, pause)
	err := sc.run(ctx, t)
	s.meter.charge(&result.Resources, before, s.meter.sample(s.cluster))
	t.countTraffic()
	if err == nil {
		err = t.verify(ctx, sc)
	}
	if t.flag(ctx, sc); err != nil {
		return err
	}
	if err := s.cluster.Launch(s.cluster.Names()...); err != nil {
		return err
	}
	if err := s.cluster.Settle(ctx); err != nil {
		return fmt.Errorf("restore the cluster: %w", err)
	}
	return nil
}

func (t *trial) prepare(ctx context.Context, sc scenario) (err error) {
	if err := t.cluster.Settle(ctx); err != nil {
		return err
	}
	if err := t.awaitIdle(ctx); err != nil {
		return err
	}
	if err := sc.prepare(ctx, t); err != nil {
		return err
	}
	active, err := t.cluster.AwaitCurrent(ctx, cluster.InSync)
	if err != nil {
		return err
	}
	t.controller = admin.Controller{ID: active.Node, Epoch: active.Controller.Epoch}
	t.result.EpochBefore = t.controller.Epoch
	if len(t.cluster.StoreMembers()) > 0 {
		if t.storeLeader, err = t.cluster.Resolve(ctx, "store-leader"); err != nil {
			return err
		}
	}
	err = t.readTrace()
	t.events = nil
	return err
}

// awaitIdle keeps the snapshots and compactions that the last trial set off out of this one. They take
// about as long as it did, and heartbeats alone can keep a large cluster from ever looking idle.
func (t *trial) awaitIdle(ctx context.Context) error {
	names := slices.Concat(cluster.Names(t.cluster.Nodes(config.RoleController)), t.cluster.StoreMembers())
	return proc.AwaitIdle(ctx, t.cluster.Processes(names), min(t.lastTrial/5, time.Second), t.lastTrial)
}

func (t *trial) readTrace() error {
	events, err := t.trace.Read()
	for _, e := range events {
		if e.Kind == trace.Committed {
			t.promises.partitionWrites += int64(e.Changed)
		}
	}
	t.events = append(t.events, events...)
	return err
}

// signal sends a signal to processes, and starts the clock as the first goes out.
func (t *trial) signal(sig syscall.Signal, names ...string) error {
	var errs []error
	for i, p := range t.cluster.Processes(names) {
		at, err := p.StampedSignal(sig)
		if errs = append(errs, err); i == 0 {
			t.start(at)
		}
	}
	if i := slices.IndexFunc(errs, func(err error) bool { return err != nil }); i >= 0 {
		return fmt.Errorf("signal %s: %w", names[i], errs[i])
	}
	return nil
}

// liveBrokers returns the broker processes that the scenario has not stopped.
func (t *trial) liveBrokers() []int32 {
	return slices.DeleteFunc(t.cluster.Nodes(config.RoleBroker), func(id int32) bool { return slices.Contains(t.down, id) })
}

func (t *trial) countTraffic() {
	for _, e := range t.events {
		switch e.Kind {
		case trace.Committed:
			t.result.PartitionsChanged += e.Changed
			t.result.Resources.StoreBytesWritten += int64(e.Bytes)
		case trace.Applied:
			t.result.Resources.BrokerBytesSent += int64(e.Bytes)
		}
	}
}

// flag notes what happened that the scenario did not cause.
func (t *trial) flag(ctx context.Context, sc scenario) {
	note := func(format string, args ...any) {
		t.result.Flags = append(t.result.Flags, fmt.Sprintf(format, args...))
	}
	planned, expiries := sc.losesController || sc.restartsAll, slices.Clone(t.expiries)
	for _, e := range t.events {
		switch i := slices.Index(expiries, e.Broker); {
		case e.Kind == trace.Elected && planned:
			planned = false
		case e.Kind == trace.Elected:
			note("unplanned election of controller %d", e.Node)
		case e.Kind != trace.Committed || e.Cause != trace.Expire:
		case i >= 0:
			expiries = slices.Delete(expiries, i, i+1)
		default:
			note("unplanned expiry of broker %d", e.Broker)
		}
	}
	if t.storeLeader != "" && !sc.losesStoreLeader && !sc.restartsAll {
		if now, err := t.cluster.Resolve(ctx, "store-leader"); err == nil && now != t.storeLeader {
			note("unplanned election in the store")
		}
	}
}
