package metadata_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"maps"
	"runtime"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/metadata"
)

func TestChunksSnapshotsAndKeysAllBuildTheSameImage(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := drawSample(t)
		s.check(t, "the chunks", s.img)

		restored, err := metadata.ReadSnapshot(source(s.img.Snapshot()))
		must(t, err)
		s.check(t, "a snapshot", restored)

		rebuilt := metadata.NewState(0)
		order := rapid.Permutation(slices.Sorted(maps.Keys(s.keys))).Draw(t, "order")
		must(t, rebuilt.Rebuild(backend.Position{}, entriesInOrder(s.keys, order)))
		s.check(t, "the keys, in any order,", imageOf(rebuilt))
	})
}

func (s *sample) check(t *rapid.T, what string, img *metadata.Image) {
	if diff := s.want.diff(img); diff != "" {
		t.Fatalf("%s built another image than was written:\n%s", what, diff)
	}
	if !slices.EqualFunc(img.Snapshot(), s.img.Snapshot(), bytes.Equal) || !bytes.Equal(img.Digest(), s.img.Digest()) {
		t.Fatalf("%s built an image with other bytes", what)
	}
	if img.Unsettled() != s.img.Unsettled() || img.LastTombstone() != s.img.LastTombstone() {
		t.Fatalf("%s lost a pending operation or a tombstone", what)
	}
	checkTallies(t, img)
}

func checkTallies(t *rapid.T, img *metadata.Image) {
	var total metadata.Tally
	for topic := range img.Topics() {
		var own metadata.Tally
		for _, p := range topic.Partitions() {
			recount(&own, p)
			recount(&total, p)
		}
		if topic.Tally() != own {
			t.Fatalf("topic %s tallies %+v, and a recount %+v", topic.Name, topic.Tally(), own)
		}
	}
	if img.Tally() != total {
		t.Fatalf("the image tallies %+v, and a recount %+v", img.Tally(), total)
	}
}

func recount(tally *metadata.Tally, p *metadata.Partition) {
	tally.Partitions++
	if p.Leader() == metadata.NoLeader {
		tally.Offline++
	}
	if len(p.Brokers(p.ISR)) < len(p.Replicas) {
		tally.UnderReplicated++
	}
	if p.Leader() != p.Replicas[0] {
		tally.Imbalanced++
	}
	if p.Moving() {
		tally.Reassigning++
	}
}

func TestAnyDamageToAChunkIsDetected(t *testing.T) {
	chunk := bulk(metadata.NewImage(), 1).Chunks()[0]
	for i := range chunk {
		flipped := slices.Clone(chunk)
		flipped[i] ^= 1 << (i % 8)
		for _, damaged := range [][]byte{flipped, chunk[:i]} {
			img := metadata.NewImage()
			err := img.Apply(damaged)
			if err == nil || !strings.Contains(err.Error(), "truncated") || len(img.PendingTopics()) > 0 {
				t.Fatalf("damage at byte %d gave %v", i, err)
			}
		}
	}
}

func applyAll(t *testing.T, img *metadata.Image, chunks [][]byte) {
	t.Helper()
	for _, chunk := range chunks {
		if len(chunk) > backend.MaxChunkBytes {
			t.Fatalf("a chunk has %d bytes", len(chunk))
		}
		if err := img.Apply(chunk); err != nil {
			t.Fatal(err)
		}
	}
}

// largestPartition returns a partition whose record is as long as any can be.
func largestPartition() *metadata.Partition {
	last := metadata.Only(metadata.MaxReplicas - 1)
	p := &metadata.Partition{
		Leadership: metadata.Leadership{
			ISR:            last,
			LeaderPlace:    metadata.MaxReplicas - 1,
			LeaderEpoch:    1 << 30,
			PartitionEpoch: 1 << 30,
		},
		Move: metadata.Move{Adding: last, Removing: last},
	}
	for id := range int32(metadata.MaxReplicas) {
		p.Replicas = append(p.Replicas, 1<<30+id)
	}
	return p
}

// largeRecords returns an image of only 3,000 partitions that needs several chunks, and the keys that hold it.
func largeRecords(t *testing.T) (*metadata.Image, map[string][]byte) {
	img := metadata.NewImage()
	b := metadata.NewBatch(img)
	p := largestPartition()
	for n, name := range []string{"a", "b", "c"} {
		r := metadata.TopicRecord{
			ID:      metadata.TopicID{byte(n)},
			Name:    name,
			Extent:  1000,
			Configs: map[string]string{"k": strings.Repeat("v", 200<<10)},
		}
		b.SetTopic(r)
		b.Barrier()
		for i := range r.Extent {
			b.SetPartition(&r.ID, i, p)
		}
		b.Barrier()
		r.Count = r.Extent
		b.SetTopic(r)
	}

	keys := map[string][]byte{}
	storeKeys(keys, b)
	applyAll(t, img, b.Chunks())
	return img, keys
}

func TestLargestRecordsSplitIntoChunksThatFitAndAgreeWithTheKeys(t *testing.T) {
	img, keys := largeRecords(t)
	snapshot := img.Snapshot()
	if len(snapshot) < 4 {
		t.Fatalf("the snapshot has only %d chunks", len(snapshot))
	}
	for _, chunk := range snapshot {
		if len(chunk) > backend.MaxChunkBytes {
			t.Fatalf("a chunk of the snapshot has %d bytes", len(chunk))
		}
	}

	restored := metadata.NewState(0)
	must(t, restored.Restore(backend.Position{}, source(snapshot)))
	rebuilt := metadata.NewState(0)
	must(t, rebuilt.Rebuild(backend.Position{}, entries(keys)))

	for _, got := range []*metadata.Image{imageOf(restored), imageOf(rebuilt)} {
		if got.Tally().Partitions != 3000 || !bytes.Equal(got.Digest(), img.Digest()) {
			t.Errorf("another image came back, with %+v", got.Tally())
		}
	}
}

// inFormat returns a chunk with another version byte, and a checksum to match.
func inFormat(format byte, chunk []byte) []byte {
	body := append([]byte{format}, chunk[1:len(chunk)-crc32.Size]...)
	return binary.LittleEndian.AppendUint32(body, crc32.Checksum(body, crc32.MakeTable(crc32.Castagnoli)))
}

// checkRefused loads bad bytes over a good image, which must be left as it was.
func checkRefused(t *testing.T, want string, load func(*metadata.State) error) {
	t.Helper()
	s := metadata.NewState(0)
	at := backend.Position{Epoch: 1, Seq: 1}
	if err := s.Apply(at, bulk(imageOf(s), 1).Chunks()[0]); err != nil {
		t.Fatal(err)
	}
	before := imageOf(s).Digest()

	if err := load(s); !errors.Is(err, backend.ErrUnusable) || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want unusable data and %q", err, want)
	}
	if s.Position() != at || !bytes.Equal(imageOf(s).Digest(), before) {
		t.Error("the state changed")
	}
}

func TestBadSnapshotIsNamedAndNeverHalfLoaded(t *testing.T) {
	img, _ := largeRecords(t)
	good := img.Snapshot()
	last := len(good) - 1
	replacing := func(i int, chunks ...[]byte) [][]byte { return slices.Concat(good[:i], chunks, good[i+1:]) }
	corrupt := slices.Clone(good[1])
	corrupt[100]++

	for name, c := range map[string]struct {
		chunks [][]byte
		want   string
	}{
		"Empty":            {nil, "truncated"},
		"WithoutItsEnd":    {good[:last], "truncated"},
		"WithoutItsTail":   {replacing(last - 1), "missing or out of order"},
		"WithoutItsStart":  {good[1:], "snapshot chunk"},
		"ChunkCutShort":    {replacing(1, good[1][:1000]), "chunk 2: a chunk is corrupt or truncated"},
		"ChunkCorrupt":     {replacing(1, corrupt), "chunk 2: a chunk is corrupt"},
		"ChunkRepeated":    {replacing(0, good[0], good[0]), "missing or out of order"},
		"ChunksSwapped":    {slices.Concat([][]byte{good[1], good[0]}, good[2:]), "snapshot chunk"},
		"ChunkAfterTheEnd": {replacing(last, good[last], good[0]), "follows the end"},
		"EndOfAnother":     {replacing(last, metadata.NewImage().Snapshot()[1]), "missing or out of order"},
		"NewerFormat":      {replacing(0, inFormat(metadata.Format+1, good[0])), "use a newer kctl"},
	} {
		t.Run(name, func(t *testing.T) {
			checkRefused(t, c.want, func(s *metadata.State) error {
				return s.Restore(backend.Position{Epoch: 2}, source(c.chunks))
			})
		})
	}
}

func TestBadKeysAreNamedAndNeverHalfLoaded(t *testing.T) {
	good := map[string][]byte{}
	storeKeys(good, bulk(metadata.NewImage(), 1))
	id := metadata.TopicID{1}.String()
	topic := "t" + id
	partition := "p" + id + "_7"

	for name, c := range map[string]struct {
		key   string
		value []byte
		want  string
	}{
		"PartitionMissing": {partition, nil, "partition 7 of topic topic-0 is missing"},
		"TopicMissing":     {topic, nil, id + ", which does not exist"},
		"ValueCutShort":    {partition, good[partition][:9], "key " + partition},
		"NewerFormat":      {topic, inFormat(metadata.Format+1, good[topic]), "use a newer kctl"},
	} {
		t.Run(name, func(t *testing.T) {
			keys := maps.Clone(good)
			keys[c.key] = c.value
			if c.value == nil {
				delete(keys, c.key)
			}
			checkRefused(t, c.want, func(s *metadata.State) error {
				return s.Rebuild(backend.Position{Epoch: 2}, entries(keys))
			})
		})
	}
}

func TestFailingSourceIsNotTakenForBadData(t *testing.T) {
	lost := errors.New("connection lost")
	s := metadata.NewState(0)
	for _, err := range []error{
		s.Restore(backend.Position{}, func(yield func([]byte, error) bool) { yield(nil, lost) }),
		s.Rebuild(backend.Position{}, func(yield func(backend.Entry, error) bool) { yield(backend.Entry{}, lost) }),
	} {
		if !errors.Is(err, lost) || errors.Is(err, backend.ErrUnusable) {
			t.Errorf("got %v", err)
		}
	}
}

func TestImageTakesAtMost64BytesAPartition(t *testing.T) {
	const topics = 500
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}

	before := heap()
	img := metadata.NewImage()
	applyAll(t, img, bulk(img, topics).Chunks())
	each := (heap() - before) / img.Tally().Partitions

	t.Logf("%d bytes a partition", each)
	if each > 64 || each < 12 || img.Tally().Partitions != topics*100 {
		t.Errorf("%d partitions take %d bytes each", img.Tally().Partitions, each)
	}
}

// KAFKA-14735
func TestApplyingAChangeCostsTheSameInAnyImage(t *testing.T) {
	allocated := func(topics int) uint64 {
		s := metadata.NewState(0)
		applyAll(t, imageOf(s), bulk(imageOf(s), topics).Chunks())
		b := metadata.NewBatch(imageOf(s))
		b.SetLeadership(&metadata.TopicID{1}, 5, &metadata.Leadership{ISR: 3, PartitionEpoch: 1})
		b.SetTopic(imageOf(s).Topic("topic-0").TopicRecord)

		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		for seq := range int64(200) {
			if err := s.Apply(backend.Position{Seq: seq}, b.Chunks()[0]); err != nil {
				t.Fatal(err)
			}
		}
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}

	small := allocated(1)
	large := allocated(300)
	if large > 2*small {
		t.Errorf("the same changes allocate %d bytes beside one topic, and %d beside 300", small, large)
	}
}

func TestOnlyTheLatestDeletionsAreRemembered(t *testing.T) {
	id := func(seq int64) metadata.TopicID { return metadata.TopicID{byte(seq), byte(seq >> 8)} }
	img := metadata.NewImage()
	b := metadata.NewBatch(img)
	for seq := int64(1); seq <= metadata.MaxTombstones+1; seq++ {
		b.SetTombstone(metadata.Tombstone{Seq: seq, ID: id(seq)})
	}
	applyAll(t, img, b.Chunks())
	if img.Deleted(id(1)) || !img.Deleted(id(2)) || !img.Deleted(id(metadata.MaxTombstones+1)) {
		t.Error("the newest tombstone did not replace just the oldest")
	}
}
