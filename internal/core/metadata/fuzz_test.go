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
	creation = appendBroker(appendCluster(nil, Cluster{ID: "c", LastBrokerEpoch: 1}), Broker{ID: 1, Epoch: 1, Addr: "a"})
	creation = appendPartition(appendPartition(appendID(appendTopic(creation, r), kindUse, r.ID), 0, &p), 0, &p)
	r.Count = 2
	creation = appendTopic(creation, r)

	changes = appendLeadership(appendID(nil, kindUse, r.ID), 1, &Leadership{ISR: 2, LeaderPlace: 1})
	changes = appendPartition(appendID(changes, kindUse, r.ID), 0, &Partition{Replicas: []BrokerID{1, 2, 3}, Leadership: Leadership{ISR: 1}})
	r.Count = 0
	changes = appendTopic(appendTombstone(changes, Tombstone{Seq: 1, ID: r.ID}), r)
	changes = appendID(append(appendID(changes, kindDrop, r.ID), 0, 2), kindTopicGone, r.ID)
	return creation, append(changes, byte(kindBrokerGone), 1)
}

// sealed gives records a valid checksum, so that a fuzzer gets past it.
func sealed(records []byte) []byte { return seal(append([]byte{Format}, records...), 0) }

// frugally runs load, which may allocate only in proportion to its input and to the partitions
// that its topic records announce. It skips inputs that announce many, which are valid but slow.
func frugally(t *testing.T, load func(), inputs ...[]byte) {
	budget := 64 << 10
	for _, records := range inputs {
		budget += 256 * len(records)
		var d decoder
		for d.reset(records); d.next(); {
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
	if partitions != img.Tally().Partitions || again.Tally() != img.Tally() || !bytes.Equal(again.Digest(), img.Digest()) {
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
	// Lengths and counts that promise far more than follows.
	f.Add(appendNumber([]byte{byte(kindCluster)}, 1<<40), []byte{})
	f.Add(append(appendID(nil, kindTopic, TopicID{}), 0, 0, 0, 0xff, 0xff, 0xff, 0xff, 0x07), []byte{})
	f.Add(appendTopic(nil, TopicRecord{Extent: MaxTopicPartitions + 1}), []byte{})
}

func FuzzApply(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, first, second []byte) {
		img := NewImage()
		var err error
		frugally(t, func() {
			if err = img.Apply(sealed(first)); err == nil {
				err = img.Apply(sealed(second))
			}
		}, first, second)
		if err == nil {
			checkWhole(t, img)
		}
	})
}

func FuzzLoad(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, first, second []byte) {
		a, b := sealed(first), sealed(second)
		end := sealed(appendNumber([]byte{byte(kindEnd)}, uint64(chainSum(chainSum(0, a), b))))
		for _, load := range []func(*State) error{
			func(s *State) error {
				return s.Restore(backend.Position{}, SnapshotUpdate(backend.Position{}, [][]byte{a, b, end}).Bytes())
			},
			func(s *State) error {
				return s.Restore(backend.Position{}, SnapshotUpdate(backend.Position{}, [][]byte{first, second}).Bytes())
			},
			func(s *State) error {
				return s.Rebuild(backend.Position{}, func(yield func(backend.Entry, error) bool) {
					_ = yield(backend.Entry{Key: "a", Value: a}, nil) && yield(backend.Entry{Key: "b", Value: b}, nil)
				})
			},
		} {
			s := NewState(0)
			var err error
			frugally(t, func() { err = load(s) }, first, second)
			if err != nil && (!errors.Is(err, backend.ErrUnusable) || !bytes.Equal(s.img.Digest(), NewImage().Digest())) {
				t.Fatalf("a failed load changed the state, or is not marked unusable: %v", err)
			}
			checkWhole(t, s.img)
		}
	})
}
