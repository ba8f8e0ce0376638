package whole

import (
	"sync"

	"github.com/kctl/kctl/internal/harness"
)

// A watch is what the watchers share with the cluster.
type watch struct {
	fleet      *harness.Fleet
	partitions int

	mu     sync.Mutex
	sights []sight
	// probing is the order of replicas that the last probe has asked for.
	probing []int32
}

func (w *watch) add(s sight) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.sights = append(w.sights, s)
}

// take hands over the sights so far.
func (w *watch) take() []sight {
	w.mu.Lock()
	defer w.mu.Unlock()
	sights := w.sights
	w.sights = nil
	return sights
}

func (w *watch) expectProbe(order []int32) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.probing = order
}

func (w *watch) expectedProbe() []int32 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.probing
}

func (w *watch) runningBrokers() map[int32]bool {
	running := map[int32]bool{}
	for _, m := range w.fleet.Live() {
		running[m.IDs[0]] = true
	}
	return running
}
