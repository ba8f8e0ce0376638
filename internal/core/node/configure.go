package node

import (
	"maps"
	"slices"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/broker"
	"github.com/kctl/kctl/internal/core/controller"
	"github.com/kctl/kctl/internal/core/controller/rules"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/datadir"
	"github.com/kctl/kctl/internal/spec"
	"github.com/kctl/kctl/internal/trace"
)

// retainBytes is how much of the latest metadata a controller keeps for brokers that lag.
// It holds the largest change at two million partitions; a broker further behind gets a snapshot.
const retainBytes = 32 << 20

// configure builds the node's roles, and what they share.
func (n *node) configure() error {
	var err error
	n.tls, err = n.cfg.TLS.Config()
	if err != nil {
		return err
	}
	n.store, err = n.cfg.Store()
	if err != nil {
		return err
	}
	if err := markDir(n.cfg, n.self.ID); err != nil {
		return err
	}
	if n.inBench() {
		n.trace, err = trace.Append(datadir.Dir(n.cfg.Dir).Trace(), n.self.ID)
		if err != nil {
			return err
		}
	}

	if n.self.Has(spec.RoleController) {
		n.state = metadata.NewState(retainBytes)
		n.controller = controller.New(n.controllerOptions())
	}
	if n.self.Has(spec.RoleBroker) {
		n.brokers = broker.New(n.brokerOptions())
	}
	return nil
}

// inBench says whether the node is part of a cluster that a bench has started, and will throw away.
func (n *node) inBench() bool { return n.cfg.Local.Scratch }

// markDir marks a node's directory as this cluster's, and refuses one that belongs to another.
func markDir(cfg *spec.Cluster, id int32) error {
	marker := datadir.Marker{Backend: cfg.Target.Driver.Describe().Name, ClusterID: cfg.ID}
	if err := marker.WriteOrCheck(datadir.Dir(cfg.Dir).Node(id)); err != nil {
		return &backend.OptionError{Key: "dir", Problem: err.Error()}
	}
	return nil
}

func (n *node) controllerOptions() controller.Options {
	settings := n.cfg.Controller
	core := controller.Core{
		ClusterID:    n.cfg.ID,
		State:        n.state,
		Trace:        n.trace,
		BeforeCommit: n.freezeIfAsked,
		Policy: rules.Policy{
			UncleanElection:         settings.UncleanElection,
			MaxPartitions:           settings.MaxPartitions,
			MaxPartitionsPerRequest: settings.MaxPartitionsPerRequest,
		},
	}
	if n.cfg.Target.Mode.Waves {
		core.Waves = &controller.Waves{Untimed: n.hurry.Load}
	}

	peers := n.controllerAddrs()
	delete(peers, n.self.ID)

	return controller.Options{
		Core:              core,
		Pull:              n.cfg.Target.Mode.Pull,
		TLS:               n.tls,
		Log:               n.log,
		Peers:             slices.Collect(maps.Values(peers)),
		FailureTimeout:    n.cfg.FailureTimeout,
		SessionTimeout:    max(n.cfg.FailureTimeout, n.store.Report().FailureTimeout),
		StoreTimeout:      settings.StoreTimeout,
		QueueTimeIdle:     settings.QueueTimeIdle,
		RebalanceInterval: settings.RebalanceInterval,
		AutoRebalance:     settings.AutoRebalance,
	}
}

func (n *node) brokerOptions() broker.Options {
	brokers := []broker.Identity{{ID: n.self.ID, Rack: n.self.Rack}}
	for _, guest := range n.self.Guests {
		brokers = append(brokers, broker.Identity(guest))
	}

	return broker.Options{
		ClusterID:       n.cfg.ID,
		Brokers:         brokers,
		Addr:            n.self.Addr(),
		KafkaAddr:       n.self.KafkaAddr(),
		Controllers:     slices.Collect(maps.Values(n.controllerAddrs())),
		Pull:            n.cfg.Target.Mode.Pull,
		TLS:             n.tls,
		Log:             n.log,
		Trace:           n.trace,
		FailureTimeout:  n.cfg.FailureTimeout,
		ShutdownTimeout: n.cfg.ShutdownTimeout,
	}
}
