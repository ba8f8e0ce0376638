package metadata

import (
	"bytes"
	"errors"
	"maps"
	"runtime"
	"testing"

	"github.com/kctl/kctl/backend"
)

// seedRecords returns records of every kind, without a version or a checksum.
func seedRecords() (creation, changes []byte) {
	r := TopicRecord{ID: TopicID{1}, Name: "a.b", Extent: 2, Configs: map[string]string{"k": "v"}}
	p := Partition{Replicas: []BrokerID{1, 300}, Leadership: Leadership{ISR: 3}, Move: Move{Adding: 2}}
	creation = appendCluster(creation, Cluster{ID: "c", LastBrokerEpoch: 1})
	creation = appendBroker(creation, Broker{ID: 1, Epoch: 1, Addr: "a"})
	creation = appendTopic(creation, r)
	creation = appendID(creation, kindUse, r.ID)
	creation = appendPartition(creation, 0, &p)
	creation = appendPartition(creation, 0, &p)
	r.Count = 2
	creation = appendTopic(creation, r)

	changes = appendID(changes, kindUse, r.ID)
	changes = appendLeadership(changes, 1, &Leadership{ISR: 2, LeaderPlace: 1})
	changes = appendID(changes, kindUse, r.ID)
	changes = appendPartition(changes, 0, &Partition{Replicas: []BrokerID{1, 2, 3}, Leadership: Leadership{ISR: 1}})
	r.Count = 0
	changes = appendTombstone(changes, Tombstone{Seq: 1, ID: r.ID})
	changes = appendTopic(changes, r)
	changes = appendDrop(changes, r)
	changes = appendID(changes, kindTopicGone, r.ID)
	changes = appendBrokerGone(changes, 1)
	return creation, changes
}

// sealed gives records a valid checksum, so that a fuzzer gets past it.
func sealed(records []byte) []byte { return seal(append([]byte{Format}, records...), 0) }

// withinBudget runs load, which may allocate only in proportion to its input and to the partitions
// that its topic records announce. It skips inputs that announce many, which are valid but slow.
func withinBudget(t *testing.T, load func(), inputs ...[]byte) {
	budget := 64 << 10
	for _, records := range inputs {
		budget += 256 * len(records)
		var d decoder
		d.reset(records)
		for d.next() {
			if d.kind == kindTopic {
				budget += 256 * int(d.topic.Extent)
			}
		}
	}
	if budget > 16<<20 {
		t.Skip()
	}

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	load()
	runtime.ReadMemStats(&after)
	// The slack is for the fuzzer's own goroutines.
	if used := int(after.TotalAlloc - before.TotalAlloc); used > budget+4<<20 {
		t.Fatalf("allocated %d bytes, with a budget of %d", used, budget)
	}
}

// checkWhole reads all of an image that took the fuzzer's bytes, and sends it through a snapshot.
func checkWhole(t *testing.T, img *Image) {
	partitions := 0
	leaders := map[BrokerID]int{}
	for topic := range img.Topics() {
		for _, p := range topic.Partitions() {
			partitions++
			leaders[p.Leader()]++
			if p.Leader() != NoLeader && !p.ISR.Has(int(p.LeaderPlace)) {
				t.Fatalf("%+v is led from outside its ISR", p)
			}
		}
	}
	if counted := maps.Collect(img.Leaders()); !maps.Equal(counted, leaders) {
		t.Fatalf("the leaders are counted as %v, and are %v", counted, leaders)
	}

	again, err := ReadSnapshot(SnapshotUpdate(backend.Position{}, img.Snapshot()).Bytes())
	if err != nil {
		t.Fatal(err)
	}
	if !bytes.Equal(again.Digest(), img.Digest()) {
		t.Fatal("a snapshot gives another image")
	}
	if partitions != img.Tally().Partitions || again.Tally() != img.Tally() {
		t.Fatalf("%d partitions tally as %+v, and after a snapshot as %+v", partitions, img.Tally(), again.Tally())
	}
}

func addSeeds(f *testing.F) {
	creation, changes := seedRecords()
	f.Add(creation, changes)
	f.Add(creation, creation)
	f.Add(changes, creation)
	for n := range changes {
		f.Add(creation, changes[:n])
	}

	// These have lengths and counts that promise far more than follows.
	f.Add(appendNumber([]byte{byte(kindCluster)}, 1<<40), []byte{})
	f.Add(append(appendID(nil, kindTopic, TopicID{}), 0, 0, 0, 0xff, 0xff, 0xff, 0xff, 0x07), []byte{})
	f.Add(appendTopic(nil, TopicRecord{Extent: MaxTopicPartitions + 1}), []byte{})
}

func FuzzApply(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, first, second []byte) {
		img := NewImage()
		var err error
		withinBudget(t, func() {
			for _, records := range [][]byte{first, second} {
				err = img.Apply(sealed(records))
				if err != nil {
					return
				}
			}
		}, first, second)
		if err == nil {
			checkWhole(t, img)
		}
	})
}

func restoreFrom(chunks ...[]byte) func(*State) error {
	return func(s *State) error {
		return s.Restore(backend.Position{}, SnapshotUpdate(backend.Position{}, chunks).Bytes())
	}
}

func rebuildFrom(values ...[]byte) func(*State) error {
	entries := func(yield func(backend.Entry, error) bool) {
		for _, value := range values {
			if !yield(backend.Entry{Key: "k", Value: value}, nil) {
				return
			}
		}
	}
	return func(s *State) error { return s.Rebuild(backend.Position{}, entries) }
}

func FuzzLoad(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, first, second []byte) {
		chunks := [][]byte{sealed(first), sealed(second)}
		loads := []func(*State) error{
			restoreFrom(chunks[0], chunks[1], endChunk(chunks)),
			restoreFrom(first, second),
			rebuildFrom(chunks...),
		}
		for _, load := range loads {
			s := NewState(0)
			var err error
			withinBudget(t, func() { err = load(s) }, first, second)
			if err != nil && !errors.Is(err, backend.ErrUnusable) {
				t.Fatalf("a failed load is not marked unusable: %v", err)
			}
			if err != nil && !bytes.Equal(s.img.Digest(), NewImage().Digest()) {
				t.Fatalf("a failed load changed the state: %v", err)
			}
			checkWhole(t, s.img)
		}
	})
}
