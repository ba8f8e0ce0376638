package hosting

import (
	"context"
	"errors"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/datadir"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/spec"
)

var (
	errNeedsEmulation = errors.New("it needs an emulated network; add --network zones")
	errNoLinks        = errors.New(
		"this cluster is on loopback, which has no links to cut; start one with `kctl cluster up --network zones`")
)

// loopbackProvider runs every process on this machine, as it is.
type loopbackProvider struct {
	localProvider
}

func (loopbackProvider) About() About {
	return About{Name: spec.Loopback, Network: spec.Loopback, Where: "on loopback", SharesFiles: true}
}

func (loopbackProvider) Check() error                                    { return nil }
func (loopbackProvider) CheckCluster(*spec.Cluster, backend.Store) error { return nil }
func (loopbackProvider) CheckFaults() error                              { return errNeedsEmulation }

func (loopbackProvider) Examine(_ context.Context, exam Exam) []Finding {
	return examineHere(exam, Warning("networks", "only --network needs them", ""))
}

func (loopbackProvider) Calibrate(context.Context, []spec.Network, string, func(spec.Network)) ([]Calibration, error) {
	return nil, nil
}

func (loopbackProvider) NewHosts(options Options) (Hosts, error) {
	return Loopback(options.Dir, options.Here), nil
}

// loopbackHosts are all the same host: this machine.
type loopbackHosts struct {
	localHosts
	realLinks
}

// Loopback returns the hosts of a cluster that runs on this machine, as it is.
func Loopback(dir datadir.Dir, here host.Host) Hosts {
	return loopbackHosts{
		localHosts: localHosts{dir: dir, here: here},
		realLinks:  realLinks{whyNoFaults: errNoLinks},
	}
}

func (loopbackHosts) Provider() Provider                 { return loopbackProvider{} }
func (h loopbackHosts) Place(Process) (host.Host, error) { return h.here, nil }

func (h loopbackHosts) Find(p Process, id host.ID) (host.Process, error) {
	return findOn(h.here, h.dir, p.Name, id)
}
