package metadata_test

import (
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/metadata"
)

// A model is what clients can see of an image, in plain maps and slices.
type model struct {
	Cluster metadata.Cluster
	Brokers map[metadata.BrokerID]metadata.Broker
	Topics  map[string]modelTopic
}

type modelTopic struct {
	Record     metadata.TopicRecord
	Partitions []metadata.Partition
}

func modelOf(img *metadata.Image) model {
	m := model{
		Cluster: img.Cluster(),
		Brokers: map[metadata.BrokerID]metadata.Broker{},
		Topics:  map[string]modelTopic{},
	}
	for _, b := range img.Brokers() {
		m.Brokers[b.ID] = b
	}
	for t := range img.Topics() {
		topic := modelTopic{Record: t.TopicRecord}
		for _, p := range t.Partitions() {
			own := *p
			own.Replicas = slices.Clone(p.Replicas)
			topic.Partitions = append(topic.Partitions, own)
		}
		m.Topics[t.Name] = topic
	}
	return m
}

func (m model) diff(img *metadata.Image) string {
	return cmp.Diff(m, modelOf(img), cmpopts.EquateEmpty())
}

// A sample is a series of random batches, and all that they should and do lead to.
type sample struct {
	want model
	img  *metadata.Image

	// The batches are kept in both forms in which a store may hold them.
	chunks [][]byte
	keys   map[string][]byte

	// topicChanges keeps the ids of topics and the numbers of tombstones apart.
	topicChanges int64
}

func drawSample(t *rapid.T) *sample {
	s := &sample{img: metadata.NewImage(), keys: map[string][]byte{}}
	s.want = modelOf(s.img)
	for range rapid.IntRange(1, 12).Draw(t, "batches") {
		b := metadata.NewBatch(s.img)
		s.changeBroker(t, b)
		for _, name := range []string{"a", "b.c", "long-name_3"} {
			if rapid.Bool().Draw(t, "touch") {
				s.changeTopic(t, b, name)
			}
		}

		storeKeys(s.keys, b)
		for _, chunk := range b.Chunks() {
			must(t, s.img.Apply(chunk))
			s.chunks = append(s.chunks, chunk)
		}
	}
	return s
}

// storeKeys does with a batch what a store of keys does.
func storeKeys(keys map[string][]byte, b *metadata.Batch) {
	for group := range b.Groups() {
		for e := range group {
			if e.Value == nil {
				delete(keys, e.Key)
			} else {
				keys[e.Key] = e.Value
			}
		}
	}
}

func (s *sample) changeBroker(t *rapid.T, b *metadata.Batch) {
	epoch := rapid.Int64Min(0).Draw(t, "epoch")
	s.want.Cluster = metadata.Cluster{ID: rapid.String().Draw(t, "cluster"), LastBrokerEpoch: epoch}
	b.SetCluster(s.want.Cluster)

	id := rapid.SampledFrom([]int32{0, 1, 200, math.MaxInt32}).Draw(t, "broker")
	if rapid.IntRange(0, 3).Draw(t, "remove") == 0 {
		delete(s.want.Brokers, id)
		b.RemoveBroker(id)
		return
	}
	s.want.Brokers[id] = metadata.Broker{
		ID:          id,
		Epoch:       epoch,
		Incarnation: rapid.Uint64().Draw(t, "incarnation"),
		Addr:        rapid.String().Draw(t, "addr"),
		KafkaAddr:   "kafka",
		Rack:        rapid.String().Draw(t, "rack"),
		Fenced:      rapid.Bool().Draw(t, "fenced"),
		Draining:    rapid.Bool().Draw(t, "draining"),
		Pending:     metadata.Operation(rapid.IntRange(0, int(metadata.Unregistering)).Draw(t, "pending")),
	}
	b.SetBroker(s.want.Brokers[id])
}

func (s *sample) changeTopic(t *rapid.T, b *metadata.Batch, name string) {
	s.topicChanges++
	topic, exists := s.want.Topics[name]
	changes := []string{"delete", "grow", "elect", "replace", "replace", "replace"}
	change := rapid.SampledFrom(changes).Draw(t, "change")

	switch {
	case !exists:
		topic.Record = metadata.TopicRecord{
			ID:      metadata.TopicID{0: rapid.Byte().Draw(t, "id"), 15: byte(s.topicChanges)},
			Name:    name,
			Configs: rapid.MapOfN(rapid.String(), rapid.String(), 0, 3).Draw(t, "configs"),
		}
		topic.grow(t, b)
	case topic.Record.Extent > topic.Record.Count:
		topic.abortGrowth(b)
	case change == "delete":
		// The numbers are far apart, so that some tombstones replace others.
		b.SetTombstone(metadata.Tombstone{Seq: s.topicChanges * 300, ID: topic.Record.ID})
		topic.remove(b)
		delete(s.want.Topics, name)
		return
	case change == "grow" && rapid.Bool().Draw(t, "abandon"):
		topic.growHalfWay(t, b)
	case change == "grow":
		topic.grow(t, b)
	case change == "elect":
		for _, i := range topic.drawIndexes(t) {
			p := &topic.Partitions[i]
			p.Leadership = drawLeadership(t, len(p.Replicas))
			b.SetLeadership(&topic.Record.ID, i, &p.Leadership)
		}
	default:
		for _, i := range topic.drawIndexes(t) {
			topic.Partitions[i] = drawPartition(t)
			b.SetPartition(&topic.Record.ID, i, &topic.Partitions[i])
		}
	}
	s.want.Topics[name] = topic
}

func (topic *modelTopic) drawIndexes(t *rapid.T) []int32 {
	return rapid.SliceOfDistinct(rapid.Int32Range(0, topic.Record.Count-1), rapid.ID).Draw(t, "partitions")
}

// extend makes room for hidden partitions.
func (topic *modelTopic) extend(t *rapid.T, b *metadata.Batch) {
	topic.Record.Extent += rapid.Int32Range(1, 5).Draw(t, "added")
	b.SetTopic(topic.Record)
	b.Barrier()
}

func (topic *modelTopic) grow(t *rapid.T, b *metadata.Batch) {
	topic.extend(t, b)
	r := &topic.Record
	for i := r.Count; i < r.Extent; i++ {
		p := drawPartition(t)
		topic.Partitions = append(topic.Partitions, p)
		b.SetPartition(&r.ID, i, &p)
	}
	b.Barrier()
	r.Count = r.Extent
	b.SetTopic(*r)
}

// growHalfWay writes only some of the new partitions, and leaves them hidden.
func (topic *modelTopic) growHalfWay(t *rapid.T, b *metadata.Batch) {
	topic.extend(t, b)
	r := &topic.Record
	for i := r.Count; i < r.Extent; i++ {
		if rapid.Bool().Draw(t, "lands") {
			p := drawPartition(t)
			b.SetPartition(&r.ID, i, &p)
		}
	}
	b.Barrier()
}

func (topic *modelTopic) abortGrowth(b *metadata.Batch) {
	b.DropHidden(topic.Record)
	b.Barrier()
	topic.Record.Extent = topic.Record.Count
	b.SetTopic(topic.Record)
}

func (topic *modelTopic) remove(b *metadata.Batch) {
	topic.Record.Count = 0
	b.SetTopic(topic.Record)
	b.Barrier()
	b.DropHidden(topic.Record)
	b.Barrier()
	b.RemoveTopic(topic.Record.ID)
}

func drawPartition(t *rapid.T) metadata.Partition {
	n := rapid.SampledFrom([]int{1, 2, 3, 3, 5, metadata.MaxReplicas}).Draw(t, "replicas")
	p := metadata.Partition{Leadership: drawLeadership(t, n)}
	first := rapid.Int32Range(0, math.MaxInt32-metadata.MaxReplicas).Draw(t, "first")
	for i := range int32(n) {
		p.Replicas = append(p.Replicas, first+i)
	}
	if rapid.Bool().Draw(t, "moving") {
		p.Adding = metadata.Set(rapid.Uint64().Draw(t, "adding")) & p.All()
		p.Removing = metadata.Set(rapid.Uint64().Draw(t, "removing")) & p.All() &^ p.Adding
	}
	return p
}

func drawLeadership(t *rapid.T, replicas int) metadata.Leadership {
	leader := rapid.IntRange(metadata.NoLeader, replicas-1).Draw(t, "leader")
	isr := metadata.Set(rapid.Uint64().Draw(t, "isr")) & metadata.FirstN(replicas)
	// An ISR holds the leader, and is never empty.
	isr |= metadata.Only(max(leader, 0))
	return metadata.Leadership{
		ISR:            isr,
		LeaderPlace:    int8(leader),
		LeaderEpoch:    rapid.Int32Min(0).Draw(t, "leader epoch"),
		PartitionEpoch: rapid.Int32Min(0).Draw(t, "partition epoch"),
	}
}

// entries yields the keys of a store, sorted.
func entries(keys map[string][]byte) iter.Seq2[backend.Entry, error] {
	return entriesInOrder(keys, slices.Sorted(maps.Keys(keys)))
}

func entriesInOrder(keys map[string][]byte, order []string) iter.Seq2[backend.Entry, error] {
	return func(yield func(backend.Entry, error) bool) {
		for _, key := range order {
			if !yield(backend.Entry{Key: key, Value: keys[key]}, nil) {
				return
			}
		}
	}
}

// source yields the chunks of a snapshot.
func source(chunks [][]byte) iter.Seq2[[]byte, error] {
	return metadata.SnapshotUpdate(backend.Position{}, chunks).Bytes()
}

func imageOf(s *metadata.State) *metadata.Image {
	var image *metadata.Image
	s.Read(func(img *metadata.Image, _ backend.Position) { image = img })
	return image
}

// A fataler is a test, or one run of a property.
type fataler interface {
	Helper()
	Fatal(args ...any)
}

func must(t fataler, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// bulk returns a batch that creates topics of 100 partitions with 3 replicas.
func bulk(img *metadata.Image, topics int) *metadata.Batch {
	b := metadata.NewBatch(img)
	for n := range topics {
		id := metadata.TopicID{1, byte(n), byte(n >> 8)}
		r := metadata.TopicRecord{ID: id, Name: fmt.Sprint("topic-", n), Extent: 100}
		b.SetTopic(r)
		b.Barrier()
		for i := range r.Extent {
			p := metadata.Partition{
				Replicas:   []int32{1000 + i%5, 1000 + (i+1)%5, 1000 + (i+2)%5},
				Leadership: metadata.Leadership{ISR: metadata.FirstN(3)},
			}
			b.SetPartition(&r.ID, i, &p)
		}
		b.Barrier()
		r.Count = r.Extent
		b.SetTopic(r)
	}
	return b
}
