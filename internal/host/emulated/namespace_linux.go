package emulated

import (
	"fmt"
	"net"
	"net/netip"
	"runtime"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// mtu is the size of jumbo frames, as within a cloud's network.
const mtu = 9000

// A namespace is a network namespace, and the one thread that is in it. The thread stays there for good:
// the supervisor has no rights over the machine's own namespace, so no thread could go back.
type namespace struct {
	tid  int
	jobs chan func()
}

func newNamespace() (*namespace, error) {
	n := &namespace{jobs: make(chan func())}
	go func() {
		runtime.LockOSThread()
		for job := range n.jobs {
			job()
		}
	}()

	if err := n.do(n.unshare); err != nil {
		close(n.jobs)
		return nil, err
	}
	return n, nil
}

// unshare moves the calling thread into a new network namespace.
func (n *namespace) unshare() error {
	n.tid = unix.Gettid()
	if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
		return namespaceRefused("network", err)
	}
	// The processes that this thread starts must get none of the supervisor's capabilities.
	return unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0)
}

// do runs f on the namespace's thread. Sockets that f makes stay in the namespace, whichever thread uses them.
func (n *namespace) do(f func() error) error {
	done := make(chan error, 1)
	n.jobs <- func() { done <- f() }
	return <-done
}

// inNamespace is do for a function that has a result.
func inNamespace[T any](n *namespace, f func() (T, error)) (T, error) {
	var result T
	err := n.do(func() error {
		var err error
		result, err = f()
		return err
	})
	return result, err
}

// connect gives the namespace its address, on a veth pair whose other end lies in the hub.
// It returns the interface index of that end.
func (n *namespace) connect(hub *namespace, addr netip.Addr) (int, error) {
	eth := n.vethTo(hub)
	if err := n.do(func() error { return netlink.LinkAdd(eth) }); err != nil {
		return 0, fmt.Errorf("%w; if the kernel lacks veth, load it with `sudo modprobe veth`", err)
	}
	ifindex, err := inNamespace(hub, func() (int, error) { return bringUp(eth.PeerName) })
	if err != nil {
		return 0, err
	}

	err = n.do(func() error {
		if err := configureLoopback(); err != nil {
			return err
		}
		return configureEthernet(eth, addr)
	})
	return ifindex, err
}

func (n *namespace) vethTo(hub *namespace) *netlink.Veth {
	attrs := netlink.NewLinkAttrs()
	attrs.Name = "eth0"
	attrs.MTU = mtu
	// Without segmentation offload, the switch sees and loses single packets, as a wire would.
	attrs.GSOMaxSegs = 1
	// Without ARP, a frame is addressed to its sender. All hosts share one hardware address,
	// so that the switch need not rewrite it.
	attrs.HardwareAddr = net.HardwareAddr{2, 0, 0, 0, 0, 1}

	eth := netlink.NewVeth(attrs)
	eth.PeerName = fmt.Sprint("host", n.tid)
	eth.PeerNamespace = netlink.NsPid(hub.tid)
	return eth
}

// bringUp starts an interface, and returns its index.
func bringUp(name string) (int, error) {
	link, err := netlink.LinkByName(name)
	if err != nil {
		return 0, err
	}
	return link.Attrs().Index, netlink.LinkSetUp(link)
}

// configureLoopback leaves the loopback interface with 127.0.0.1 alone. By default it takes all of 127/8,
// which would keep packets for the other hosts inside the namespace.
func configureLoopback() error {
	lo := &netlink.Device{LinkAttrs: netlink.LinkAttrs{Name: "lo", Index: 1}}
	localhost := netip.AddrFrom4([4]byte{127, 0, 0, 1})
	if err := netlink.LinkSetUp(lo); err != nil {
		return err
	}
	if err := netlink.AddrDel(lo, prefix(localhost, 8)); err != nil {
		return err
	}
	return netlink.AddrAdd(lo, prefix(localhost, 32))
}

func configureEthernet(eth *netlink.Veth, addr netip.Addr) error {
	// The hosts' addresses lie in 127/8, which the kernel otherwise routes only on the loopback interface.
	if err := writeSysctl("net.ipv4.conf.eth0.route_localnet", "1"); err != nil {
		return err
	}
	if err := netlink.LinkSetARPOff(eth); err != nil {
		return err
	}
	if err := netlink.AddrAdd(eth, prefix(addr, 24)); err != nil {
		return err
	}
	return netlink.LinkSetUp(eth)
}

func prefix(addr netip.Addr, bits int) *netlink.Addr {
	return &netlink.Addr{IPNet: &net.IPNet{IP: addr.AsSlice(), Mask: net.CIDRMask(bits, 32)}}
}
