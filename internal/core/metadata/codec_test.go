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

func TestRandomHistories(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h := drawHistory(t)
		if diff := h.diff(h.img); diff != "" {
			t.Fatalf("the chunks do not say what was written:\n%s", diff)
		}
		checkTallies(t, h.img)

		restored, err := metadata.ReadSnapshot(source(h.img.Snapshot()))
		if err != nil {
			t.Fatal(err)
		}
		h.checkSame(t, "a snapshot", restored)

		rebuilt := metadata.NewState(0)
		order := rapid.Permutation(slices.Sorted(maps.Keys(h.keys))).Draw(t, "order")
		if err := rebuilt.Rebuild(backend.Position{}, entries(h.keys, order)); err != nil {
			t.Fatal(err)
		}
		h.checkSame(t, "the keys, in any order,", imageOf(rebuilt))
	})
}

func (h *history) checkSame(t *rapid.T, what string, img *metadata.Image) {
	if diff := h.diff(img); diff != "" {
		t.Fatalf("%s built another image:\n%s", what, diff)
	}
	if !slices.EqualFunc(img.Snapshot(), h.img.Snapshot(), bytes.Equal) || !bytes.Equal(img.Digest(), h.img.Digest()) {
		t.Fatalf("%s built an image with other bytes", what)
	}
	if img.Unsettled() != h.img.Unsettled() || img.LastTombstone() != h.img.LastTombstone() {
		t.Fatalf("%s lost a marker or a tombstone", what)
	}
	checkTallies(t, img)
}

func checkTallies(t *rapid.T, img *metadata.Image) {
	one := map[bool]int{true: 1}
	var total metadata.Tally
	for topic := range img.Topics() {
		var own metadata.Tally
		for _, p := range topic.Partitions() {
			for _, tally := range []*metadata.Tally{&own, &total} {
				tally.Partitions++
				tally.Offline += one[p.Leader() == metadata.NoLeader]
				tally.UnderReplicated += one[len(p.Brokers(p.ISR)) < len(p.Replicas)]
				tally.Imbalanced += one[p.Leader() != p.Replicas[0]]
				tally.Reassigning += one[p.Moving()]
			}
		}
		if topic.Tally() != own {
			t.Fatalf("topic %s tallies %+v, and a recount %+v", topic.Name, topic.Tally(), own)
		}
	}
	if img.Tally() != total {
		t.Fatalf("the image tallies %+v, and a recount %+v", img.Tally(), total)
	}
}

func TestAnyDamageToAChunkIsDetected(t *testing.T) {
	chunk := bulk(metadata.NewImage(), 1).Chunks()[0]
	for i := range chunk {
		flipped := slices.Clone(chunk)
		flipped[i] ^= 1 << (i % 8)
		for _, damaged := range [][]byte{flipped, chunk[:i]} {
			img := metadata.NewImage()
			if err := img.Apply(damaged); err == nil || !strings.Contains(err.Error(), "truncated") || len(img.PendingTopics()) > 0 {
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

// wide returns an image of few partitions that needs several chunks, and the keys that hold it.
func wide(t *testing.T) (*metadata.Image, map[string][]byte) {
	img, keys := metadata.NewImage(), map[string][]byte{}
	b := metadata.NewBatch(img)
	p := metadata.Partition{Leadership: metadata.Leadership{ISR: 1 << 63, LeaderPlace: 63, LeaderEpoch: 1 << 30, PartitionEpoch: 1 << 30}}
	p.Adding, p.Removing = 1<<63, 1<<63
	for id := range int32(metadata.MaxReplicas) {
		p.Replicas = append(p.Replicas, 1<<30+id)
	}
	for n := range byte(3) {
		r := metadata.TopicRecord{ID: metadata.TopicID{n}, Name: string('a' + rune(n)), Extent: 1000, Configs: map[string]string{"k": strings.Repeat("v", 200<<10)}}
		b.SetTopic(r)
		b.Barrier()
		for i := range r.Extent {
			b.SetPartition(&r.ID, i, &p)
		}
		b.Barrier()
		r.Count = r.Extent
		b.SetTopic(r)
	}
	for group := range b.Groups() {
		store(keys, group)
	}
	applyAll(t, img, b.Chunks())
	return img, keys
}

func TestLargestRecordsSplitIntoChunksThatFitAndAgreeWithTheKeys(t *testing.T) {
	img, keys := wide(t)
	snapshot := img.Snapshot()
	if len(snapshot) < 4 || slices.ContainsFunc(snapshot, func(c []byte) bool { return len(c) > backend.MaxChunkBytes }) {
		t.Fatalf("the snapshot has %d chunks, or one that is too large", len(snapshot))
	}
	restored, rebuilt := metadata.NewState(0), metadata.NewState(0)
	if err := errors.Join(restored.Restore(backend.Position{}, source(snapshot)), rebuilt.Rebuild(backend.Position{}, entries(keys, nil))); err != nil {
		t.Fatal(err)
	}
	for _, s := range []*metadata.State{restored, rebuilt} {
		if got := imageOf(s); got.Tally().Partitions != 3000 || !bytes.Equal(got.Digest(), img.Digest()) {
			t.Errorf("another image came back, with %+v", got.Tally())
		}
	}
}

func inFormat(format byte, chunk []byte) []byte {
	body := append([]byte{format}, chunk[1:len(chunk)-crc32.Size]...)
	return binary.LittleEndian.AppendUint32(body, crc32.Checksum(body, crc32.MakeTable(crc32.Castagnoli)))
}

// checkRefused loads bad bytes over a good image, which must be left as it was.
func checkRefused(t *testing.T, want string, load func(*metadata.State) error) {
	t.Helper()
	s, at := metadata.NewState(0), backend.Position{Epoch: 1, Seq: 1}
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
	img, _ := wide(t)
	good := img.Snapshot()
	last := len(good) - 1
	with := func(i int, chunks ...[]byte) [][]byte { return slices.Concat(good[:i], chunks, good[i+1:]) }
	corrupt := slices.Clone(good[1])
	corrupt[100]++
	for name, c := range map[string]struct {
		chunks [][]byte
		want   string
	}{
		"Empty":            {nil, "truncated"},
		"WithoutItsEnd":    {good[:last], "truncated"},
		"WithoutItsTail":   {with(last - 1), "missing or out of order"},
		"WithoutItsStart":  {good[1:], "snapshot chunk"},
		"ChunkCutShort":    {with(1, good[1][:1000]), "chunk 2: a chunk is corrupt or truncated"},
		"ChunkCorrupt":     {with(1, corrupt), "chunk 2: a chunk is corrupt"},
		"ChunkRepeated":    {with(0, good[0], good[0]), "missing or out of order"},
		"ChunksSwapped":    {slices.Concat([][]byte{good[1], good[0]}, good[2:]), "snapshot chunk"},
		"ChunkAfterTheEnd": {with(last, good[last], good[0]), "follows the end"},
		"EndOfAnother":     {with(last, metadata.NewImage().Snapshot()[1]), "missing or out of order"},
		"NewerFormat":      {with(0, inFormat(metadata.Format+1, good[0])), "use a newer kctl"},
	} {
		t.Run(name, func(t *testing.T) {
			checkRefused(t, c.want, func(s *metadata.State) error { return s.Restore(backend.Position{Epoch: 2}, source(c.chunks)) })
		})
	}
}

func TestBadKeysAreNamedAndNeverHalfLoaded(t *testing.T) {
	good := map[string][]byte{}
	for group := range bulk(metadata.NewImage(), 1).Groups() {
		store(good, group)
	}
	id := metadata.TopicID{1}.String()
	topic, partition := "t"+id, "p"+id+"_7"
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
			store(keys, slices.Values([]backend.Entry{{Key: c.key, Value: c.value}}))
			checkRefused(t, c.want, func(s *metadata.State) error { return s.Rebuild(backend.Position{Epoch: 2}, entries(keys, nil)) })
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
	if t.Logf("%d bytes a partition", each); each > 64 || each < 12 || img.Tally().Partitions != topics*100 {
		t.Errorf("%d partitions take %d bytes each", img.Tally().Partitions, each)
	}
}

// KAFKA-14735
func TestApplyingAChangeCostsTheSameInAnyImage(t *testing.T) {
	allocated := func(topics int) uint64 {
		s, at := metadata.NewState(0), backend.Position{}
		applyAll(t, imageOf(s), bulk(imageOf(s), topics).Chunks())
		b := metadata.NewBatch(imageOf(s))
		b.SetLeadership(&metadata.TopicID{1}, 5, &metadata.Leadership{ISR: 3, PartitionEpoch: 1})
		b.SetTopic(imageOf(s).Topic("topic-0").TopicRecord)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		for ; at.Seq < 200; at.Seq++ {
			if err := s.Apply(at, b.Chunks()[0]); err != nil {
				t.Fatal(err)
			}
		}
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	if small, large := allocated(1), allocated(300); large > 2*small {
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
