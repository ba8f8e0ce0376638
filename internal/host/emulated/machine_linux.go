package emulated

import (
	"fmt"
	"net"
	"net/netip"

	"github.com/kctl/kctl/internal/host"
)

// A machine is a host as the supervisor sees it. The supervisor's lock guards it.
type machine struct {
	entry *hostEntry // in the address book
	addr  netip.Addr
	space *namespace
	disk  *disk

	local      host.Loopback // Its guard kills the processes if the supervisor dies.
	processes  map[host.ID]host.Process
	logWriters map[string]host.ID // the latest process of each log

	listeners  map[int]*net.TCPListener // outside the namespace, by the port that each forwards
	portCursor int                      // how far above firstPort the search for free ports has come
}

func (s *supervisor) newMachine(entry *hostEntry, zone string) (*machine, error) {
	addr := s.addresses.addr(entry.Slot)
	space, err := newNamespace()
	if err != nil {
		return nil, err
	}
	ifindex, err := space.connect(s.hub, addr)
	if err != nil {
		return nil, fmt.Errorf("give a host its network interface: %w", err)
	}
	if err := space.do(func() error { return tuneTCP(s.about.Options.Settings) }); err != nil {
		return nil, err
	}
	disk, err := s.fsyncs.newDisk(space)
	if err != nil {
		return nil, err
	}

	s.packets.withLinks(func(l *links) {
		l.ports[entry.Slot] = switchPort{ifindex: int32(ifindex), zone: zone}
	})
	return &machine{
		entry:      entry,
		addr:       addr,
		space:      space,
		disk:       disk,
		processes:  map[host.ID]host.Process{},
		logWriters: map[string]host.ID{},
		listeners:  map[int]*net.TCPListener{},
	}, nil
}

// start forks from the namespace's thread, whose network and fsync filter the process inherits.
func (m *machine) start(spec host.Spec) (host.ID, error) {
	p, err := inNamespace(m.space, func() (host.Process, error) {
		if err := m.checkPortsInside(spec.Ports); err != nil {
			return nil, err
		}
		spec.Ports = nil // Loopback would check them at the wrong address.
		return m.local.Start(spec)
	})
	if err != nil {
		return host.ID{}, err
	}

	id := p.ID()
	m.processes[id] = p
	m.logWriters[spec.Log] = id
	return id, nil
}

// checkPortsInside must run on the namespace's thread.
func (m *machine) checkPortsInside(ports []int) error {
	for _, port := range ports {
		listener, err := net.ListenTCP("tcp4", m.tcpAddr(port))
		if err != nil {
			return fmt.Errorf("its port %d is taken by another process of its host (%w); stop that one", port, err)
		}
		_ = listener.Close()
	}
	return nil
}
