package metadata

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"hash/crc32"
	"iter"
	"maps"
	"slices"

	"github.com/kctl/kctl/backend"
)

// Snapshot encodes the whole image, pending topics included. Equal images give equal bytes.
func (img *Image) Snapshot() [][]byte { return img.snapshot(img.topics) }

// Excerpt is a snapshot that holds only the named topics, as far as they exist.
func (img *Image) Excerpt(names []string) [][]byte {
	var topics []*Topic
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if t := img.Topic(name); t != nil {
			topics = append(topics, t)
		}
	}
	return img.snapshot(topics)
}

func (img *Image) snapshot(topics []*Topic) [][]byte {
	var w packer
	record := appendCluster(nil, img.cluster)
	w.put(record)
	for _, b := range img.Brokers() {
		record = appendBroker(record[:0], b)
		w.put(record)
	}
	for _, slot := range slices.Sorted(maps.Keys(img.tombstones)) {
		record = appendTombstone(record[:0], img.tombstones[slot])
		w.put(record)
	}
	var p Partition
	for _, t := range sortedByID(slices.Values(topics)) {
		record = appendTopic(record[:0], t.TopicRecord)
		w.put(record)
		for i := range t.Extent {
			if t.read(i, &p); len(p.Replicas) > 0 {
				w.putPartition(&t.ID, i, &p)
			}
		}
	}
	var sum uint32
	for _, chunk := range w.finish() {
		sum = chainSum(sum, chunk)
	}
	end := appendNumber([]byte{Format, byte(kindEnd)}, uint64(sum))
	return append(w.sealed, seal(end, 0))
}

// chainSum folds a chunk's checksum into a snapshot's, which so covers their number and order.
func chainSum(sum uint32, chunk []byte) uint32 {
	return crc32.Update(sum, crc32.IEEETable, chunk[len(chunk)-checksumBytes:])
}

// Digest is equal for equal images.
func (img *Image) Digest() []byte {
	h := sha256.New()
	for _, chunk := range img.Snapshot() {
		h.Write(chunk)
	}
	return h.Sum(nil)
}

// ReadSnapshot builds an image from a snapshot's chunks. It tells bad bytes, for which its error
// wraps backend.ErrUnusable, from a failure of their source, which it returns as it is.
func ReadSnapshot(chunks iter.Seq2[[]byte, error]) (*Image, error) {
	l := newLoader()
	var sum uint32
	ended, n := false, 0
	for chunk, err := range chunks {
		if err != nil {
			return nil, err
		}
		n++
		records, err := openChunk(chunk)
		switch {
		case err != nil:
		case ended:
			err = errors.New("it follows the end")
		case len(records) > 0 && kind(records[0]) == kindEnd:
			ended = true
			if l.d.reset(records); !l.d.next() || l.d.sum != sum {
				err = errors.New("chunks before it are missing or out of order")
			}
		default:
			sum, err = chainSum(sum, chunk), l.add(records)
		}
		if err != nil {
			return nil, unusable(fmt.Sprintf("snapshot chunk %d", n), err)
		}
	}
	if !ended {
		return nil, unusable("snapshot", errors.New("it is truncated"))
	}
	return l.finish()
}

// readEntries builds an image from stored entries, in any order.
func readEntries(entries iter.Seq2[backend.Entry, error]) (*Image, error) {
	l := newLoader()
	var early [][]byte // partitions that came before their topic
	for e, err := range entries {
		if err != nil {
			return nil, err
		}
		records, err := openChunk(e.Value)
		if err == nil {
			if l.isEarly(records) {
				early = append(early, slices.Clone(records))
				continue
			}
			err = l.add(records)
		}
		if err != nil {
			return nil, unusable("key "+e.Key, err)
		}
	}
	for _, records := range early {
		if err := l.add(records); err != nil {
			return nil, unusable("a partition's key", err)
		}
	}
	return l.finish()
}

func unusable(what string, err error) error {
	return fmt.Errorf("%w: %s: %w", backend.ErrUnusable, what, err)
}

// A loader builds a new image. It keeps each topic hidden until all records are in.
type loader struct {
	applier
	d      decoder
	topics []TopicRecord
}

func newLoader() *loader { return &loader{applier: applier{img: NewImage()}} }

func (l *loader) isEarly(records []byte) bool {
	l.d.reset(records)
	return len(records) > 0 && kind(records[0]) == kindUse && l.d.next() && l.img.byID[l.d.topicID] == nil
}

func (l *loader) add(records []byte) error {
	for l.d.reset(records); l.d.next(); {
		if l.d.kind == kindTopic {
			l.topics = append(l.topics, l.d.topic)
			l.d.topic.Count = 0
		}
		if err := l.apply(&l.d); err != nil {
			return err
		}
	}
	return l.d.err()
}

func (l *loader) finish() (*Image, error) {
	for _, r := range l.topics {
		if err := l.setTopic(r); err != nil {
			return nil, unusable("the stored metadata", err)
		}
	}
	l.use(nil)
	return l.img, nil
}
