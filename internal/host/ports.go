package host

import (
	"cmp"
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
	blockSize = 32
	blocks    = (32768 - firstPort) / blockSize
)

// A pool claims ports in blocks, by listening on a block's first port, which keeps other pools away.
type pool struct {
	claims      []net.Listener
	free, given []int
}

// Ports implements Host.
func (l *Loopback) Ports(n int) ([]int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	p := &l.pool
	for tries := 0; len(p.free) < n; tries++ {
		if tries == 4*blocks {
			return nil, fmt.Errorf("cannot find %d free ports on %s between %d and 32767", n, l.Addr(), firstPort)
		}
		l.claim(firstPort + rand.IntN(blocks)*blockSize)
	}
	taken := p.free[:n:n]
	p.free, p.given = p.free[n:], append(p.given, taken...)
	return taken, nil
}

// claim takes a block only if all of it is free: a busy port may belong to a running cluster.
func (l *Loopback) claim(base int) {
	claim, err := net.Listen("tcp", Addr(l, base))
	if err != nil {
		return
	}
	var block []int
	for port := base + 1; port < base+blockSize; port++ {
		if l.try(port) != nil {
			_ = claim.Close()
			return
		}
		block = append(block, port)
	}
	l.pool.claims, l.pool.free = append(l.pool.claims, claim), append(l.pool.free, block...)
}

// try says why a port is not free.
func (l *Loopback) try(port int) error {
	for _, addr := range slices.Compact([]netip.Addr{l.Addr(), cmp.Or(l.Also, l.Addr())}) {
		probe, err := net.Listen("tcp", netip.AddrPortFrom(addr, uint16(port)).String())
		if err != nil {
			return err
		}
		_ = probe.Close()
	}
	return nil
}
