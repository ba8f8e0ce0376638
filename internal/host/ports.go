package host

import (
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
)

// The range lies below the ephemeral ports of Linux and macOS, so that no outgoing connection
// takes the port of a server that is down for a moment.
const (
	firstPort = 10240
	lastPort  = 32767
	blockSize = 32
	blocks    = (lastPort + 1 - firstPort) / blockSize
)

// A portPool reserves ports in blocks. It listens on the first port of each block, which keeps other pools away.
type portPool struct {
	reservations []net.Listener
	free         []int
	given        []int
}

// BlockOf returns the first port of the block that a port is in.
func BlockOf(port int) int { return port - (port-firstPort)%blockSize }

// Ports implements Host.
func (l *Loopback) Ports(n int) ([]int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for tries := 0; len(l.pool.free) < n; tries++ {
		if tries == 4*blocks {
			return nil, fmt.Errorf("cannot find %d free ports on %s between %d and %d", n, l.Addr(), firstPort, lastPort)
		}
		l.tryReserveBlock(firstPort + rand.IntN(blocks)*blockSize)
	}

	ports := l.pool.free[:n:n]
	l.pool.free = l.pool.free[n:]
	l.pool.given = append(l.pool.given, ports...)
	return ports, nil
}

// tryReserveBlock adds a block to the pool only if all of it is free: a busy port may belong to a running cluster.
func (l *Loopback) tryReserveBlock(base int) {
	reservation, err := net.Listen("tcp", Addr(l, base))
	if err != nil {
		return
	}
	var block []int
	for port := base + 1; port < base+blockSize; port++ {
		if err := l.checkFree(port); err != nil {
			_ = reservation.Close()
			return
		}
		block = append(block, port)
	}
	l.pool.reservations = append(l.pool.reservations, reservation)
	l.pool.free = append(l.pool.free, block...)
}

// checkPorts fails if a port that a process is about to listen on is taken.
func (l *Loopback) checkPorts(ports []int) error {
	for _, port := range ports {
		if slices.Contains(l.pool.given, port) {
			continue // The pool checked this port when it reserved the block.
		}
		if err := l.checkFree(port); err != nil {
			return fmt.Errorf("its port %d is taken (%w); stop what listens there, which `lsof -i :%[1]d` shows", port, err)
		}
	}
	return nil
}

// checkFree listens on a port for a moment, at each of the host's addresses.
func (l *Loopback) checkFree(port int) error {
	addrs := []netip.Addr{l.Addr()}
	if l.Also.IsValid() && l.Also != l.Addr() {
		addrs = append(addrs, l.Also)
	}
	for _, addr := range addrs {
		listener, err := net.Listen("tcp", netip.AddrPortFrom(addr, uint16(port)).String())
		if err != nil {
			return err
		}
		_ = listener.Close()
	}
	return nil
}
