package own

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/spec"
)

// Estimates of the core's memory, with room to spare. A controller that loads keys needs the most.
const (
	processBytes           = 48 << 20
	controllerBytesPerKey  = 400
	brokerBytesPerKey      = 150
	keysPerTopicEquivalent = 8 // a topic takes about as much memory as so many partitions
)

// Target is kctl's controller on one backend, in one mode.
type Target struct{ spec.Target }

// describe returns a throwaway cluster of a shape.
func (t Target) describe(s harness.Shape) *spec.Cluster {
	given := s.Config
	d := given.Describe(t.Target)
	d.ID, d.Topics, d.Local.Scratch, d.Local.Keys, d.Local.Network = "", nil, true, s.Partitions+s.Topics, s.Network
	d.Nodes = Nodes(s.Brokers, given.Quorum, given.Combined)
	if s.Network.Emulated() {
		d.Nodes = spread(d.Nodes)
	}
	if s.Processes < len(s.Brokers) {
		d.Nodes = Pack(d.Nodes, s.Processes, s.Victim)
	}
	if s.Busy {
		if !given.IsSet("controller.rebalance_interval") {
			d.Controller.RebalanceInterval = 5 * d.FailureTimeout
		}
		return d
	}
	if !given.IsSet("shutdown_timeout") {
		d.ShutdownTimeout = s.WaitLimit
	}
	if !given.IsSet("controller.store_timeout") {
		d.Controller.StoreTimeout = s.WaitLimit
	}
	d.Controller.AutoRebalance = false // it would strike in the middle of a trial
	d.Controller.MaxPartitionsPerRequest = d.Controller.MaxPartitions
	return d
}

// Store returns the target's store as it will be, but for its directories and ports.
func (t Target) Store(s harness.Shape) (backend.Store, error) {
	d := t.describe(s)
	if err := cmp.Or(sizeStore(d), checkRoom(s.Config, d)); err != nil {
		return nil, s.Config.Blame(err)
	}
	store, err := d.Store()
	return store, s.Config.Blame(err)
}

// ErrStoreDown means that the user's own store does not serve.
var ErrStoreDown = errors.New("its store does not serve")

// Check implements harness.Target.
func (t Target) Check(ctx context.Context, given *config.Config) error {
	store, err := t.Store(harness.Shape{Config: given, Network: given.Networks()[0]})
	if err != nil {
		return err
	}
	if err := store.Check(); err != nil {
		return err
	}
	if prober, ok := store.(backend.Prober); ok {
		if err := prober.Probe(ctx); err != nil {
			return fmt.Errorf("%w: %w", ErrStoreDown, err)
		}
	}
	return nil
}

// Plan implements harness.Target.
func (t Target) Plan(s harness.Shape) (harness.Needs, error) {
	store, err := t.Store(s)
	if err != nil {
		return harness.Needs{}, err
	}
	about := t.Driver.Describe()
	if program, needed := programOf(about); needed {
		if err := s.Hosts.CheckJava(program, spec.RoleStore); err != nil {
			return harness.Needs{}, err
		}
	}
	needs := harness.Needs{Backend: about.Name, Mode: t.Mode.Name, Embedded: about.Embedded, Report: store.Report()}
	keys := int64(s.Partitions + keysPerTopicEquivalent*s.Topics)
	// The harness itself holds as much as one more controller.
	needs.MemoryBytes += int64(s.Config.Quorum+1)*(processBytes+controllerBytesPerKey*keys) + int64(s.Processes)*(processBytes+brokerBytesPerKey*keys)
	// A shutdown waits for no timeout, and warms the store's writes. But where those are slow, so is it.
	if len(s.Brokers) > 1 {
		needs.WarmUp = "shutdown"
	}
	if s.Config.Quorum > 1 && (t.Mode.Waves || needs.WarmUp == "") {
		needs.WarmUp = "handover"
	}
	return needs, nil
}

// Refuse implements harness.Target.
func (t Target) Refuse(s harness.Shape, sc scenario.Scenario) error {
	d, embedded := t.describe(s), t.Driver.Describe().Embedded
	switch {
	case !embedded && slices.ContainsFunc(sc.Steps, func(step scenario.Step) bool {
		return slices.Contains(step.Until, scenario.NewController) && step.Hits(scenario.StoreLeader) && !step.Hits(scenario.Controller, scenario.ControllerZone)
	}):
		return errors.New("the store's leader is not the controller here, so no new one need follow; wait until steady")
	case sc.Hits(scenario.StoreLeader, scenario.StoreFollower) && !embedded && sizeStore(d) == nil && len(d.Local.StorePorts) == 0:
		return errors.New("kctl does not run this store, and never signals it")
	case sc.Hits(scenario.EachBroker) && s.Processes < len(s.Brokers):
		return harness.ErrSharedProcesses
	}
	return nil
}

// Start implements harness.Target.
func (t Target) Start(ctx context.Context, fleet *harness.Fleet, s harness.Shape) (harness.Subject, error) {
	c := &Cluster{Fleet: fleet, scratch: scratch{shape: s, trace: host.Tail{Host: fleet.Host, Path: fleet.Dir.Trace()}}}
	err := c.design(t.describe(s))
	if err == nil {
		err = c.canStart()
	}
	if err == nil {
		err = c.startWhatCan(ctx, Options{Progress: unheard, Warn: unheard})
	}
	if err == nil && s.Topology != nil {
		err = c.hurried(ctx, func(ctx context.Context) error { return c.createTopics(ctx, newTopics(s.Topology, c.salt())) })
	}
	return c, err
}

// StartStore starts only the target's local store, for a reference that runs on it.
// It returns what answers for that store, and the address of each member's first port.
func (t Target) StartStore(ctx context.Context, fleet *harness.Fleet, s harness.Shape) (_ backend.Store, addrs []string, err error) {
	c, d := &Cluster{Fleet: fleet}, t.describe(s)
	d.Nodes = slices.DeleteFunc(d.Nodes, func(n spec.Node) bool { return !n.Has(spec.RoleController) })
	if err = c.design(d); err == nil {
		err = c.canStart()
	}
	if err == nil {
		err = c.save()
	}
	if c.Release(); err != nil {
		return nil, nil, err
	}
	fleet.Members = slices.DeleteFunc(fleet.Members, func(m harness.Member) bool { return !m.Has(spec.RoleStore) })
	for _, m := range d.StoreMembers() {
		addrs = append(addrs, m.Addr(0))
	}
	if err := fleet.Launch(fleet.Names()...); err != nil {
		return nil, nil, err
	}
	return c.store, addrs, c.store.Ready(ctx)
}
