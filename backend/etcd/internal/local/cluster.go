// Package local runs the members of a local etcd, each as a child process of kctl that embeds etcd's server.
//
// A [Cluster] says how to start the members, and [Serve] is what each of them then runs.
// tuning.go has every setting that differs from etcd's defaults, with the reason.
package local

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/etcd/internal/client"
	"github.com/kctl/kctl/backend/internal/modes"
)

// A member's ports.
const (
	clientPort = iota
	peerPort
	// PortsPerMember is how many there are.
	PortsPerMember
)

// A Cluster is an etcd that kctl runs.
type Cluster struct {
	config   backend.Config
	settings modes.Settings
	tuning   tuning
}

// ClientConfig checks that c describes a local etcd, and returns how to reach it. The TTL is left to the caller.
func ClientConfig(c backend.Config) (client.Config, error) {
	externalOnly := []string{client.UserKey, client.PasswordKey, modes.CAFileKey, modes.CertFileKey, modes.KeyFileKey}
	for _, key := range externalOnly {
		if c.Options[key] != "" {
			problem := "is for your own etcd; set " + client.EndpointsKey + " too"
			return client.Config{}, &backend.OptionError{Key: key, Problem: problem}
		}
	}
	if !slices.Contains([]int{0, 1, 3, 5}, len(c.Members)) {
		return client.Config{}, fmt.Errorf("a local etcd has 1, 3 or 5 members, not %d", len(c.Members))
	}
	for i, m := range c.Members {
		if len(m.Ports) < PortsPerMember {
			return client.Config{}, fmt.Errorf("etcd member %d needs %d ports, and has %d", i, PortsPerMember, len(m.Ports))
		}
	}

	config := client.Config{Addrs: addrs(c.Members, clientPort)}
	if c.MemberTLS != (backend.TLSFiles{}) {
		config.TLS = c.TLS
	}
	return config, nil
}

// New returns the Cluster for a config that ClientConfig has accepted. Its clients ask for leases of leaseTTL.
func New(c backend.Config, settings modes.Settings, leaseTTL time.Duration) *Cluster {
	return &Cluster{config: c, settings: settings, tuning: tune(c, settings, leaseTTL)}
}

func addrs(members []backend.StoreMember, port int) []string {
	var list []string
	for _, m := range members {
		list = append(list, m.Addr(port))
	}
	return list
}

func dataDir(m backend.StoreMember) string { return filepath.Join(m.Dir, "data") }

// A memberSpec is the one argument, in JSON, with which a member starts.
type memberSpec struct {
	Cluster string
	Index   int
	Dir     string
	Client  string   // this member's address for clients
	Peers   []string // every member's address for peers
	// Clients has every member's address for clients, if the cluster is established.
	// A member that has no data must then be replaced through the others.
	Clients []string         `json:",omitempty"`
	TLS     backend.TLSFiles `json:",omitzero"`
	// The tuning is embedded so that its fields lie beside these in the JSON.
	tuning
}

// Processes is [backend.Store.Processes].
func (c *Cluster) Processes() ([]backend.Process, error) {
	shared := memberSpec{
		Cluster: c.config.ClusterID,
		Peers:   addrs(c.config.Members, peerPort),
		TLS:     c.config.MemberTLS,
		tuning:  c.tuning,
	}
	if c.config.Established {
		if err := c.checkQuorumOfData(); err != nil {
			return nil, err
		}
		shared.Clients = addrs(c.config.Members, clientPort)
	}

	var processes []backend.Process
	for i, m := range c.config.Members {
		spec := shared
		spec.Index = i
		spec.Dir = dataDir(m)
		spec.Client = m.Addr(clientPort)
		if err := os.MkdirAll(spec.Dir, 0o700); err != nil {
			return nil, fmt.Errorf("etcd member %d: %w", i, err)
		}
		arg, err := json.Marshal(spec)
		if err != nil {
			return nil, err
		}
		processes = append(processes, backend.Process{Args: []string{string(arg)}})
	}
	return processes, nil
}
