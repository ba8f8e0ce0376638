package emulated

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/kctl/kctl/internal/atomicfile"
	"github.com/kctl/kctl/internal/datadir"
)

// addressBookFormat is the version of the file that keeps an addressBook.
const addressBookFormat = 1

// An addressBook has the addresses and ports of a network's hosts. It outlasts the supervisor, since stores keep
// their members' addresses in their data.
type addressBook struct {
	Format int                   `json:"format"`
	Subnet [2]byte               `json:"subnet"` // A and B of 127.A.B.0/24
	Hosts  map[string]*hostEntry `json:"hosts"`

	path string
}

// A hostEntry has a host's place in the subnet, and the ports that are forwarded to the host.
type hostEntry struct {
	Slot  slot  `json:"slot"`
	Ports []int `json:"ports"`
}

// loadAddressBook reads a directory's address book or begins a new one.
// It reserves the book's subnet until this process ends.
func loadAddressBook(dir string) (*addressBook, error) {
	b := &addressBook{
		Format: addressBookFormat,
		Hosts:  map[string]*hostEntry{},
		path:   filepath.Join(runDir(dir), "hosts.json"),
	}
	data, err := os.ReadFile(b.path)
	if errors.Is(err, fs.ErrNotExist) {
		return b, b.reserveRandomSubnet()
	}
	if err != nil {
		return nil, err
	}

	// The format is looked at before the error, since a newer file need not fit these types.
	err = json.Unmarshal(data, b)
	if b.Format > addressBookFormat {
		return nil, fmt.Errorf("%s %w", b.path, datadir.Newer(b.Format, addressBookFormat))
	}
	if err != nil || !b.valid() {
		return nil, fmt.Errorf("%s is damaged; restore it, or start in a new directory", b.path)
	}
	return b, b.reserveSubnet()
}

// valid says whether there is a subnet, and the hosts have the slots from 1 up, each its own.
func (b *addressBook) valid() bool {
	if b.Subnet[0] == 0 || b.Hosts == nil || len(b.Hosts) > MaxHosts {
		return false
	}
	var taken [256]bool
	for _, entry := range b.Hosts {
		if entry == nil || entry.Slot == 0 || int(entry.Slot) > len(b.Hosts) || taken[entry.Slot] {
			return false
		}
		taken[entry.Slot] = true
	}
	return true
}

func (b *addressBook) reserveRandomSubnet() error {
	var err error
	for range 100 {
		b.Subnet = [2]byte{byte(1 + rand.IntN(254)), byte(rand.IntN(256))}
		err = b.reserveSubnet()
		if err == nil {
			return nil
		}
	}
	return err
}

// reserveSubnet binds an abstract socket named after the subnet, and never closes it. Such names belong to a network
// namespace, as loopback addresses do, so two networks clash on the name exactly when they would clash on addresses.
func (b *addressBook) reserveSubnet() error {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	subnet := b.addr(0)
	if err := unix.Bind(fd, &unix.SockaddrUnix{Name: "@kctl-network-" + subnet.String()}); err != nil {
		_ = unix.Close(fd)
		return fmt.Errorf("another emulated network has the addresses %v/24 (%w); stop that one first", subnet, err)
	}
	return nil
}

func (b *addressBook) addr(s slot) netip.Addr {
	return netip.AddrFrom4([4]byte{127, b.Subnet[0], b.Subnet[1], s})
}

// entry returns a host's entry. A new host gets the next slot.
func (b *addressBook) entry(name string) (*hostEntry, error) {
	if entry, ok := b.Hosts[name]; ok {
		return entry, nil
	}
	if len(b.Hosts) == MaxHosts {
		return nil, fmt.Errorf("an emulated network holds at most %d hosts; use fewer nodes", MaxHosts)
	}
	entry := &hostEntry{Slot: slot(len(b.Hosts) + 1)}
	b.Hosts[name] = entry
	return entry, nil
}

func (b *addressBook) save() error {
	data, err := json.Marshal(b)
	if err != nil {
		return err
	}
	return atomicfile.Write(b.path, data, 0o600)
}
