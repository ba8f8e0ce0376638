package own

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/host/jvm"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/spec"
)

// Estimates of the core's memory, with room to spare. A controller that loads keys needs the most.
const (
	processBytes          = 48 << 20
	controllerBytesPerKey = 400
	brokerBytesPerKey     = 150
	// keysPerTopic says that a topic takes about as much memory as so many partitions.
	keysPerTopic = 8
)

// ErrStoreDown means that the user's own store does not serve.
var ErrStoreDown = errors.New("its store does not serve")

// Target is kctl's controller on one backend, in one mode. It implements harness.Target.
type Target struct{ spec.Target }

// describe returns the test cluster of a shape, which has no addresses yet.
func (t Target) describe(shape harness.Shape) *spec.Cluster {
	described := shape.Config.Describe(t.Target)
	described.ID = ""
	described.Topics = nil
	described.Local.Scratch = true
	described.Local.Keys = shape.Partitions + shape.Topics
	described.Local.Network = shape.Network

	described.Nodes = Nodes(shape.Brokers, quorumOf(shape.Config))
	if shape.Hosting().About().Zoned {
		described.Nodes = dealOverZones(described.Nodes)
	}
	if shape.Processes < len(shape.Brokers) {
		described.Nodes = Pack(described.Nodes, shape.Processes, shape.Victim)
	}

	if shape.Busy {
		tuneForClients(&described.Tuning, shape)
	} else {
		tuneForTrials(&described.Tuning, shape)
	}
	return described
}

// tuneForClients has the controller rebalance often enough for that to meet the faults of a short run.
func tuneForClients(tuning *spec.Tuning, shape harness.Shape) {
	if !shape.Config.IsSet("controller.rebalance_interval") {
		tuning.Controller.RebalanceInterval = 5 * tuning.FailureTimeout
	}
}

// tuneForTrials keeps the cluster's own timers and limits from cutting into a trial.
func tuneForTrials(tuning *spec.Tuning, shape harness.Shape) {
	if !shape.Config.IsSet("shutdown_timeout") {
		tuning.ShutdownTimeout = shape.WaitLimit
	}
	if !shape.Config.IsSet("controller.store_timeout") {
		tuning.Controller.StoreTimeout = shape.WaitLimit
	}
	tuning.Controller.AutoRebalance = false
	tuning.Controller.MaxPartitionsPerRequest = tuning.Controller.MaxPartitions
}

// Store returns the target's store as it will be, but for its directories and ports.
func (t Target) Store(shape harness.Shape) (backend.Store, error) {
	described := t.describe(shape)
	if err := layOutStore(described, shape.Hosting()); err != nil {
		return nil, shape.Config.Blame(err)
	}
	if err := checkRoom(shape.Config, described); err != nil {
		return nil, err
	}
	store, err := described.Store()
	if err != nil {
		return nil, shape.Config.Blame(err)
	}
	return store, nil
}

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
func (t Target) Plan(shape harness.Shape) (harness.Needs, error) {
	store, err := t.Store(shape)
	if err != nil {
		return harness.Needs{}, err
	}
	about := t.Driver.Describe()
	if about.Java != nil {
		if err := shape.Hosting().CheckJava(jvm.Program(*about.Java), spec.RoleStore); err != nil {
			return harness.Needs{}, err
		}
	}

	report := store.Report()
	report.MemoryBytes += nodesMemory(shape)
	return harness.Needs{
		Backend:          about.Name,
		Mode:             t.Mode.Name,
		Embedded:         about.Embedded,
		Title:            about.Title,
		Liveness:         about.Liveness,
		ModelOf:          t.Mode.ModelOf,
		NoElection:       about.NoElection && !report.External,
		BatchesWrites:    !t.Mode.Waves,
		WarmUp:           t.warmUp(shape),
		StartWarmsWrites: t.warmsUpBySeeding(shape),
		Report:           report,
	}, nil
}

// nodesMemory estimates the bytes that a shape's controllers and brokers take, and the harness with them.
func nodesMemory(shape harness.Shape) int64 {
	keys := int64(shape.Partitions + keysPerTopic*shape.Topics)
	perController := processBytes + controllerBytesPerKey*keys
	perBrokerProcess := processBytes + brokerBytesPerKey*keys
	// The harness itself holds as much as one more controller.
	controllers := int64(shape.Config.Quorum + 1)
	return controllers*perController + int64(shape.Processes)*perBrokerProcess
}

// warmUp prefers a shutdown, which waits for no timeout and warms the store's writes.
// But in a mode that makes a write for each partition a shutdown is slow, and a handover is not.
func (t Target) warmUp(shape harness.Shape) string {
	canShutDown := len(shape.Brokers) > 1
	canHandOver := shape.Config.Quorum > 1
	switch {
	case canHandOver && (t.Mode.Waves || !canShutDown):
		return "handover"
	case canShutDown:
		return "shutdown"
	}
	return ""
}

// warmsUpBySeeding says whether the topics are created with a write for each partition, to warm up a JVM for such
// writes. Compiling would otherwise double a first shutdown. Where that takes long anyway, it matters little.
func (t Target) warmsUpBySeeding(shape harness.Shape) bool {
	const longEnough = 40 * time.Second
	isShort := shape.ForEachPartition(shape.Network.TimePerPartition()) < longEnough
	return t.Mode.Waves && t.runsOnJVM() && isShort
}

func (t Target) runsOnJVM() bool { return t.Driver.Describe().Java != nil }

// Refuse implements harness.Target.
func (t Target) Refuse(shape harness.Shape, sc scenario.Scenario) error {
	if !t.Driver.Describe().Embedded {
		if slices.ContainsFunc(sc.Steps, scenario.Step.TakesStoreLeaderForController) {
			return errors.New("the store's leader is not the controller here, so no new one need follow; wait until steady")
		}
		if sc.Hits(scenario.StoreLeader, scenario.StoreFollower) && t.runsNoStoreMembers(shape) {
			return errors.New("kctl does not run this store, and never signals it")
		}
	}
	if sc.Hits(scenario.EachBroker) && shape.Processes < len(shape.Brokers) {
		return harness.ErrSharedProcesses
	}
	return nil
}

func (t Target) runsNoStoreMembers(shape harness.Shape) bool {
	described := t.describe(shape)
	store, err := described.Store()
	// Plan reports a store that cannot be configured.
	return err == nil && localMembers(described, store) == 0
}

// Start implements harness.Target.
func (t Target) Start(ctx context.Context, fleet *harness.Fleet, shape harness.Shape) (harness.Subject, error) {
	c := &Cluster{
		Fleet: fleet,
		test:  testState{shape: shape, trace: host.Tail{Host: fleet.Host, Path: fleet.Dir.Trace()}},
	}
	if err := c.setUpForTests(t.describe(shape)); err != nil {
		return c, err
	}
	ignore := func(string) {}
	if err := c.startWhatCan(ctx, Options{Progress: ignore, Warn: ignore}); err != nil {
		return c, err
	}
	if shape.Topology == nil {
		return c, nil
	}
	create := func(ctx context.Context) error { return c.createTopics(ctx, c.test.topics()) }
	if t.warmsUpBySeeding(shape) {
		if err := create(ctx); err != nil {
			return c, err
		}
		// The JVMs go on compiling for a moment.
		return c, fleet.AwaitIdle(ctx, 0, 2*time.Second)
	}
	return c, c.hurried(ctx, create)
}

// setUpForTests places a test cluster on the hosts that its fleet has, and saves its description.
func (c *Cluster) setUpForTests(described *spec.Cluster) error {
	c.identify(described)
	if err := layOutStore(described, c.Hosts.Provider()); err != nil {
		return err
	}
	if err := c.assignAddresses(described); err != nil {
		return err
	}
	if err := c.checkStartable(); err != nil {
		return err
	}
	return c.save()
}

// StartStore starts only the target's local store, for a reference that runs on it.
// It returns what answers for that store, and the address of each member's first port.
func (t Target) StartStore(
	ctx context.Context, fleet *harness.Fleet, shape harness.Shape,
) (backend.Store, []string, error) {
	// The controllers are described, since they decide how many members there are. They are never started.
	described := t.describe(shape)
	described.Nodes = slices.DeleteFunc(described.Nodes, func(n spec.Node) bool { return !n.Has(spec.RoleController) })
	c := &Cluster{Fleet: fleet}
	defer c.Release()
	if err := c.setUpForTests(described); err != nil {
		return nil, nil, err
	}
	fleet.Members = slices.DeleteFunc(fleet.Members, func(m harness.Member) bool { return !m.Has(spec.RoleStore) })

	if err := fleet.Launch(fleet.Names()...); err != nil {
		return nil, nil, err
	}
	var addrs []string
	for _, member := range described.StoreMembers() {
		addrs = append(addrs, member.Addr(0))
	}
	return c.store, addrs, c.store.Ready(ctx)
}
