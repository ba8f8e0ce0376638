package check

import (
	"fmt"
	"slices"
	"sync"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/trace"
)

// controllerEpoch is the subject under which clients note the epoch of the controller that answers them.
const controllerEpoch = "the controller epoch"

// highWater finds an answer with a lower epoch than one that was known before the question was asked.
type highWater struct {
	mu sync.Mutex
	// marks has each rise of each subject's epoch, in order.
	marks map[string][]mark
	// fall is the first that was found.
	fall error
}

// A mark is an epoch, and the moment from which it was known.
type mark struct {
	at    clock.Stamp
	epoch int64
}

// see notes the epoch of some subject, from the answer to a question asked at some moment.
func (h *highWater) see(asked clock.Stamp, subject string, epoch int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.marks == nil {
		h.marks = map[string][]mark{}
	}
	marks := h.marks[subject]
	if len(marks) == 0 || epoch > marks[len(marks)-1].epoch {
		h.marks[subject] = append(marks, mark{at: clock.Now(), epoch: epoch})
		return
	}

	// A lower epoch is no fall if the higher one became known only while the question was under way.
	for _, m := range slices.Backward(marks) {
		if m.epoch <= epoch {
			return
		}
		if m.at < asked && h.fall == nil {
			h.fall = fmt.Errorf("%s fell from %d to %d", subject, m.epoch, epoch)
		}
	}
}

// seeImage notes the epochs of every broker and partition.
func (h *highWater) seeImage(asked clock.Stamp, img *metadata.Image) {
	h.see(asked, "the latest broker epoch", img.Cluster().LastBrokerEpoch)
	for _, b := range img.Brokers() {
		h.see(asked, fmt.Sprint("the epoch of broker ", b.ID), b.Epoch)
	}
	for t := range img.Topics() {
		for index, p := range t.Partitions() {
			partition := fmt.Sprintf("%s/%d (id %s)", t.Name, index, t.ID)
			h.see(asked, "the leader epoch of "+partition, int64(p.LeaderEpoch))
			h.see(asked, "the partition epoch of "+partition, int64(p.PartitionEpoch))
		}
	}
}

func (h *highWater) err() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.fall
}

// checkOneController finds an epoch that was granted twice.
func checkOneController(events []trace.Event) error {
	holders := map[int64]int32{}
	for _, e := range trace.Only(trace.Elected, events) {
		if holder, taken := holders[e.Epoch]; taken {
			return fmt.Errorf("epoch %d was granted to node %d, and again to node %d", e.Epoch, holder, e.Node)
		}
		holders[e.Epoch] = e.Node
	}
	return nil
}

// checkElections finds a node that won a lower epoch than it had before. Between nodes the order of
// the events proves nothing, since one may be paused before it writes its own: see harness.CheckFenced.
func checkElections(events []trace.Event) error {
	last := map[int32]int64{}
	for _, e := range trace.Only(trace.Elected, events) {
		if e.Epoch < last[e.Node] {
			return fmt.Errorf("node %d won epoch %d after epoch %d", e.Node, e.Epoch, last[e.Node])
		}
		last[e.Node] = e.Epoch
	}
	return nil
}
