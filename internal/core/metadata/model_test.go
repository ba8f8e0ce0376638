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
	m := model{Cluster: img.Cluster(), Brokers: map[metadata.BrokerID]metadata.Broker{}, Topics: map[string]modelTopic{}}
	for _, b := range img.Brokers() {
		m.Brokers[b.ID] = b
	}
	for t := range img.Topics() {
		topic := modelTopic{Record: t.TopicRecord}
		for _, p := range t.Partitions() {
			topic.Partitions = append(topic.Partitions, metadata.Partition{Replicas: slices.Clone(p.Replicas), Leadership: p.Leadership, Move: p.Move})
		}
		m.Topics[t.Name] = topic
	}
	return m
}

func (m model) diff(img *metadata.Image) string {
	return cmp.Diff(m, modelOf(img), cmpopts.EquateEmpty())
}

// A history is random batches, kept in both views, and the image that they have built.
type history struct {
	model
	img    *metadata.Image
	chunks [][]byte
	keys   map[string][]byte
	serial int64
}

func drawHistory(t *rapid.T) *history {
	h := &history{img: metadata.NewImage(), keys: map[string][]byte{}}
	h.model = modelOf(h.img)
	for range rapid.IntRange(1, 12).Draw(t, "batches") {
		b := metadata.NewBatch(h.img)
		h.changeBrokers(t, b)
		for _, name := range []string{"a", "b.c", "long-name_3"} {
			if rapid.Bool().Draw(t, "touch") {
				h.changeTopic(t, b, name)
			}
		}
		for group := range b.Groups() {
			store(h.keys, group)
		}
		for _, chunk := range b.Chunks() {
			if err := h.img.Apply(chunk); err != nil {
				t.Fatal(err)
			}
			h.chunks = append(h.chunks, chunk)
		}
	}
	return h
}

func store(keys map[string][]byte, group iter.Seq[backend.Entry]) {
	for e := range group {
		if keys[e.Key] = e.Value; e.Value == nil {
			delete(keys, e.Key)
		}
	}
}

func (h *history) changeBrokers(t *rapid.T, b *metadata.Batch) {
	h.Cluster = metadata.Cluster{ID: rapid.String().Draw(t, "cluster"), LastBrokerEpoch: rapid.Int64Min(0).Draw(t, "epoch")}
	b.SetCluster(h.Cluster)
	id := rapid.SampledFrom([]int32{0, 1, 200, math.MaxInt32}).Draw(t, "broker")
	if rapid.IntRange(0, 3).Draw(t, "remove") == 0 {
		delete(h.Brokers, id)
		b.RemoveBroker(id)
		return
	}
	h.Brokers[id] = metadata.Broker{
		ID: id, Epoch: h.Cluster.LastBrokerEpoch, Incarnation: rapid.Uint64().Draw(t, "incarnation"),
		Addr: rapid.String().Draw(t, "addr"), KafkaAddr: "kafka", Rack: rapid.String().Draw(t, "rack"),
		Fenced: rapid.Bool().Draw(t, "fenced"), Draining: rapid.Bool().Draw(t, "draining"),
		Pending: metadata.Operation(rapid.IntRange(0, int(metadata.Unregistering)).Draw(t, "pending")),
	}
	b.SetBroker(h.Brokers[id])
}

func (h *history) changeTopic(t *rapid.T, b *metadata.Batch, name string) {
	topic, exists := h.Topics[name]
	r := &topic.Record
	h.serial++
	switch choice := rapid.IntRange(0, 5).Draw(t, "change"); {
	case !exists:
		*r = metadata.TopicRecord{
			ID: metadata.TopicID{rapid.Byte().Draw(t, "id"), 15: byte(h.serial)}, Name: name,
			Configs: rapid.MapOfN(rapid.String(), rapid.String(), 0, 3).Draw(t, "configs"),
		}
		grow(t, b, &topic)
	case r.Extent > r.Count:
		b.DropHidden(*r)
		b.Barrier()
		r.Extent = r.Count
		b.SetTopic(*r)
	case choice == 0:
		b.SetTombstone(metadata.Tombstone{Seq: h.serial * 300, ID: r.ID})
		r.Count = 0
		b.SetTopic(*r)
		b.Barrier()
		b.DropHidden(*r)
		b.Barrier()
		b.RemoveTopic(r.ID)
	case choice == 1:
		grow(t, b, &topic)
	default:
		for _, i := range rapid.SliceOfDistinct(rapid.Int32Range(0, r.Count-1), rapid.ID).Draw(t, "partitions") {
			if p := &topic.Partitions[i]; choice == 2 {
				p.Leadership = drawLeadership(t, len(p.Replicas))
				b.SetLeadership(&r.ID, i, &p.Leadership)
			} else {
				*p = drawPartition(t)
				b.SetPartition(&r.ID, i, p)
			}
		}
	}
	if h.Topics[name] = topic; r.Count == 0 {
		delete(h.Topics, name)
	}
}

// grow adds partitions. For a topic that has some, it may leave them hidden, and with holes.
func grow(t *rapid.T, b *metadata.Batch, topic *modelTopic) {
	r := &topic.Record
	abandon := r.Count > 0 && rapid.Bool().Draw(t, "abandon")
	r.Extent += rapid.Int32Range(1, 5).Draw(t, "added")
	b.SetTopic(*r)
	b.Barrier()
	for i := r.Count; i < r.Extent; i++ {
		p := drawPartition(t)
		if !abandon {
			topic.Partitions = append(topic.Partitions, p)
		} else if rapid.Bool().Draw(t, "hole") {
			continue
		}
		b.SetPartition(&r.ID, i, &p)
	}
	if b.Barrier(); !abandon {
		r.Count = r.Extent
		b.SetTopic(*r)
	}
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
	return metadata.Leadership{
		ISR:         metadata.Set(rapid.Uint64().Draw(t, "isr"))&metadata.FirstN(replicas) | metadata.Only(max(leader, 0)),
		LeaderPlace: int8(leader), LeaderEpoch: rapid.Int32Min(0).Draw(t, "leader epoch"), PartitionEpoch: rapid.Int32Min(0).Draw(t, "partition epoch"),
	}
}

func entries(keys map[string][]byte, order []string) iter.Seq2[backend.Entry, error] {
	if order == nil {
		order = slices.Sorted(maps.Keys(keys))
	}
	return func(yield func(backend.Entry, error) bool) {
		for _, key := range order {
			if !yield(backend.Entry{Key: key, Value: keys[key]}, nil) {
				return
			}
		}
	}
}

func source(chunks [][]byte) iter.Seq2[[]byte, error] {
	return metadata.SnapshotUpdate(backend.Position{}, chunks).Bytes()
}

func imageOf(s *metadata.State) (img *metadata.Image) {
	s.Read(func(read *metadata.Image, _ backend.Position) { img = read })
	return img
}

// bulk returns a batch that creates topics of 100 partitions with 3 replicas.
func bulk(img *metadata.Image, topics int) *metadata.Batch {
	b := metadata.NewBatch(img)
	for n := range topics {
		r := metadata.TopicRecord{ID: metadata.TopicID{1, byte(n), byte(n >> 8)}, Name: fmt.Sprint("topic-", n), Extent: 100}
		b.SetTopic(r)
		b.Barrier()
		for i := range r.Extent {
			p := metadata.Partition{Replicas: []int32{1000 + i%5, 1000 + (i+1)%5, 1000 + (i+2)%5}, Leadership: metadata.Leadership{ISR: 7}}
			b.SetPartition(&r.ID, i, &p)
		}
		b.Barrier()
		r.Count = r.Extent
		b.SetTopic(r)
	}
	return b
}
