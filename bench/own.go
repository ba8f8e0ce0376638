package bench

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/cluster"
	"github.com/kctl/kctl/internal/config"
	"github.com/kctl/kctl/internal/proc"
	"github.com/kctl/kctl/internal/trace"
)

// Estimates of the core's memory, with room to spare. A controller that loads keys needs the most.
const (
	processBytes           = 48 << 20
	controllerBytesPerKey  = 400
	brokerBytesPerKey      = 150
	keysPerTopicEquivalent = 8 // a topic takes about as much memory as so many partitions
)

// ownTarget is kctl's controller on one backend, in one mode.
type ownTarget struct{ config.Target }

// configure returns the config of a throwaway cluster of a size.
func (t ownTarget) configure(base *config.Config, s *size) *config.Config {
	cfg := *base
	cfg.Backend, cfg.ClusterID, cfg.Topics = t.String(), "", nil
	cfg.Nodes = cluster.Pack(cluster.Nodes(s.brokers, cfg.Quorum, false), s.processes, s.victim)
	cfg.Local = config.Local{Scratch: true, Keys: s.partitions + s.topics}
	cfg.ShutdownTimeout, cfg.Controller.StoreTimeout = s.timeout(base), s.timeout(base)
	cfg.Controller.AutoRebalance = false // it would strike in the middle of a trial
	cfg.Controller.MaxPartitionsPerRequest = cfg.Controller.MaxPartitions
	return &cfg
}

// store returns the target's store as it will be, but for its directories and ports.
func (t ownTarget) store(cfg *config.Config) (backend.Store, error) {
	store, err := cfg.Store(nil)
	if err != nil {
		return nil, err
	}
	about := t.Driver.Describe()
	members := make([]backend.StoreMember, cluster.LocalMembers(about, store, cfg.Quorum))
	for i := range members {
		members[i].Ports = make([]int, about.PortsPerMember)
	}
	return cfg.Store(members)
}

func (t ownTarget) check(base *config.Config) error {
	store, err := t.store(t.configure(base, &size{}))
	if err != nil {
		return err
	}
	return store.Check()
}

func (t ownTarget) estimate(base *config.Config, s *size) (needs, error) {
	store, err := t.store(t.configure(base, s))
	if err != nil {
		return needs{}, err
	}
	report, about := store.Report(), t.Driver.Describe()
	keys := int64(s.partitions + keysPerTopicEquivalent*s.topics)
	// The bench itself holds as much as one more controller.
	core := int64(base.Quorum+1)*(processBytes+controllerBytesPerKey*keys) + int64(s.processes)*(processBytes+brokerBytesPerKey*keys)
	return needs{
		about: Target{
			Backend: about.Name, Mode: t.Mode.Name, Embedded: about.Embedded, External: report.External,
			FailureTimeoutMS: milliseconds(report.FailureTimeout), Settings: report.Settings,
		},
		memory: core + report.MemoryBytes, disk: report.DiskBytes, warnings: report.Warnings,
	}, nil
}

func (t ownTarget) whyNot(sc scenario, about Target, s *size) string {
	switch {
	case sc.losesStoreLeader && !about.Embedded && (about.External || t.Driver.Describe().PortsPerMember == 0):
		return "kctl does not run this store, and never signals it"
	case sc.stopsEachBroker && s.processes < len(s.brokers):
		return "each broker needs a process of its own; raise --broker-processes"
	}
	return ""
}

func (t ownTarget) start(ctx context.Context, base *config.Config, s *size, dir string, group *proc.Group) (subject, error) {
	cfg := t.configure(base, s)
	cfg.Dir = dir
	c, err := cluster.Up(ctx, cluster.Options{Config: cfg, Group: group})
	if err != nil {
		return nil, err
	}
	sub := &ownSubject{cluster: c, size: s, seed: base.Bench.Seed}
	if sub.trace, err = trace.Open(c.Dir.Trace()); err == nil {
		err = c.CreateTopics(ctx, cluster.NewTopics(s.topology, sub.salt()))
	}
	if err != nil {
		return nil, errors.Join(err, sub.close())
	}
	return sub, nil
}

// An ownSubject is a running cluster of kctl's own nodes.
type ownSubject struct {
	cluster *cluster.Cluster
	size    *size
	seed    int64
	trace   *trace.Reader
	meter   meter

	// generation counts the times that the topics were deleted to be created again.
	generation int
	promises   promises
	lastTrial  time.Duration // from its fault until the cluster was restored
}

// salt makes the topics' ids, which are the same on every target.
func (s *ownSubject) salt() string {
	return strconv.FormatInt(s.seed, 10) + "/" + strconv.Itoa(s.generation)
}

func (s *ownSubject) revise(about *Target) []string {
	report := s.cluster.Store.Report()
	about.FailureTimeoutMS, about.Settings = milliseconds(report.FailureTimeout), report.Settings
	return report.Warnings
}

func (s *ownSubject) close() error {
	defer s.cluster.Close()
	if s.trace != nil {
		_ = s.trace.Close()
	}
	// Also after Ctrl-C, a user's store must be left as it was found.
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute+s.size.timeout(s.cluster.Config)/10)
	defer cancel()
	if err := s.cluster.Kill(ctx, s.cluster.Names()...); err != nil {
		return err
	}
	return s.cluster.Store.Erase(ctx)
}
