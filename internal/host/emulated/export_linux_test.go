package emulated

import (
	"os"

	"github.com/kctl/kctl/internal/host"
)

// The tests of a running network are in another package, since package need imports this one.

func RunDir(dir string) string { return runDir(dir) }

func (n *Network) OwnerPipe() *os.File { return n.ownerPipe }

func (n *Network) Supervisor() host.Process { return n.supervisor }
