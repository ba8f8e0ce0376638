package remote

import (
	"context"
	"errors"
	"io"
	"net/netip"
	"os"
	"path/filepath"

	"github.com/kctl/kctl/internal/datadir"
	"github.com/kctl/kctl/internal/host"
)

// A Site is one machine as one cluster sees it. It implements host.Host.
// Start and Find take the path that a log has on this machine, and use the same place in the site's directory.
type Site struct {
	*Machine
	cluster *Cluster
	index   int
	name    string
}

// Dir is the cluster's directory on the site.
func (s *Site) Dir() datadir.Dir { return siteDir(s.About.Dir, s.name) }

// there translates a path in the cluster's directory on this machine.
func (s *Site) there(path string) string {
	// Both paths are absolute, so this cannot fail.
	relative, _ := filepath.Rel(string(s.cluster.here), path)
	return filepath.Join(string(s.Dir()), relative)
}

// Write puts a file at a path of the site.
func (s *Site) Write(ctx context.Context, path string, data []byte) error {
	_, err := call[bool](ctx, s.Machine, "Write", Request{Path: path, Data: data})
	return err
}

// IsEmpty is [datadir.IsEmpty] on the site.
func (s *Site) IsEmpty(ctx context.Context, dir string) (bool, error) {
	return call[bool](ctx, s.Machine, "IsEmpty", Request{Path: dir})
}

// Share copies files of the cluster's directory on this machine to the same places on the site.
func (s *Site) Share(ctx context.Context, paths ...string) error {
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		if err := s.Write(ctx, s.there(path), data); err != nil {
			return err
		}
	}
	return nil
}

// Run runs a tool on the site to its end, and returns its output.
func (s *Site) Run(ctx context.Context, path string, args ...string) (string, error) {
	return call[string](ctx, s.Machine, "Run", Request{Spec: host.Spec{Path: path, Args: args}})
}

// Addr implements host.Host.
func (s *Site) Addr() netip.Addr { return s.IP }

// Ports implements host.Host. It passes over the ports that the cluster has on another site,
// so that a port alone says where to dial.
func (s *Site) Ports(n int) ([]int, error) {
	c := s.cluster
	c.mu.Lock()
	defer c.mu.Unlock()

	var ports []int
	for len(ports) < n {
		request := Request{Site: s.name, Number: int64(n - len(ports))}
		offered, err := call[[]int](context.Background(), s.Machine, "Ports", request)
		if err != nil {
			return nil, err
		}
		for _, port := range offered {
			if _, taken := c.record.Ports[port]; !taken {
				c.record.Ports[port] = s.index
				ports = append(ports, port)
			}
		}
	}
	return ports, c.save()
}

// Start implements host.Host.
func (s *Site) Start(spec host.Spec) (host.Process, error) {
	spec.Log = s.there(spec.Log)
	spec.Dir = string(s.Dir())
	id, err := call[host.ID](context.Background(), s.Machine, "Start", Request{Site: s.name, Spec: spec})
	if err != nil {
		return nil, err
	}
	return s.process(id), nil
}

// Find implements host.Host.
func (s *Site) Find(id host.ID, log string) (host.Process, error) {
	request := Request{Site: s.name, ID: id, Path: s.there(log)}
	found, err := call[host.ID](context.Background(), s.Machine, "Find", request)
	return s.process(found), err
}

// Open implements host.Host, and always fails. A site's files are read through a Mirror.
func (*Site) Open(string) (io.ReadSeekCloser, error) { return nil, errors.ErrUnsupported }

// Close implements host.Host. The ports and the processes end with the cluster.
func (*Site) Close() error { return nil }
