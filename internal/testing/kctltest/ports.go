package kctltest

import (
	"encoding/json"
	"net"
	"net/netip"
	"os"
	"slices"
	"testing"

	"github.com/kctl/kctl/internal/datadir"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/spec"
)

// HoldPorts reserves the ports of the running cluster in dir until the test ends.
// A test that stops a cluster and starts it again needs this, or another test may take them in between.
func HoldPorts(tb testing.TB, dir string) {
	tb.Helper()
	text, err := os.ReadFile(datadir.Dir(dir).Config())
	if err != nil {
		tb.Fatal(err)
	}
	var saved spec.Cluster
	if err := json.Unmarshal(text, &saved); err != nil {
		tb.Fatal(err)
	}

	var loopback host.Loopback
	for _, port := range portsOf(saved) {
		// This fails if the test has the block already, as it does after the block's first port.
		reservation, err := net.Listen("tcp", host.Addr(&loopback, host.BlockOf(port)))
		if err == nil {
			tb.Cleanup(func() { _ = reservation.Close() })
		}
	}
}

func portsOf(c spec.Cluster) []int {
	ports := slices.Concat(c.Local.StorePorts...)
	for _, n := range c.Nodes {
		for _, listen := range []string{n.Listen, n.PeerListen, n.KafkaListen, n.MetricsListen} {
			if addr, err := netip.ParseAddrPort(listen); err == nil {
				ports = append(ports, int(addr.Port()))
			}
		}
	}
	return ports
}
