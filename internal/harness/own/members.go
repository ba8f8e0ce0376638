package own

// This file says how each process of a cluster is started.

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/datadir"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/host/jvm"
	"github.com/kctl/kctl/internal/spec"
)

// The hidden commands that run BecomeMember and MaintainMember.
const (
	MemberCommand   = "host-member"
	MaintainCommand = "maintain-member"
)

func (c *Cluster) nodeMember(n spec.Node) harness.Member {
	name := harness.Name(n.ID)
	ids := []int32{n.ID}
	for _, guest := range n.Guests {
		ids = append(ids, guest.ID)
	}
	return harness.Member{
		Name:  name,
		Roles: n.Roles,
		Zone:  c.ZoneOf(name, n.Rack),
		IDs:   ids,
		Kafka: n.KafkaAddr(),
		Spec:  func() (host.Spec, error) { return c.nodeCommand(name) },
	}
}

func (c *Cluster) nodeCommand(name string) (host.Spec, error) {
	if c.storeErr != nil {
		return host.Spec{}, c.storeErr
	}
	if err := c.shareFiles(name); err != nil {
		return host.Spec{}, err
	}
	return host.Spec{Args: []string{"node", "-c", c.DirOf(name).Config(), "--id", name}}, nil
}

// shareFiles gives a process's machine the files that the process starts from.
func (c *Cluster) shareFiles(name string) error {
	keys := spec.RunTLS(c.Dir)
	paths := []string{c.Dir.Marker(), c.Dir.Config(), keys.CAFile, keys.CertFile, keys.KeyFile}
	return c.Machine(name).Share(context.Background(), paths...)
}

func (c *Cluster) storeMember(index int) harness.Member {
	name := datadir.StoreName(index)
	m := harness.Member{
		Name:    name,
		Roles:   []spec.Role{spec.RoleStore},
		Zone:    c.ZoneOf(name, c.storeZone(c.Spec, index)),
		Primary: index == 0 && c.aboutBackend().NoElection,
		Spec:    func() (host.Spec, error) { return c.storeCommand(index) },
	}
	if explainer, ok := c.store.(backend.Explainer); ok {
		m.Explain = func(output string) error { return explainer.Explain(index, output) }
	}
	return m
}

func (c *Cluster) storeCommand(index int) (host.Spec, error) {
	if c.storeErr != nil {
		return host.Spec{}, c.storeErr
	}
	if err := c.checkLossOf(context.Background(), index); err != nil {
		return host.Spec{}, err
	}

	var how host.Spec
	var err error
	if c.aboutHosts().SharesFiles {
		how, err = backendsCommand(c.Spec, c.store, index)
	} else {
		how, err = c.becomeMemberCommand(index)
	}
	how.Launcher = c.aboutBackend().Launcher
	return how, err
}

// backendsCommand asks the backend how to start a member of its store. To answer, it writes the member's files.
func backendsCommand(described *spec.Cluster, store backend.Store, index int) (host.Spec, error) {
	processes, err := store.Processes()
	if err != nil {
		return host.Spec{}, err
	}
	ports := described.Local.StorePorts
	if len(processes) != len(ports) {
		return host.Spec{}, fmt.Errorf("the backend has %d processes for %d members", len(processes), len(ports))
	}
	process := processes[index]
	if process.Err != nil {
		return host.Spec{}, process.Err
	}

	how := host.Spec{Path: process.Path, Args: process.Args, Ports: ports[index]}
	if how.Path == "" {
		// The member is this binary, in which the backend serves.
		name := described.Target.Driver.Describe().Name
		how.Args = slices.Concat([]string{"store-member", name}, how.Args)
	}
	return how, nil
}

// becomeMemberCommand has the member's own machine ask the backend, so that the member's files are written there.
func (c *Cluster) becomeMemberCommand(index int) (host.Spec, error) {
	name := datadir.StoreName(index)
	how := host.Spec{
		Args:  []string{MemberCommand, string(c.DirOf(name)), strconv.Itoa(index)},
		Ports: c.Spec.Local.StorePorts[index],
	}
	if needed := c.aboutBackend().Java; needed != nil {
		program := jvm.Program(*needed)
		java, err := c.Java(context.Background(), name, program, c.Spec.Options[program.HomeOption])
		if err != nil {
			return host.Spec{}, err
		}
		how.Env = []string{program.At(filepath.Dir(java.Classpath))}
	}
	if err := c.shareFiles(name); err != nil {
		return host.Spec{}, err
	}
	return how, nil
}

// BecomeMember replaces this process with one member of the store of the cluster in a directory.
func BecomeMember(dir, indexText string, drivers []backend.Driver) error {
	m, err := readMember(dir, indexText, drivers)
	if err != nil {
		return err
	}
	how, err := backendsCommand(m.described, m.store, m.index)
	if err != nil {
		return err
	}
	if _, needsUpkeep := m.store.(backend.Maintainer); needsUpkeep {
		if err := host.StartCompanion(MaintainCommand, dir, indexText); err != nil {
			return err
		}
	}
	return host.Become(how.Path, how.Args)
}

// MaintainMember is the companion of a member whose store is a [backend.Maintainer]. It ends with the member.
func MaintainMember(ctx context.Context, dir, indexText string, drivers []backend.Driver, log *slog.Logger) error {
	m, err := readMember(dir, indexText, drivers)
	if err != nil {
		return err
	}
	if maintainer, ok := m.store.(backend.Maintainer); ok {
		maintainer.Maintain(host.WhileAccompanied(ctx), m.index, log)
	}
	return nil
}

// A hostedMember is a member of a store as its own machine sees it.
type hostedMember struct {
	described *spec.Cluster
	store     backend.Store
	index     int
}

func readMember(dir, indexText string, drivers []backend.Driver) (hostedMember, error) {
	described, err := spec.Read(dir, drivers)
	if err != nil {
		return hostedMember{}, err
	}
	index, err := strconv.Atoi(indexText)
	if err != nil || index < 0 || index >= len(described.Local.StorePorts) {
		return hostedMember{}, errors.New("the store has no such member; kctl starts members itself")
	}
	// The paths in the description are those of the machine that wrote it.
	for _, option := range described.Target.Driver.Describe().Options {
		if option.Kind == backend.Path {
			described.Options[option.Key] = ""
		}
	}

	store, err := described.Store()
	return hostedMember{described: described, store: store, index: index}, err
}
