package remote

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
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
	// Placed says where each process runs, by its name.
	Placed map[string]placement `json:"placed"`
	// Ports has the index of each port's host. No two hosts of a cluster use the same port.
	Ports map[int]int `json:"ports"`
}

type placement struct {
	Host int       `json:"host"`
	Role spec.Role `json:"role"`
}

// valid says whether a record that was read can be used without further checks.
func (r record) valid() bool {
	if r.ID == "" || r.Placed == nil || r.Ports == nil || len(r.Hosts.List) == 0 {
		return false
	}
	for _, p := range r.Placed {
		if !r.hasHost(p.Host) {
			return false
		}
	}
	for _, index := range r.Ports {
		if !r.hasHost(index) {
			return false
		}
	}
	return r.Hosts.Check() == nil
}

func (r record) hasHost(index int) bool {
	return index >= 0 && index < len(r.Hosts.List)
}

// A Cluster has a directory on this machine, and one on each host of a group. It is safe for concurrent use.
type Cluster struct {
	*Group
	here datadir.Dir
	// keep says that the cluster outlives the group's sessions.
	keep bool

	mu     sync.Mutex
	record record

	pulling sync.Mutex
	// traced counts the bytes of each host's trace that have been copied here.
	traced []int64
}

// ClusterOptions say how a new cluster runs.
type ClusterOptions struct {
	// Dir is the cluster's directory on this machine.
	Dir datadir.Dir
	// Keep lets the cluster outlive the group's sessions.
	Keep bool
}

// NewCluster makes a cluster's directories, and writes the files of mutual TLS into the one on this machine.
// It returns the cluster even beside an error, so that the caller can remove what has been made.
func (g *Group) NewCluster(options ClusterOptions) (*Cluster, error) {
	hosts := g.Settings
	hosts.List = slices.Clone(hosts.List)
	for i, m := range g.Machines {
		// The cluster's addresses and its certificate depend on these, so later commands must use the same.
		hosts.List[i].IP = m.IP.String()
	}
	c := &Cluster{
		Group: g,
		here:  options.Dir,
		keep:  options.Keep,
		record: record{
			Format: format,
			Hosts:  hosts,
			ID:     strings.ToLower(rand.Text()[:12]),
			Placed: map[string]placement{},
			Ports:  map[int]int{},
		},
		traced: make([]int64, len(g.Machines)),
	}

	if err := c.here.Prepare(); err != nil {
		return c, err
	}
	if err := c.save(); err != nil {
		return c, err
	}
	if err := c.writeKeys(); err != nil {
		return c, err
	}
	return c, c.enter()
}

func (c *Cluster) writeKeys() error {
	files := spec.RunTLS(c.here)
	contents := map[string][]byte{files.CAFile: c.keys.CA, files.CertFile: c.keys.Cert, files.KeyFile: c.keys.Key}
	for path, pem := range contents {
		if err := os.WriteFile(path, pem, 0o600); err != nil {
			return err
		}
	}
	return nil
}

// Attach logs in to the hosts of a cluster that was kept, of which some may be out of reach.
// For a directory that records no hosts, the error is fs.ErrNotExist.
func Attach(ctx context.Context, here datadir.Dir) (*Cluster, error) {
	saved, err := readRecord(here.Hosts())
	if err != nil {
		return nil, err
	}
	c := &Cluster{
		Group:  Connect(ctx, saved.Hosts),
		here:   here,
		keep:   true,
		record: saved,
		traced: make([]int64, len(saved.Hosts.List)),
	}
	// Every later call to a host that is out of reach says why it fails.
	_ = c.enter()
	return c, nil
}

func readRecord(path string) (record, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return record{}, err
	}
	var saved record
	err = json.Unmarshal(text, &saved)
	if saved.Format > format {
		return record{}, fmt.Errorf("%s %w", path, datadir.Newer(saved.Format, format))
	}
	if err != nil || !saved.valid() {
		return record{}, fmt.Errorf("%s %w, so its processes cannot be found; stop them on each host, and remove the file",
			path, datadir.ErrDamaged)
	}
	return saved, nil
}

// save writes the record of a cluster that is to be kept.
func (c *Cluster) save() error {
	if !c.keep {
		return nil
	}
	text, err := json.MarshalIndent(c.record, "", "  ")
	if err != nil {
		return err
	}
	return atomicfile.Write(c.here.Hosts(), append(text, '\n'), 0o600)
}

// enter has each host's agent make or open the cluster's directory there.
func (c *Cluster) enter() error {
	return c.each(func(i int, m *Machine) error {
		request := Request{Site: c.site(i).name, Keep: c.keep, IP: m.IP}
		_, err := call[bool](context.Background(), m, "Enter", request)
		return err
	})
}

func (c *Cluster) site(index int) *Site {
	// The name has the host's number, since hosts may share a home directory.
	name := fmt.Sprintf("%s-%d", c.record.ID, index+1)
	return &Site{Machine: c.Machines[index], cluster: c, index: index, name: name}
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

// Place gives a process the host that has the fewest of its role, unless it has a host already.
// A broker goes to the zone of its rack, if a host is there.
func (c *Cluster) Place(name string, role spec.Role, zone string) (*Site, error) {
	if s := c.Placed(name); s != nil {
		return s, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()

	candidates := c.With(role)
	if len(candidates) == 0 {
		return nil, fmt.Errorf("no host has the role %s", role)
	}
	if role == spec.RoleBroker {
		candidates = preferZone(candidates, zone)
	}
	index := slices.Index(c.Machines, c.leastLoaded(candidates, role))
	c.record.Placed[name] = placement{Host: index, Role: role}
	return c.site(index), c.save()
}

// preferZone returns the machines that are in a zone, or all of them if none is.
func preferZone(machines []*Machine, zone string) []*Machine {
	var inZone []*Machine
	for _, m := range machines {
		if zone != "" && m.Zone == zone {
			inZone = append(inZone, m)
		}
	}
	if len(inZone) == 0 {
		return machines
	}
	return inZone
}

// leastLoaded returns the first of the candidates that have the fewest processes of a role.
func (c *Cluster) leastLoaded(candidates []*Machine, role spec.Role) *Machine {
	load := map[*Machine]int{}
	for _, p := range c.record.Placed {
		if p.Role == role {
			load[c.Machines[p.Host]]++
		}
	}
	return slices.MinFunc(candidates, func(a, b *Machine) int { return load[a] - load[b] })
}

// Dial reaches one of the cluster's ports from its own host.
func (c *Cluster) Dial(ctx context.Context, addr string) (net.Conn, error) {
	m := c.listenerOf(addr)
	if m == nil {
		return nil, fmt.Errorf("%s is not an address of this cluster", addr)
	}
	return m.dial(ctx, addr)
}

// listenerOf returns the machine that has the port of an address, or nil.
func (c *Cluster) listenerOf(addr string) *Machine {
	parsed, err := netip.ParseAddrPort(addr)
	if err != nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if index, ok := c.record.Ports[int(parsed.Port())]; ok {
		return c.Machines[index]
	}
	return nil
}

// DiskUsage adds up the size of the cluster's files on the hosts that answer.
func (c *Cluster) DiskUsage() int64 {
	var sum int64
	for i, m := range c.Machines {
		bytes, _ := call[int64](context.Background(), m, "DiskUsage", Request{Site: c.site(i).name})
		sum += bytes
	}
	return sum
}

// Remove brings the logs here, and deletes the cluster's directories on the hosts.
func (c *Cluster) Remove() error {
	c.PullAll()
	return c.each(func(i int, m *Machine) error {
		_, err := call[bool](context.Background(), m, "Leave", Request{Site: c.site(i).name})
		if errors.Is(err, ErrLost) && !c.keep {
			// An agent whose session ends deletes the directory by itself.
			return nil
		}
		return err
	})
}
