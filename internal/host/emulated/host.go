package emulated

import (
	"context"
	"fmt"
	"io"
	"net/netip"
	"os"
	"path/filepath"

	"github.com/kctl/kctl/internal/host"
)

// A hostClient is an emulated host as the caller sees it. Its files and pids are this machine's, so only what needs
// the host's namespace goes through the supervisor.
type hostClient struct {
	network *Network
	name    string
	addr    netip.Addr
}

// Host returns the host of that name. The first call for a name creates the host, in the zone given.
func (n *Network) Host(name, zone string) (host.Host, error) {
	addr, err := ask[netip.Addr](n, "Host", request{Host: name, Zone: zone})
	if err != nil {
		return nil, err
	}
	return &hostClient{network: n, name: name, addr: addr}, nil
}

func (h *hostClient) Addr() netip.Addr { return h.addr }

func (*hostClient) Open(path string) (io.ReadSeekCloser, error) { return os.Open(path) }

func (h *hostClient) Ports(n int) ([]int, error) {
	return ask[[]int](h.network, "Ports", request{Host: h.name, Count: n})
}

func (h *hostClient) Start(spec host.Spec) (host.Process, error) {
	spec, err := resolveSpec(spec)
	if err != nil {
		return nil, err
	}
	id, err := ask[host.ID](h.network, "Start", request{Host: h.name, Spec: spec})
	if err != nil {
		return nil, err
	}
	return h.watch(id), nil
}

// resolveSpec spells out what a spec leaves to this process: the binary, the directory and the environment.
// A detached supervisor has those of an earlier command.
func resolveSpec(spec host.Spec) (host.Spec, error) {
	if spec.Path == "" {
		self, err := os.Executable()
		if err != nil {
			return host.Spec{}, fmt.Errorf("find this program: %w", err)
		}
		spec.Path = self
	}
	dir, err := filepath.Abs(spec.Dir)
	if err != nil {
		return host.Spec{}, err
	}
	log, err := filepath.Abs(spec.Log)
	if err != nil {
		return host.Spec{}, err
	}

	spec.Dir = dir
	spec.Log = log
	spec.Env = append(os.Environ(), spec.Env...)
	return spec, nil
}

func (h *hostClient) Find(id host.ID, log string) (host.Process, error) {
	if id.Born != "" {
		return h.watch(id), nil
	}
	log, err := filepath.Abs(log)
	if err != nil {
		return h.watch(id), err
	}
	writer, err := ask[host.ID](h.network, "Find", request{Host: h.name, Spec: host.Spec{Log: log}})
	return h.watch(writer), err
}

// watch learns of a process's exit from the supervisor, which is its parent.
func (h *hostClient) watch(id host.ID) host.Process {
	return host.Watch(id, func() host.Exit {
		exit, _ := call[host.Exit](context.Background(), h.network, "Wait", request{Host: h.name, ID: id})
		return exit
	})
}

// Close does nothing: the ports and the processes end with the network.
func (*hostClient) Close() error { return nil }
