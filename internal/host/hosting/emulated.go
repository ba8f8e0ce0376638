package hosting

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/host/emulated"
	"github.com/kctl/kctl/internal/spec"
)

const emulatedAttachTimeout = 5 * time.Second

// emulatedProvider gives each process a host of its own on this machine, behind emulated links and disks.
type emulatedProvider struct {
	localProvider
	network spec.Network
}

func (p emulatedProvider) About() About {
	return About{
		Name:        p.network.Preset,
		Network:     p.network.String(),
		Where:       "on an emulated network",
		Separate:    true,
		Zoned:       true,
		SharesFiles: true,
	}
}

func (emulatedProvider) Check() error       { return emulated.Check() }
func (emulatedProvider) CheckFaults() error { return nil }

func (emulatedProvider) CheckCluster(cluster *spec.Cluster, store backend.Store) error {
	// A local store has as many members as there are controllers.
	hosts := len(cluster.Nodes) + len(cluster.IDs(spec.RoleController))
	if hosts > emulated.MaxHosts {
		return fmt.Errorf("it would have more than %d hosts; use fewer brokers, or in a bench fewer --broker-processes",
			emulated.MaxHosts)
	}
	return checkSeparable(cluster, store, errors.New("its hosts cannot reach a store of your own"))
}

func (emulatedProvider) Examine(_ context.Context, exam Exam) []Finding {
	return examineHere(exam, Failure("networks", "cannot be emulated", ""))
}

func (emulatedProvider) Calibrate(
	ctx context.Context, networks []spec.Network, dir string, announce func(spec.Network),
) ([]Calibration, error) {
	var all []Calibration
	for _, asked := range networks {
		announce(asked)
		calibration, err := calibrate(ctx, asked, dir)
		if err != nil {
			return nil, err
		}
		all = append(all, calibration)
	}
	return all, nil
}

// calibrate starts a network by itself, in a directory that it makes below parent.
func calibrate(ctx context.Context, asked spec.Network, parent string) (Calibration, error) {
	dir, err := os.MkdirTemp(parent, "network-")
	if err != nil {
		return Calibration{}, err
	}
	network, err := emulated.Start(ctx, emulated.Options{Settings: asked, Dir: dir})
	if err != nil {
		return Calibration{}, errors.Join(err, os.RemoveAll(dir))
	}

	measured, measureErr := network.Measure(ctx)
	calibration := Calibration{Asked: asked, Measured: measured, TCP: network.Sysctls()}
	stopErr := network.Stop()
	removeErr := os.RemoveAll(dir)
	return calibration, errors.Join(measureErr, stopErr, removeErr)
}

func (emulatedProvider) NewHosts(options Options) (Hosts, error) {
	return newEmulatedHosts(options), nil
}

// emulatedHosts are joined by a network, which starts when the first of them is needed.
type emulatedHosts struct {
	localHosts
	detach bool

	mu       sync.Mutex
	settings spec.Network
	running  *emulated.Network
	// faults is a copy of those in force, since they are read far more often than they change.
	faults emulated.Faults
}

func newEmulatedHosts(options Options) *emulatedHosts {
	return &emulatedHosts{
		localHosts: localHosts{dir: options.Dir, here: options.Here},
		detach:     options.detached(),
		settings:   options.Network,
	}
}

// attachEmulated finds the network that an earlier command has left running, if there is one.
func attachEmulated(options Options) *emulatedHosts {
	h := newEmulatedHosts(options)
	ctx, cancel := context.WithTimeout(context.Background(), emulatedAttachTimeout)
	defer cancel()
	network, err := emulated.Attach(ctx, string(h.dir))
	if err != nil {
		// Place starts a network, or says what is wrong with the one that is there.
		return h
	}
	h.running = network
	h.faults, _ = network.Faults()
	return h
}

func (h *emulatedHosts) Provider() Provider {
	h.mu.Lock()
	defer h.mu.Unlock()
	return emulatedProvider{network: h.settings}
}

// network returns nil if the network is not running.
func (h *emulatedHosts) network() *emulated.Network {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.running
}

func (h *emulatedHosts) Place(p Process) (host.Host, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.running == nil {
		options := emulated.Options{Settings: h.settings, Dir: string(h.dir), Detach: h.detach}
		network, err := emulated.Start(context.Background(), options)
		if err != nil {
			return nil, err
		}
		h.running = network
	}
	return h.running.Host(p.Name, p.Zone)
}

func (h *emulatedHosts) Find(p Process, id host.ID) (host.Process, error) {
	// Pids are this machine's. But without one, only the process's own host can tell which process it is.
	network := h.network()
	if id.Born != "" || network == nil {
		return findOn(h.here, h.dir, p.Name, id)
	}
	own, err := network.Host(p.Name, p.Zone)
	if err != nil {
		return findOn(h.here, h.dir, p.Name, id)
	}
	return findOn(own, h.dir, p.Name, id)
}

func (*emulatedHosts) CheckFaults() error { return nil }

func (h *emulatedHosts) Inject(faults emulated.Faults) error {
	return h.change(func(network *emulated.Network) error {
		for name, share := range faults.Losses {
			if err := network.Lose(name, share); err != nil {
				return err
			}
		}
		for name, slowness := range faults.Slowed {
			if err := network.Slow(name, slowness); err != nil {
				return err
			}
		}
		for _, name := range faults.Stalled {
			if err := network.Stall(name); err != nil {
				return err
			}
		}
		return network.Cut(faults.Cuts...)
	})
}

func (h *emulatedHosts) Heal() error {
	return h.change((*emulated.Network).Heal)
}

func (h *emulatedHosts) SetLoss(share float64) error {
	h.mu.Lock()
	h.settings.Loss = share
	h.mu.Unlock()
	return h.change(func(network *emulated.Network) error { return network.SetLoss(share) })
}

// change does something to the network if that is running, and then reads its faults again.
func (h *emulatedHosts) change(do func(*emulated.Network) error) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.running == nil {
		return nil
	}
	if err := do(h.running); err != nil {
		return err
	}
	faults, err := h.running.Faults()
	h.faults = faults
	return err
}

func (h *emulatedHosts) Faults() emulated.Faults {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.faults
}

func (h *emulatedHosts) SwitchStats() (emulated.Stats, error) {
	network := h.network()
	if network == nil {
		return emulated.Stats{}, nil
	}
	return network.Stats()
}

func (h *emulatedHosts) ResetNetwork(settings spec.Network) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	old := h.running
	h.settings = settings
	h.running = nil
	h.faults = emulated.Faults{}
	if old == nil {
		return nil
	}
	return old.Stop()
}
