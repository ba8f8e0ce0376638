package emulated

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/rpc"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/kctl/kctl/internal/host"
)

// ErrNotRunning means that no network runs in a directory.
var ErrNotRunning = errors.New("the emulated network is not running")

// A Network is a connection to a supervisor. It is safe for concurrent use.
type Network struct {
	about      greeting
	client     *rpc.Client
	supervisor host.Process
	// ownerPipe ends a supervisor that is not detached when it is closed. It is nil after Attach.
	ownerPipe *os.File
}

// Check says in one line why a network cannot run here, and what to do about it. It starts a network to find out.
func Check() error {
	dir, err := os.MkdirTemp("", "kctl-network-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	n, err := Start(context.Background(), Options{Dir: dir})
	if err != nil {
		return err
	}
	return n.Stop()
}

// Start starts a network, or attaches to the detached one in the directory, whose settings then hold.
// Hosts that the directory has seen before get their addresses and forwarded ports again.
func Start(ctx context.Context, o Options) (*Network, error) {
	if err := o.validate(); err != nil {
		return nil, err
	}
	dir, err := filepath.Abs(o.Dir)
	if err != nil {
		return nil, err
	}
	o.Dir = dir

	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	return launch(ctx, o)
}

// Attach connects to the detached network in a directory, or returns ErrNotRunning.
func Attach(ctx context.Context, dir string) (*Network, error) {
	n, err := dial(ctx, dir)
	if err != nil {
		return nil, err
	}
	if !n.about.Options.Detach {
		_ = n.client.Close()
		return nil, fmt.Errorf("another command runs a network in %s; wait for it, or use another directory", dir)
	}
	return n, nil
}

func logPath(dir string) string { return filepath.Join(dir, "logs", "switch.log") }

// Sysctls returns the TCP settings of every host, by their names in sysctl(8).
func (n *Network) Sysctls() map[string]string { return maps.Clone(n.about.Sysctls) }

// Cut makes all the cuts at one moment.
func (n *Network) Cut(cuts ...Cut) error { return tell(n, "Cut", cuts) }

// Lose drops a share of the packets to and from a host, on top of Settings.Loss.
func (n *Network) Lose(name string, share float64) error {
	return tell(n, "Lose", request{Host: name, Share: share})
}

// SetLoss replaces Settings.Loss. That loss is not a fault, so Heal leaves it.
func (n *Network) SetLoss(share float64) error { return tell(n, "SetLoss", request{Share: share}) }

// Slow adds to a host's round trips and fsyncs until Heal. A part that is 0 stays as it was.
func (n *Network) Slow(name string, by Slowness) error {
	return tell(n, "Slow", request{Host: name, Slowness: by})
}

// Stall holds a host's fsyncs until Heal.
func (n *Network) Stall(name string) error { return tell(n, "Stall", request{Host: name}) }

// Heal undoes every Cut, Lose, Slow and Stall.
func (n *Network) Heal() error { return tell(n, "Heal", none{}) }

// Faults returns what Heal would undo.
func (n *Network) Faults() (Faults, error) { return ask[Faults](n, "Faults", none{}) }

// Stats returns the counters so far.
func (n *Network) Stats() (Stats, error) { return ask[Stats](n, "Stats", none{}) }

// Measure times round trips, and fsyncs in the network's directory.
func (n *Network) Measure(ctx context.Context) (Measured, error) {
	return call[Measured](ctx, n, "Measure", none{})
}

// Stop kills the hosts' processes and ends the supervisor, even a detached one, and waits for that.
func (n *Network) Stop() error {
	defer n.ownerPipe.Close()
	defer n.client.Close()
	_, err := n.supervisor.Signal(syscall.SIGTERM)
	if err != nil && !errors.Is(err, host.ErrGone) {
		return fmt.Errorf("stop the emulated network: %w", err)
	}

	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	if err := host.Await(ctx, n.supervisor, host.Gone); err != nil {
		_, _ = n.supervisor.Signal(syscall.SIGKILL)
		log := logPath(n.about.Options.Dir)
		return fmt.Errorf("the emulated network did not stop within a minute, and was killed; see %s", log)
	}
	return nil
}
