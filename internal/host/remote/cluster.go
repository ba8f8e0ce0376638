package remote

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/kctl/kctl/internal/atomicfile"
	"github.com/kctl/kctl/internal/datadir"
	"github.com/kctl/kctl/internal/spec"
)

// format is the version of a cluster's record of its hosts.
const format = 1

// A record is how a later command finds a cluster's processes.
type record struct {
	Format int        `json:"format"`
	Hosts  spec.Hosts `json:"hosts"`
	ID     string     `json:"id"`
	// Placed has each process's host, and Ports each port's, as an index. No two hosts share a port.
	Placed map[string]placement `json:"placed"`
	Ports  map[int]int          `json:"ports"`
}

type placement struct {
	Host int       `json:"host"`
	Role spec.Role `json:"role"`
}

// A Cluster has a directory here, and one on each host. It is safe for concurrent use.
type Cluster struct {
	*Group
	here datadir.Dir
	keep bool

	mu     sync.Mutex
	record record

	pulling sync.Mutex
	traced  []int64 // the bytes of each host's trace that are here
}

// NewCluster makes the directories, and the files of mutual TLS here. With keep, the cluster outlives the group.
func (g *Group) NewCluster(here datadir.Dir, keep bool) (*Cluster, error) {
	r := record{format, g.Settings, strings.ToLower(rand.Text()[:12]), map[string]placement{}, map[int]int{}}
	r.Hosts.List = slices.Clone(r.Hosts.List)
	for i, m := range g.Machines {
		r.Hosts.List[i].IP = m.IP.String() // which the cluster's addresses and its certificate depend on
	}
	c, files := &Cluster{Group: g, here: here, keep: keep, record: r}, spec.RunTLS(here)
	err := errors.Join(here.Prepare(), c.save(),
		os.WriteFile(files.CAFile, g.keys.CA, 0o600), os.WriteFile(files.CertFile, g.keys.Cert, 0o600), os.WriteFile(files.KeyFile, g.keys.Key, 0o600))
	return c, errors.Join(err, c.enter())
}

// Attach logs in to the hosts of a cluster that was kept, of which some may be out of reach. It returns nil for one that has none.
func Attach(ctx context.Context, here datadir.Dir) (*Cluster, error) {
	text, err := os.ReadFile(here.Hosts())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	c := &Cluster{here: here, keep: true}
	err = json.Unmarshal(text, &c.record)
	if c.record.Format > format {
		return nil, fmt.Errorf("%s %w", here.Hosts(), datadir.Newer(c.record.Format, format))
	} else if err != nil || !c.record.sound() {
		return nil, fmt.Errorf("%s %w, so its processes cannot be found; stop them on each host, and remove the file", here.Hosts(), datadir.ErrDamaged)
	}
	c.Group = Connect(ctx, c.record.Hosts)
	_ = c.enter() // every later call to such a host says why it fails
	return c, nil
}

func (r record) sound() bool {
	known := func(host int) bool { return host >= 0 && host < len(r.Hosts.List) }
	ok := known(0) && r.ID != "" && r.Placed != nil && r.Ports != nil && r.Hosts.Check() == nil
	for _, p := range r.Placed {
		ok = ok && known(p.Host)
	}
	for _, host := range r.Ports {
		ok = ok && known(host)
	}
	return ok
}

func (c *Cluster) save() error {
	if !c.keep {
		return nil
	}
	text, _ := json.MarshalIndent(c.record, "", "  ") // plain data
	return atomicfile.Write(c.here.Hosts(), append(text, '\n'), 0o600)
}

func (c *Cluster) enter() error {
	c.traced = make([]int64, len(c.Machines))
	return c.each(func(i int, m *Machine) error {
		_, err := call[bool](context.Background(), m, "Enter", Request{Site: c.site(i).name, Keep: c.keep, IP: m.IP})
		return err
	})
}

// site has the host's number in its name, since hosts may share a home.
func (c *Cluster) site(index int) *Site {
	return &Site{Machine: c.Machines[index], cluster: c, index: index, name: fmt.Sprint(c.record.ID, "-", index+1)}
}

// Placed returns the host of a process, or nil if it has none yet.
func (c *Cluster) Placed(name string) *Site {
	c.mu.Lock()
	defer c.mu.Unlock()
	if p, ok := c.record.Placed[name]; ok {
		return c.site(p.Host)
	}
	return nil
}

// Place gives a process the host that has fewest of its role. A broker goes to the zone of its rack, if a host is there.
func (c *Cluster) Place(name string, role spec.Role, zone string) (*Site, error) {
	if s := c.Placed(name); s != nil {
		return s, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	fitting, load := c.With(role), map[*Machine]int{}
	for _, p := range c.record.Placed {
		if p.Role == role {
			load[c.Machines[p.Host]]++
		}
	}
	elsewhere := func(m *Machine) bool { return zone == "" || m.Zone != zone }
	if near := slices.DeleteFunc(slices.Clone(fitting), elsewhere); role == spec.RoleBroker && len(near) > 0 {
		fitting = near
	}
	if len(fitting) == 0 {
		return nil, fmt.Errorf("no host has the role %s", role)
	}
	index := slices.Index(c.Machines, slices.MinFunc(fitting, func(a, b *Machine) int { return load[a] - load[b] }))
	c.record.Placed[name] = placement{index, role}
	return c.site(index), c.save()
}

// Dial reaches one of the cluster's ports from its own host.
func (c *Cluster) Dial(ctx context.Context, addr string) (net.Conn, error) {
	to, err := netip.ParseAddrPort(addr)
	c.mu.Lock()
	index, ours := c.record.Ports[int(to.Port())]
	c.mu.Unlock()
	if err != nil || !ours {
		return nil, fmt.Errorf("%s is not an address of this cluster", addr)
	}
	return c.Machines[index].dial(ctx, addr)
}

// DiskUsage adds up that of the hosts that answer.
func (c *Cluster) DiskUsage() (sum int64) {
	for i, m := range c.Machines {
		bytes, _ := call[int64](context.Background(), m, "DiskUsage", Request{Site: c.site(i).name})
		sum += bytes
	}
	return sum
}

// Remove brings the logs here, and deletes the directories on the hosts. The agent of one that is lost has done that, unless they are kept.
func (c *Cluster) Remove() error {
	c.PullAll()
	return c.each(func(i int, m *Machine) error {
		_, err := call[bool](context.Background(), m, "Leave", Request{Site: c.site(i).name})
		if errors.Is(err, ErrLost) && !c.keep {
			return nil
		}
		return err
	})
}
