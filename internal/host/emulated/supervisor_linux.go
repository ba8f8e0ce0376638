package emulated

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kctl/kctl/internal/host"
)

// A supervisor is the process that owns a network. Its exported methods are served by net/rpc,
// and answer the calls of Network and hostClient.
type supervisor struct {
	about   greeting
	started time.Time
	hub     *namespace // holds the switch's end of every host's link
	packets *packetSwitch
	fsyncs  *fsyncDelayer

	mu         sync.Mutex
	addresses  *addressBook
	hosts      map[string]*machine
	probeHosts []*machine
	faults     Faults
	stopping   bool
}

func newSupervisor(o Options) (*supervisor, error) {
	s := &supervisor{
		about:   greeting{Options: o, Supervisor: host.Identify(os.Getpid())},
		started: time.Now(),
		fsyncs:  newFsyncDelayer(),
		hosts:   map[string]*machine{},
	}
	var err error
	s.addresses, err = loadAddressBook(o.Dir)
	if err != nil {
		return nil, err
	}
	s.hub, err = newNamespace()
	if err != nil {
		return nil, err
	}
	s.packets, err = startSwitch(s.hub, o.Settings)
	if err != nil {
		return nil, err
	}
	return s, s.calibrate()
}

// withHost runs f on a host, under the supervisor's lock.
func (s *supervisor) withHost(name string, f func(*machine) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopping {
		return errors.New("the emulated network is stopping")
	}
	if s.hosts[name] == nil {
		return fmt.Errorf("the network has no host %q; it has %q", name, slices.Sorted(maps.Keys(s.hosts)))
	}
	return f(s.hosts[name])
}

func (s *supervisor) Greet(_ none, reply *greeting) error {
	*reply = s.about
	return nil
}

func (s *supervisor) Host(r request, addr *netip.Addr) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.Host == "" {
		return errors.New("a host needs a name")
	}
	if s.hosts[r.Host] == nil {
		if err := s.addHost(r.Host, r.Zone); err != nil {
			return err
		}
	}

	m := s.hosts[r.Host]
	*addr = m.addr
	return m.forward(m.entry.Ports...) // The address book may have ports from an earlier run.
}

func (s *supervisor) addHost(name, zone string) error {
	entry, err := s.addresses.entry(name)
	if err != nil {
		return err
	}
	m, err := s.newMachine(entry, zone)
	if err != nil {
		return err
	}
	s.hosts[name] = m
	return s.addresses.save()
}

// saveIfPortsAdded saves the address book only if a host has more ports than before, since saving costs an fsync.
func (s *supervisor) saveIfPortsAdded(m *machine, before int) error {
	if len(m.entry.Ports) == before {
		return nil
	}
	return s.addresses.save()
}

func (s *supervisor) Ports(r request, reply *[]int) error {
	return s.withHost(r.Host, func(m *machine) error {
		before := len(m.entry.Ports)
		ports, err := m.newPorts(r.Count)
		if err != nil {
			return err
		}
		*reply = ports
		return s.saveIfPortsAdded(m, before)
	})
}

func (s *supervisor) Start(r request, reply *host.ID) error {
	return s.withHost(r.Host, func(m *machine) error {
		before := len(m.entry.Ports)
		if err := m.forward(r.Spec.Ports...); err != nil {
			return err
		}
		if err := s.saveIfPortsAdded(m, before); err != nil {
			return err
		}
		id, err := m.start(r.Spec)
		*reply = id
		return err
	})
}

func (s *supervisor) Find(r request, id *host.ID) error {
	return s.withHost(r.Host, func(m *machine) error {
		*id = m.logWriters[r.Spec.Log]
		return nil
	})
}

// Wait answers when a process has exited. It leaves the exit unknown for a process that the host did not start.
func (s *supervisor) Wait(r request, exit *host.Exit) error {
	p := s.process(r.Host, r.ID)
	if p == nil {
		return nil
	}
	<-p.Exited()
	*exit = p.Exit()
	return nil
}

func (s *supervisor) process(hostName string, id host.ID) host.Process {
	s.mu.Lock()
	defer s.mu.Unlock()
	m := s.hosts[hostName]
	if m == nil {
		return nil
	}
	return m.processes[id]
}

func (s *supervisor) Stats(_ none, reply *Stats) error {
	stats, err := s.packets.stats()
	if err != nil {
		return err
	}
	stats.Elapsed = time.Since(s.started)
	stats.Fsyncs = s.fsyncs.calls.Load()
	stats.CPU, err = cpuTime(unix.CLOCK_PROCESS_CPUTIME_ID)
	*reply = stats
	return err
}

// shutDown kills the processes, and keeps the address book for the next start.
func (s *supervisor) shutDown() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopping = true

	// All processes are killed before any is waited for, so that none acts on another's death.
	for _, m := range s.hosts {
		for _, p := range m.processes {
			_, _ = p.Signal(unix.SIGKILL)
		}
	}
	var errs []error
	for _, m := range s.hosts {
		errs = append(errs, m.local.Close())
	}
	return errors.Join(errs...)
}
